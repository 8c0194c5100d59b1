// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <functional>
#include <optional>
#include <string>

#include "gst/core/coded/decode_plan.hpp"
#include "gst/core/control/cadence.hpp"
#include "gst/core/control/gate_terms.hpp"
#include "gst/runtime/broker/outlet.hpp"
#include "gst/runtime/stream/caps_pin.hpp"

namespace jit {

/// A source's frame, as a broker shows it to one branch.
struct Offer {
  Delivery delivery;  ///< With no route yet.
  Wishes wishes;
  WishPtr wish;
  GstBuffer* content = nullptr;
  Supply supply;
  GateArrival arrival;
  types::Lack lack = types::Lack::kNone;
  bool better_soon = false;  ///< The source is changing to a better mode.
  bool prerolling = false;   ///< Frames may wait for the consumer, whatever the pace.
  bool from_history = false;
  bool decoded = false;                     ///< It is a picture of the source's coded video...
  std::optional<Duration> keyframe_period;  ///< ...of which only keyframes are decoded.
};

/// All that a branch knows, and the rules by which that changes. It pushes, queries and posts
/// nothing, and the branch's mutex guards it.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): its fields are grouped by meaning.
struct BranchState {
  enum class Status : std::uint8_t {
    kServed,
    kUnlinked,
    kEnded,    ///< The consumer has returned EOS.
    kRefused,  ///< Its wish cannot be met from the source's present caps.
    kFailed,
  };
  enum class Phase : std::uint8_t { kInactive, kActive, kFinishing, kAbandoned };
  enum class Fate : std::uint8_t {
    kDeclined,  ///< The frame may wait for another consumer.
    kIgnored,
    kThinned,  ///< It is beyond the consumer's frame rate.
    kTaken,
  };
  /// What the branch must do about an offer.
  struct Decision {
    Fate fate = Fate::kDeclined;
    bool changed = false;  ///< The broker must hear of it.
    bool closes = false;
    bool requests_keyframe = false;
    std::string warning;
  };
  /// What the broker decides by.
  struct Standing {
    Status status;
    WishPtr wish;   ///< Null unless it is kServed or kRefused, and the consumer has answered.
    bool ready;     ///< A source that can wait should go on for its sake.
    bool hopeless;  ///< It stays in trouble until something changes.
    std::optional<Time> asked_at;  ///< Of the oldest query that the consumer has yet to answer.

    [[nodiscard]] bool in_trouble() const {
      return status == Status::kFailed || status == Status::kRefused;
    }
  };

  GstPad* src_pad = nullptr;
  Phase phase = Phase::kInactive;
  std::function<void()> finished = {};
  Status status = Status::kServed;
  std::string cause = {};  ///< Of kRefused or kFailed.

  CapsPtr limit = {};  ///< The pad's `caps` property.
  CapsPin pin = {};
  std::shared_ptr<const Store> store = {};
  bool settled = false;  ///< The source has had all that the pin states.
  WishPtr wish = {};
  /// The consumer's caps may have changed so many times, and `wish` follows so many of those.
  std::uint64_t changes = 1;
  std::uint64_t answered = 0;
  std::uint64_t refused = 0;               ///< The value of `answered` at the last refusal.
  bool refusal_stands = false;             ///< Neither `wish` nor the source's caps are new since.
  std::optional<Time> caps_asked_at = {};  ///< A caps query has been queued then.
  bool query_queued = false;               ///< The branch's thread has yet to come to it.
  std::optional<Time> allocation_asked_at = {};
  QueryPtr allocation = {};  ///< The consumer's last answer.

  bool joined = false;           ///< It has had the stream's sticky events.
  bool started = false;          ///< It has taken a frame.
  bool decoded = false;          ///< That was a decoder's picture.
  bool awaits_pictures = false;  ///< A decoder has been told of it.
  bool looked_back = false;      ///< It has been given the history.
  bool prerolled = false;        ///< The consumer has taken one since the last flush.
  bool closed = false;
  std::optional<Time> keyframe_requested_at = {};
  Cadence cadence = {};
  /// The rate that the cadence has followed, and the wish that has set it. See is_due().
  double rate = 0;
  WishPtr rate_wish = {};
  Duration source_period = {};
  Time next_due = {};      ///< When the consumer's own frame rate next lets it have a frame.
  Duration interval = {};  ///< Of that rate. Zero unless it is below the source's.
  std::optional<bool> records_at_own_rate = {};  ///< Known from its first frame.
  CapsPtr source_caps = {};                      ///< Of the last frame that was delivered.
  // These three keep converters alive, whose elements must not be stopped under the lock.
  Delivery last = {};                     ///< The last that was offered, without its frame.
  std::shared_ptr<Routing> backlog = {};  ///< For frames that have waited through a new wish.
  std::shared_ptr<Routing> own = {};      ///< For stateful steps that have begun with the history.

  // What warnings have told of.
  types::Lack lack = types::Lack::kNone;
  bool stretched = false;
  bool damage = false;

  [[nodiscard]] bool stale() const { return answered < changes; }
  [[nodiscard]] bool leaving() const { return phase > Phase::kActive; }
  [[nodiscard]] Standing standing() const;
  /// Returns the text of a warning, if there is a cause.
  std::string set_status(Status next, const std::string& why = {});

  /// Starts anew, with the same limit. Returns what it was.
  BranchState restart();
  /// The consumer, or its caps, may have changed. One that has failed is tried again.
  void doubt();
  /// True if the branch's thread must now be told to send a caps query.
  bool queue_query(Time now);
  /// The consumer takes `caps`, or is not linked if those are null, as of `change`.
  void take_answer(std::uint64_t change, CapsPtr caps);
  /// A consumer of raw video, which has `given` now, should notice as little as it can when the
  /// source has new `caps`.
  void follow_source(const CapsPtr& caps, CapsPtr given);
  /// True if the event gives a consumer that has ended or failed another try.
  bool follow_event(GstEventType type);
  /// The offer has its route if it has a wish, and its frame has come through `sink_pad`.
  Decision judge(Offer& offer, GstPad* sink_pad, SkipSetting skip);
  /// Nothing if it takes no frames.
  [[nodiscard]] std::optional<PictureNeed> picture_need() const;

 private:
  [[nodiscard]] bool has_wish() const {
    return wish && (status == Status::kServed || status == Status::kRefused);
  }
  void refuse(const Route& route, Decision& decision);
  bool can_start_at(const Offer& offer, GstPad* sink_pad, Decision& decision);
  bool is_due(Offer& offer);
  std::string warning_of_lack(const Offer& offer);
  bool must_close();
};

}  // namespace jit
