// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/core/types/modes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "gst/core/types/bounds.hpp"

namespace jit::types {
namespace {

// 29.97 frames a second are enough for a wish of 30.
constexpr double kRateSlack = 0.002;

using MaybeValue = std::optional<Value>;

// How far `value` is below `wanted`, as a logarithm.
double deficit(const Scale& scale, const MaybeValue& value, const MaybeValue& wanted) {
  const std::optional<double> has = value ? scale.rank(*value) : std::nullopt;
  const std::optional<double> needs = wanted ? scale.rank(*wanted) : std::nullopt;
  const double gap = has && needs ? std::log(*needs / *has) : 0;
  return gap > (scale.paced ? kRateSlack : 0) ? gap : 0;
}

void raise(const Scale& scale, MaybeValue& bound, const MaybeValue& value) {
  if (value && scale.rank(*value) > (bound ? scale.rank(*bound) : std::nullopt)) bound = value;
}

// The values that are no lower than `least`, or else the highest. Null allows any.
Allowed at_least(const Scale& scale, const Allowed* allowed, const Value& least) {
  constexpr int kMost = std::numeric_limits<int>::max();
  Allowed enough = std::vector<Value>(scale.values.begin(), scale.values.end());
  if (allowed != nullptr) {
    enough = *allowed;
  } else if (std::holds_alternative<int>(least)) {
    enough = Range{least, kMost};
  } else if (std::holds_alternative<Fraction>(least)) {
    enough = Range{least, Fraction{kMost, 1}};
  } else if (std::holds_alternative<double>(least)) {
    enough = Range{least, std::numeric_limits<double>::max()};
  }
  const Value first = scale.nearest(enough, least);
  if (auto* range = std::get_if<Range>(&enough)) {
    range->least = first;
    return first == range->most ? Allowed(std::vector{first}) : enough;
  }
  std::erase_if(std::get<0>(enough),
                [&](const Value& value) { return scale.rank(value) < scale.rank(first); });
  return enough;
}

// What a wish with an upper limit can have of the offered values.
Allowed at_most(const Scale& scale, Allowed offered, const Value& most) {
  if (scale.rank(scale.lowest(offered)) >= scale.rank(most)) return std::vector{most};
  if (auto* range = std::get_if<Range>(&offered)) {
    if (scale.rank(range->most) > scale.rank(most)) range->most = most;
  } else {
    std::erase_if(std::get<0>(offered),
                  [&](const Value& value) { return scale.rank(value) > scale.rank(most); });
  }
  return offered;
}

const Value* fixed_value(const Pattern& pattern, const std::string& name) {
  const Allowed* allowed = find(pattern.attributes, name);
  return allowed != nullptr ? only_value(*allowed) : nullptr;
}

}  // namespace

// What the consumers ask of one attribute on a scale.
struct ModeChoice::Need {
  MaybeValue stated;   ///< The highest of the lowest values that their wishes allow.
  MaybeValue settled;  ///< Likewise, of those that are settled.
  bool fixed = false;  ///< One of them names one value, so more than enough is waste.
  bool open = false;   ///< One of them leaves the scale to the source, and would get alone...
  MaybeValue surely;   ///< ...at least this,
  MaybeValue perhaps;  ///< and at most this.
};

bool Fit::lacks(const Fit& other) const {
  return std::tie(made_up, lowered, shortfall, slowed) >
             std::tie(other.made_up, other.lowered, other.shortfall, other.slowed) ||
         (uncovered > other.uncovered && avoided >= other.avoided);
}

ModeChoice::ModeChoice(const TypeMap& map, std::span<const Pattern> offers,
                       std::span<const Want> wants, Medium medium)
    : map_(map), medium_(std::move(medium)) {
  for (const Pattern& offer : offers) {
    for (auto& [family, kind] : map.split(offer))
      offers_.push_back(offer_of(family, std::move(kind)));
  }
  for (const Want& want : wants) consumers_.push_back(consumer_of(want));
}

ModeChoice::Offer ModeChoice::offer_of(FamilyId family, Pattern pattern) const {
  const Quality quality = medium_.quality(pattern).value_or(Quality{Quality::kUsualDepth, true});
  return {family, std::move(pattern), quality};
}

ModeChoice::Consumer ModeChoice::consumer_of(const Want& want) const {
  const Pattern& wish = want.pattern;
  Consumer consumer{want,
                    wish.domain.empty() ? ~FamilySet() : map_.families_of(wish),
                    medium_.quality(wish).value_or(Quality{}),
                    false,
                    {}};
  for (FamilyId id = 0; id < map_.parts().families.size(); ++id) {
    consumer.adjustable |=
        !map_.moves_from(id).empty() && (map_.reachable_from(id) & consumer.families).any();
  }
  if (consumer.quality.depth > 0)
    consumer.quality.depth = std::max(consumer.quality.depth, least_depth_for(wish));
  const Offer* alone = offer_alone(wish);
  // A consumer that names no format keeps the measurements that a thermal or depth camera lists
  // first. Deep colour is only a finer picture, and videotestsrc lists that first.
  if (consumer.quality.depth == 0 && alone != nullptr && !alone->quality.colour &&
      consumer.families[alone->family])
    consumer.quality.depth = alone->quality.depth;
  for (const Scale& scale : map_.parts().scales) {
    const auto is_fixed = [&](const std::string& name) {
      return fixed_value(wish, name) != nullptr;
    };
    if (std::ranges::any_of(scale.attributes, is_fixed)) continue;
    for (const std::string& name : scale.attributes) {
      std::optional<Allowed>& values = consumer.open[name];
      const Allowed* offered = alone != nullptr ? find(alone->pattern.attributes, name) : nullptr;
      const Allowed* allowed = find(wish.attributes, name);
      if (offered != nullptr)
        values = allowed != nullptr ? at_most(scale, *offered, scale.highest(*allowed)) : *offered;
    }
  }
  return consumer;
}

// Of the offers in formats that the wish lists. Zero if there is none. A consumer of GRAY16_LE or
// GRAY8 needs 16 bits from a camera that has only the first.
int ModeChoice::least_depth_for(const Pattern& wish) const {
  std::optional<int> least;
  for (const Offer& offer : offers_) {
    Type format = offer.pattern.fixed_part();
    std::erase_if(format.attributes, [&](const auto& each) {
      return std::ranges::none_of(map_.parts().families, [&](const Family& family) {
        return family.type.attributes.contains(each.first);
      });
    });
    if (wish.admits(format))
      least = std::min(least.value_or(offer.quality.depth), offer.quality.depth);
  }
  return least.value_or(0);
}

// The first that is in the wish's domain, falls least short of it, and exceeds it least often.
const ModeChoice::Offer* ModeChoice::offer_alone(const Pattern& wish) const {
  const auto distance = [&](const Offer& offer) {
    double shortfall = 0;
    int excesses = 0;
    for (const Scale& scale : map_.parts().scales) {
      for (const std::string& name : scale.attributes) {
        const Allowed* offered = find(offer.pattern.attributes, name);
        const Allowed* allowed = find(wish.attributes, name);
        if (offered == nullptr || allowed == nullptr) continue;
        shortfall += deficit(scale, scale.highest(*offered), scale.lowest(*allowed));
        excesses += deficit(scale, scale.highest(*allowed), scale.lowest(*offered)) > 0 ? 1 : 0;
      }
    }
    const bool foreign = !wish.domain.empty() && wish.domain != offer.pattern.domain;
    return std::tuple(shortfall, foreign, excesses);
  };
  return offers_.empty() ? nullptr : &*std::ranges::min_element(offers_, {}, distance);
}

Lack ModeChoice::made_up(const Offer& offer, const Consumer& consumer) const {
  const bool convertible = (map_.reachable_from(offer.family) & consumer.families).any();
  const bool as_it_is = !consumer.adjustable && consumer.families[offer.family];
  Type wished = consumer.want.pattern.fixed_part();
  for (const Scale& scale : map_.parts().scales) {
    if (scale.paced) wished.attributes.erase(scale.attributes.front());
  }
  if (!convertible || (as_it_is && !wished.domain.empty() && !offer.pattern.admits(wished)))
    return Lack::kType;
  const Quality& needs = consumer.quality;
  const bool deep = needs.depth > Quality::kUsualDepth;
  if (needs.colour && !offer.quality.colour) return deep ? Lack::kDepthAndColour : Lack::kColour;
  return deep && needs.depth > offer.quality.depth ? Lack::kDepth : Lack::kNone;
}

Lack ModeChoice::lack_in(const Offer& offer, const Consumer& consumer) const {
  const Lack lack = made_up(offer, consumer);
  const auto is_better = [&](const Offer& other) { return made_up(other, consumer) < lack; };
  if (lack != Lack::kNone && std::ranges::any_of(offers_, is_better)) return lack;
  Lack lowered = Lack::kNone;
  for (const Scale& scale : map_.parts().scales) {
    for (const std::string& name : scale.attributes) {
      const std::optional<Allowed>* alone = find(consumer.open, name);
      const Allowed* offered = find(offer.pattern.attributes, name);
      // A source seldom prefers the end of a range.
      if (alone == nullptr || !*alone || std::holds_alternative<Range>(**alone)) continue;
      if (offered != nullptr && deficit(scale, scale.highest(*offered), scale.highest(**alone)) > 0)
        lowered = std::max(lowered, scale.paced ? Lack::kRate : Lack::kSize);
    }
  }
  return lowered;
}

ModeChoice::Need ModeChoice::need_for(const Scale& scale, const std::string& name,
                                      std::span<const Pattern> contents) const {
  Need need;
  for (std::size_t i = 0; i < consumers_.size(); ++i) {
    const Consumer& consumer = consumers_[i];
    if (const Allowed* allowed = find(contents[i].attributes, name)) {
      raise(scale, need.stated, scale.lowest(*allowed));
      need.fixed |= only_value(*allowed) != nullptr;
      if (consumer.want.settled && !scale.paced) raise(scale, need.settled, scale.lowest(*allowed));
    }
    const std::optional<Allowed>* alone = find(consumer.open, name);
    need.open |= alone != nullptr;
    if (alone == nullptr || !*alone) continue;
    raise(scale, need.surely, scale.lowest(**alone));
    raise(scale, need.perhaps, scale.highest(**alone));
  }
  return need;
}

Fit ModeChoice::fit_of_family(const Offer& offer) const {
  Fit fit;
  bool wished_by_all = true;
  for (const Consumer& consumer : consumers_) {
    if (const Lack lack = made_up(offer, consumer); lack != Lack::kNone)
      fit.made_up.push_back(lack);
    if (consumer.want.pattern.domain.empty()) continue;
    fit.uncovered += (map_.covered_by(offer.family) & consumer.families).none() ? 1 : 0;
    wished_by_all &= consumer.families == FamilySet().set(offer.family);
  }
  std::ranges::sort(fit.made_up, std::greater{});
  fit.height = fit.uncovered == 0 ? map_.covered_by(offer.family).count() : 0;
  fit.avoided = wished_by_all ? 0 : map_.family(offer.family).avoid;
  return fit;
}

// Narrows one attribute of the mode, and adds to its fit. A source that is `running` in the mode
// has made its own choice among any open values.
void ModeChoice::meet(const Need& need, const Scale& scale, const std::string& name, bool running,
                      Mode& mode) {
  MaybeValue enough = need.stated;
  raise(scale, enough, need.surely);
  const Allowed* offered = find(mode.pattern.attributes, name);
  const bool fixed = need.fixed && !need.open;
  MaybeValue most;  // Nothing if the mode can have any value.
  if (offered != nullptr) most = scale.highest(*offered);
  if (enough && fixed) {
    most = offered != nullptr ? scale.nearest(*offered, *enough) : *enough;
    mode.pattern.attributes[name] = std::vector{*most};
  } else if (enough) {
    Allowed values = at_least(scale, offered, *enough);
    mode.pattern.attributes[name] = std::move(values);
  }

  Fit& fit = mode.fit;
  MaybeValue kept = running ? need.surely : need.perhaps;
  raise(scale, kept, need.settled);
  (scale.paced ? fit.slowed : fit.lowered) += deficit(scale, most, kept);
  fit.shortfall += deficit(scale, most, need.stated);
  raise(scale, enough, need.perhaps);
  if (fixed || need.perhaps)
    (scale.paced ? fit.excess_rate : fit.excess) += deficit(scale, enough, most);
}

Mode ModeChoice::narrow(const Offer& offer, bool running) const {
  Mode mode{offer.pattern, fit_of_family(offer), {}};
  const Type source = offer.pattern.fixed_part();
  std::vector<Pattern> contents;
  contents.reserve(consumers_.size());
  for (const Consumer& consumer : consumers_)
    contents.push_back(medium_.content(consumer.want.pattern, source));
  for (const Scale& scale : map_.parts().scales) {
    for (const std::string& name : scale.attributes)
      meet(need_for(scale, name, contents), scale, name, running, mode);
  }
  // What cannot be adjusted must come from the source as it is wished.
  for (const Consumer& consumer : consumers_) {
    if (consumer.adjustable || !consumer.families[offer.family]) continue;
    for (const auto& [name, value] : consumer.want.pattern.fixed_part().attributes) {
      const Allowed* allowed = find(mode.pattern.attributes, name);
      if (allowed != nullptr && allows(*allowed, value))
        mode.pattern.attributes[name] = std::vector{value};
    }
  }
  return mode;
}

// With the sizes that the consumers fix, where the mode leaves the source a choice above those.
Type ModeChoice::likely_type(const Pattern& mode) const {
  Type type = mode.fixed_part();
  for (const Scale& scale : map_.parts().scales) {
    for (const std::string& name : scale.attributes) {
      const Allowed* allowed = find(mode.attributes, name);
      const auto fixes = [&](const Consumer& each) {
        return fixed_value(each.want.pattern, name) != nullptr;
      };
      if (allowed != nullptr && std::ranges::any_of(consumers_, fixes))
        type.attributes.emplace(name, scale.lowest(*allowed));
    }
  }
  return type;
}

std::optional<Mode> ModeChoice::best() const {
  std::vector<std::pair<const Offer*, Mode>> tied;
  for (const Offer& offer : offers_) {
    Mode mode = narrow(offer, false);
    if (!tied.empty() && mode.fit < tied.front().second.fit) tied.clear();
    if (tied.empty() || mode.fit == tied.front().second.fit)
      tied.emplace_back(&offer, std::move(mode));
  }
  if (tied.empty()) return std::nullopt;
  std::vector<Type> sources;
  sources.reserve(tied.size());
  for (const auto& [offer, mode] : tied) sources.push_back(likely_type(mode.pattern));
  std::vector<Pattern> wishes;
  for (const Consumer& consumer : consumers_) {
    if (!consumer.want.pattern.domain.empty()) wishes.push_back(consumer.want.pattern);
  }
  auto& [offer, mode] = tied[cheapest_source(map_, sources, wishes)];
  for (const Consumer& consumer : consumers_) mode.lacks.push_back(lack_in(*offer, consumer));
  return std::move(mode);
}

std::optional<Fit> ModeChoice::fit_of(const Type& mode) const {
  const std::optional<FamilyId> family = map_.classify(mode);
  if (!family) return std::nullopt;
  return narrow(offer_of(*family, Pattern::of(mode)), true).fit;
}

}  // namespace jit::types
