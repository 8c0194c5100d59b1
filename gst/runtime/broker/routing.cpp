// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/routing.hpp"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "gst/core/control/messages.hpp"
#include "gst/runtime/broker/video_medium.hpp"
#include "gst/runtime/subgraph/convert/video_caps.hpp"

namespace jit {
namespace {

constexpr std::size_t kLongestCapsInMessage = 400;

std::string abridged(const GstCaps* caps) {
  const std::string text = to_text(caps);
  return text.size() > kLongestCapsInMessage ? text.substr(0, kLongestCapsInMessage) + "..." : text;
}

// The steps that have each parent, and the consumers at each, in the order of the wishes.
struct Outline {
  std::map<const Step*, std::vector<const Step*>> children;
  std::map<const Step*, std::string> consumers;

  void add(const Route& route) {
    const Step* last = route.end ? route.end->parent.get() : nullptr;
    std::string& names = consumers[last];
    names += (names.empty() ? " -> " : ", ") + route.wish->pad;
    if (route.rate)
      names += " at " + std::string(StringPtr(g_strdup_printf("%g", route.rate_a_second())).get()) +
               "/s";
    for (const Step* step = last; step != nullptr; step = step->parent.get()) {
      std::vector<const Step*>& siblings = children[step->parent.get()];
      if (std::ranges::count(siblings, step) == 0) siblings.push_back(step);
    }
  }

