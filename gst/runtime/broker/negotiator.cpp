// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/negotiator.hpp"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "gst/base/log.hpp"

namespace jit {
namespace {

// Frames that were on their way when the source was asked.
constexpr int kFramesOfGrace = 4;

// Whether some consumer would be better off in the other mode, and else whether it is the smaller.
enum class Change : std::uint8_t { kNone, kUp, kDown };

bool is_met(const ModeRequest& request, const CapsPtr& current) {
  return !request.caps || gst_caps_can_intersect(current.get(), request.caps.get());
}

Change change_for(const ModeRequest& request, const CapsPtr& current) {
  if (is_met(request, current)) return Change::kNone;
  const std::optional<types::Fit>& now = request.present_fit;
  if (!now || !request.fit || now->lacks(*request.fit)) return Change::kUp;
  return *request.fit < *now ? Change::kDown : Change::kNone;
}

// Whether `chosen`, which may be null, leaves to the source something that `before` had fixed.
bool frees(const CapsPtr& before, const CapsPtr& chosen) {
  if (!before) return false;
  const types::Type fixed = chosen ? to_type(chosen.get()) : types::Type();
  return std::ranges::any_of(to_type(before.get()).attributes, [&](const auto& each) {
    return !fixed.attributes.contains(each.first);
  });
}

// Whether it allows smaller values where `before` had left the source a choice above some size.
bool widens(const CapsPtr& before, const CapsPtr& chosen) {
  const auto earlier = before ? to_patterns(before.get()) : std::vector<types::Pattern>();
  const auto later = chosen ? to_patterns(chosen.get()) : std::vector<types::Pattern>(1);
  if (earlier.empty() || later.empty()) return false;
  const types::Scale numbers;
  return std::ranges::any_of(earlier.front().attributes, [&](const auto& each) {
    const types::Allowed* allowed = types::find(later.front().attributes, each.first);
    const std::optional<double> least = numbers.rank(numbers.lowest(each.second));
    return types::only_value(each.second) == nullptr && least &&
           (allowed == nullptr || numbers.rank(numbers.lowest(*allowed)) < least);
  });
}

bool has_newcomer(const Wishes& wishes, const Wishes& earlier) {
  if (!earlier) return false;
  std::set<std::string_view> known;
  for (const WishPtr& wish : *earlier) known.insert(wish->pad);
  return std::ranges::any_of(*wishes,
                             [&](const WishPtr& wish) { return !known.contains(wish->pad); });
}

}  // namespace

void Negotiator::review(GstPad* input, const BrokerMaps& maps, const CapsPtr& caps,
                        const Wishes& wishes, Time now) {
  frames_of_grace_ = std::max(frames_of_grace_ - 1, 0);
  if (caps && (caps != caps_ || wishes != wishes_)) plan(input, maps, caps, wishes, now);
  if (!change_at_ || now < *change_at_) return;
  change_at_.reset();
  granted_ = share(asked_);
  GST_CAT_INFO_OBJECT(broker_log(), input, "asking for %" GST_PTR_FORMAT, asked_.get());
  gst_pad_push_event(input, gst_event_new_reconfigure());
}

void Negotiator::plan(GstPad* input, const BrokerMaps& maps, const CapsPtr& caps,
                      const Wishes& wishes, Time now) {
  const bool joined = has_newcomer(wishes, wishes_);
  if (std::exchange(wishes_, wishes) != wishes) asked_.reset();
  const bool first = !caps_;
  if (std::exchange(caps_, share(caps)) != caps) frames_of_grace_ = 0;
  ModeRequest request =
      maps.request(CapsPtr(gst_pad_peer_query_caps(input, nullptr)), wishes, caps.get());
  if (first) granted_ = share(request.caps);
  lacks_.clear();
  if (is_met(request, caps)) lacks_.swap(request.lacks);

  Change change =
      are_equal(request.caps.get(), asked_.get()) ? Change::kNone : change_for(request, caps);
  // A consumer that leaves the rate open must not keep the 1 fps that another had fixed.
  const bool freed = !wishes->empty() && frees(granted_, request.caps);
  if (freed && joined) change = Change::kUp;
  if (change == Change::kNone && !wishes->empty() && (freed || widens(granted_, request.caps)))
    change = Change::kDown;
  change_at_.reset();
  if (change != Change::kNone) {
    change_at_ = change == Change::kUp ? now : now + kStepDownDelay;
    asked_ = std::move(request.caps);
  }
  if (change == Change::kUp) frames_of_grace_ = kFramesOfGrace;
}

types::Lack Negotiator::lack_of(const WishPtr& wish) const {
  const auto found = lacks_.find(wish);
  return found != lacks_.end() ? found->second : types::Lack::kNone;
}

}  // namespace jit
