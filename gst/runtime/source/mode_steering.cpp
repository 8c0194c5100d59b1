// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/source/mode_steering.hpp"

#include <algorithm>
#include <utility>

#include "gst/runtime/stream/caps_types.hpp"

namespace jit {
namespace {

// Frames that were on their way when the source was asked.
constexpr int kOldFrames = 4;
constexpr Duration kStepDownDelay = 2s;

// Whether some consumer would be better off in the other mode, and else whether it is the smaller.
enum class ModeChange : std::uint8_t { kNone, kUp, kDown };

ModeChange mode_change_for(const BestMode& best, const CapsPtr& present) {
  if (best.allows(present.get())) return ModeChange::kNone;
  if (!best.present_fit || !best.fit || best.present_fit->lacks(*best.fit)) return ModeChange::kUp;
  return *best.fit < *best.present_fit ? ModeChange::kDown : ModeChange::kNone;
}

// Whether `chosen`, which may be null, leaves to the source something that `before` had fixed.
bool frees_field(const CapsPtr& before, const CapsPtr& chosen) {
  if (!before) return false;
  const types::Type fixed = chosen ? to_type(chosen.get()) : types::Type();
  return std::ranges::any_of(to_type(before.get()).attributes, [&](const auto& each) {
    return !fixed.attributes.contains(each.first);
  });
}

// Whether `chosen` allows smaller values where `before` had left the source a choice above some
// size.
bool lowers_min(const CapsPtr& before, const CapsPtr& chosen) {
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

}  // namespace

void ModeSteering::plan(const BestMode& best, const CapsPtr& present, Wishes wishes, Time now) {
  if (wishes != Wishes::kSame) asked_.reset();
  if (!present_) granted_ = share(best.caps);
  if (std::exchange(present_, share(present)) != present) old_frames_ = 0;

  ModeChange change =
      are_equal(best.caps.get(), asked_.get()) ? ModeChange::kNone : mode_change_for(best, present);
  if (wishes != Wishes::kNone) {
    // A consumer that leaves the rate open must not keep the 1 fps that another had fixed.
    const bool freed = frees_field(granted_, best.caps);
    if (freed && wishes == Wishes::kOneMore) change = ModeChange::kUp;
    if (change == ModeChange::kNone && (freed || lowers_min(granted_, best.caps)))
      change = ModeChange::kDown;
  }
  change_at_.reset();
  if (change == ModeChange::kNone) return;
  change_at_ = change == ModeChange::kUp ? now : now + kStepDownDelay;
  asked_ = share(best.caps);
  if (change == ModeChange::kUp) old_frames_ = kOldFrames;
}

bool ModeSteering::take_change(Time now) {
  if (!change_at_ || now < *change_at_) return false;
  change_at_.reset();
  granted_ = share(asked_);
  return true;
}

}  // namespace jit