  std::string below(const Step* parent, const std::string& indent) {
    std::string text = consumers[parent] + "\n";
    for (const Step* step : children[parent]) {
      text += indent + step->transform->element + step->transform->function + ": " +
              to_text(step->target.get()) + below(step, indent + "  ");
    }
    return text;
  }
};

}  // namespace

Routing::Routing(MapPtr map, CapsPtr caps, std::shared_ptr<Conversions> conversions,
                 std::string map_faults)
    : map_(std::move(map)),
      caps_(std::move(caps)),
      conversions_(std::move(conversions)),
      map_faults_(std::move(map_faults)) {
  if (!map_) return;
  source_ = to_type(caps_.get());
  if (const auto family = map_->classify(source_); family && map_->coded()[*family])
    coded_ = family;
  const auto found = std::ranges::find_if(map_->parts().scales, &types::Scale::paced);
  if (found == map_->parts().scales.end()) return;
  paced_ = &*found;
  const types::Value* value = types::find(source_.attributes, paced_->attributes.front());
  if (const auto rate = value != nullptr ? paced_->rank(*value) : std::nullopt)
    period_ = bounded(1s, 1 / *rate);
}

RoutePtr Routing::route(const WishPtr& wish, const Wishes& wishes) {
  const std::scoped_lock lock(mutex_);
  if (planned_ != wishes) plan(wishes);
  return routes_.at(wish);
}

void Routing::plan(const Wishes& wishes) {
  std::map<WishPtr, RoutePtr> routes;
  std::vector<WishPtr> mapped;
  std::vector<types::Pattern> patterns;
  std::vector<types::Pattern> contents;
  for (const WishPtr& wish : *wishes) {
    if (coded_) {
      routes[wish] = std::make_shared<Route>(of_coded(wish, *coded_));
      continue;
    }
    const types::Pattern* pattern = map_ ? wish->within(*map_, &source_) : nullptr;
    if (pattern == nullptr || (map_->adds(source_.domain) && wish->takes_any_memory(caps_.get()))) {
      routes[wish] = std::make_shared<Route>(pass_through(wish));
      continue;
    }
    mapped.push_back(wish);
    settle_video_wish(patterns.emplace_back(*pattern), source_, wish->given.get());
    keep_to_depth(patterns.back(), source_);
    // The tree scales the picture, and a raw consumer's last step puts its borders around it.
    const types::Pattern& whole = patterns.back();
    const bool raw = whole.domain == "video/x-raw" || map_->adds(whole.domain);
    contents.push_back(raw ? without_borders(whole, source_) : whole);
  }

  const types::Tree tree =
      mapped.empty() ? types::Tree() : types::plan_tree(*map_, source_, contents);
  for (std::size_t i = 0; i < mapped.size(); ++i) {
    const WishPtr& wish = mapped[i];
    const auto earlier = routes_.find(wish);
    if (earlier != routes_.end() && earlier->second->eager) {
      routes[wish] = earlier->second;  // Another way would be heard, as its state would be lost.
    } else {
      const std::optional<types::Tree::End>& end = tree.ends[i];
      routes[wish] = std::make_shared<Route>(end ? follow(wish, std::move(patterns[i]), tree, *end)
                                                 : pass_through(wish));
    }
  }
  routes_ = std::move(routes);
  planned_ = wishes;
  std::erase_if(steps_, [](const auto& each) { return each.second.expired(); });
  count_consumers();
}

void Routing::count_consumers() {
  std::map<std::shared_ptr<Step>, std::size_t> counts;
  for (const RoutePtr& route : routes_ | std::views::values) {
    for (std::shared_ptr<Step> step = route->end; step; step = step->parent) ++counts[step];
  }
  for (const auto& [step, count] : counts) step->consumers = count;
}

Route Routing::pass_through(const WishPtr& wish) const {
  Route route;
  route.wish = wish;
  if (caps_ && !gst_caps_can_intersect(caps_.get(), wish->caps.get())) {
    route.refusal = gst_caps_is_empty(wish->caps.get())
                        ? "its elements agree on no format"
                        : "it wants " + abridged(wish->caps.get()) +
                              ", and no type map leads there from " + abridged(caps_.get());
    if (!map_faults_.empty()) route.refusal += ". A type map cannot be used: " + map_faults_;
  }
  return route;
}

// Coded frames go out as they are, in another packing, or to the decoder.
Route Routing::of_coded(const WishPtr& wish, types::FamilyId family) {
  Route route = pass_through(wish);
  if (route.refusal.empty()) return route;
  const types::Transform* parser = map_->finisher(family);
  const CapsPtr bare = without_packing(caps_.get());
  gst_structure_remove_field(gst_caps_get_structure(bare.get(), 0), "codec_data");
  const CapsPtr packed(
      gst_caps_intersect_full(wish->caps.get(), bare.get(), GST_CAPS_INTERSECT_FIRST));
  const types::Pattern* pattern = wish->within(*map_, &source_);
  if (parser != nullptr && !gst_caps_is_empty(packed.get())) {
    types::Pattern packing = to_patterns(packed.get()).front();
    std::erase_if(packing.attributes,
                  [](const auto& each) { return !std::ranges::count(kPackingFields, each.first); });
    route.end = route.eager = step(nullptr, parser, packing, true);
  } else if (pattern != nullptr && pattern->domain != source_.domain) {
    // These steps only show the way. The pictures' own tree follows from the decoder's caps.
    const types::Edge& edge = map_->ways_from(family).front();
    route.end = step(step(nullptr, &map_->parts().transforms[edge.transform],
                          types::Pattern::of(map_->family(edge.to).type), false),
                     nullptr, *pattern, true);
    route.decoded = true;
  } else {
    return route;
  }
  route.refusal.clear();
  return route;
}

Route Routing::follow(const WishPtr& wish, types::Pattern pattern, const types::Tree& tree,
                      const types::Tree::End& end) {
  Route route;
  route.wish = wish;
  route.stretched = end.stretched;
  if (paced_ != nullptr) {
    const types::Type fixed = pattern.fixed_part();
    if (const types::Value* rate = types::find(fixed.attributes, paced_->attributes.front()))
      route.wished_rate = paced_->rank(*rate).value_or(0);
    pattern.attributes.erase(paced_->attributes.front());
    if (end.rate) route.rate.emplace(paced_->attributes.front(), *end.rate);
  }
  // Where the wish leaves a choice, the tree has made it.
  const types::Tree::Vertex& vertex = tree.vertices[end.vertex];
  for (auto& [name, allowed] : pattern.attributes) {
    const types::Value* value = types::find(vertex.type.attributes, name);
    if (value != nullptr && types::allows(allowed, *value)) allowed = std::vector{*value};
  }
  route.end =
      step(last_step(tree, end.vertex, pattern), map_->finisher(vertex.family), pattern, true);
  for (std::shared_ptr<Step> each = route.end; each && !route.eager; each = each->parent) {
    if (each->transform != nullptr && each->transform->stateful) route.eager = each;
  }
  return route;
}

// A JPEG cannot be given borders, so the pixels get their wished shape before they are encoded.
std::shared_ptr<Step> Routing::last_step(const types::Tree& tree, std::size_t vertex,
                                         const types::Pattern& wish) {
  const types::Tree::Vertex& coded = tree.vertices[vertex];
  const types::Tree::Vertex& raw = tree.vertices[coded.parent];
  const types::Allowed* shape = types::find(wish.attributes, kPixelAspect);
  const types::Transform* finisher = map_->finisher(raw.family);
  if (shape == nullptr || finisher == nullptr || map_->finisher(coded.family) != nullptr ||
      raw.type.domain == coded.type.domain)
    return step_to(tree, vertex);
  types::Pattern shaped = types::Pattern::of(raw.type);
  shaped.attributes[kPixelAspect] = *shape;
  return step(step(step_to(tree, coded.parent), finisher, shaped, true), coded.transform,
              types::Pattern::of(map_->family(coded.family).type), false);
}

std::shared_ptr<Step> Routing::step_to(const types::Tree& tree, std::size_t vertex) {
  if (vertex == 0) return nullptr;
  const types::Tree::Vertex& at = tree.vertices[vertex];
  // Scales need not mean anything in another domain.
  const bool crosses = at.type.domain != tree.vertices[at.parent].type.domain;
  return step(step_to(tree, at.parent), at.transform,
              types::Pattern::of(crosses ? map_->family(at.family).type : at.type), false);
}

std::shared_ptr<Step> Routing::step(std::shared_ptr<Step> parent, const types::Transform* transform,
                                    const types::Pattern& target, bool finishes) {
  std::weak_ptr<Step>& known = steps_[{parent.get(), transform, target, finishes}];
  std::shared_ptr<Step> step = known.lock();
  if (step) return step;
  known = step = std::make_shared<Step>();
  step->parent = std::move(parent);
  step->map = map_;
  step->transform = transform;
  step->target = to_caps(target);
  step->finishes = finishes;
  step->conversions = conversions_;
  return step;
}

void Routing::stop_converters() {
  std::unique_lock lock(mutex_);
  const auto steps = steps_;
  lock.unlock();
  for (const std::weak_ptr<Step>& known : steps | std::views::values) {
    const std::shared_ptr<Step> step = known.lock();
    // A released branch may hang in one.
    if (!step || !step->mutex.try_lock()) continue;
    const std::scoped_lock converting(std::adopt_lock, step->mutex);
    step->converter.reset();
  }
}

std::string Routing::describe(const Wishes& wishes, const std::string& source) {
  const std::scoped_lock lock(mutex_);
  if (planned_ != wishes) plan(wishes);
  Outline outline;
  std::string refusals;
  for (const WishPtr& wish : *wishes) {
    const Route& route = *routes_.at(wish);
    if (route.refusal.empty()) {
      outline.add(route);
    } else {
      refusals += wish->pad + " is refused: " + route.refusal + "\n";
    }
  }
  return source + ": " + (caps_ ? to_text(caps_.get()) : "no caps") + outline.below(nullptr, "  ") +
         refusals;
}

}  // namespace jit
