// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <bitset>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gst/base/clock.hpp"
#include "gst/base/weak_ref.hpp"
#include "gst/core/control/stall_timer.hpp"

namespace jit {

struct Culprit;

/// Notices that a stage holds a frame for too long, or that a source brings none, and warns once.
///
/// The watchdog nearest to the cause names it. It lends that finding to the elements that it lies
/// in, and to the stages before and behind it that have stopped too. Its lock is a leaf.
class Watchdog : public std::enable_shared_from_this<Watchdog> {
 public:
  struct Pulse {
    std::uint64_t finished = 0;
    bool has_work = false;
    bool blocked = false;  ///< It waits for room in another stage.
    /// The stage's name, if a frame is being worked on, and does not just wait for a pool's worker.
    std::string worker;
  };

  /// What it means that note_input() is not called.
  enum class Input : std::uint8_t {
    kUnwatched,
    kAnyPace,  ///< The source is named, with no warning: a queue may carry subtitles.
    kSteady,
  };

  struct Subject {
    GstElement* owner = nullptr;  ///< Posts the warnings.
    bool is_whole = true;         ///< False for a part of `owner`, such as a broker's branch.
    GstPad* input = nullptr;      ///< Where its frames come in. Null for a join.
    Input expects = Input::kUnwatched;
    GstPad* output = nullptr;  ///< Null if an application does the work, or there is none.
    /// Called on the timer's thread until stop(). Empty for a broker, whose branches do the work.
    std::function<Pulse()> pulse = {};
  };

  struct Finding {
    std::string name;
    Duration lasted{};
    bool holds = false;  ///< It holds a frame. Otherwise it is a source that brings none.
    bool stuck = false;  ///< Otherwise it may yet turn out to be slow.
  };

  /// Hold no lock that the pulse takes, for either.
  void start(const Subject& subject);
  void stop();

  void note_input(Time now) { last_input_ = now; }

  /// Nothing before the first start.
  [[nodiscard]] std::optional<Time> started() const;
  [[nodiscard]] std::optional<Time> last_input() const;
  /// Whether its element plays, and its stream has not ended.
  [[nodiscard]] bool playing() const;
  /// Whether no frames flow, but for the odd one with which a gate tries a stage that is late.
  [[nodiscard]] bool stopped() const;
  /// Its own, or the gravest that it has been lent.
  [[nodiscard]] std::optional<Finding> finding() const;

 private:
  /// What does not change from start() to stop().
  struct Post {
    Subject subject;
    WeakElement owner;
    ObjectPtr<GstPad> input;
    ObjectPtr<GstPad> output;
  };
  /// Lasts for as long as a fault that has been warned of.
  struct Warned {};

  struct State {
    StallTimer work;
    StallTimer input;
    Pulse pulse;
    Time last_input = Time::min();
    std::bitset<StallTimer::kLeast> moves;  ///< Whether it had, at each of the last looks.
    bool searching = false;
    std::shared_ptr<const Finding> own;
    std::vector<std::weak_ptr<const Finding>> lent;
    std::shared_ptr<Warned> warned;
  };

  void look();
  void search(const std::shared_ptr<const Post>& post);
  void warn_once(GstElement* owner, const Culprit& culprit, const Finding& finding);
  void spread(const Post& post, const std::shared_ptr<const Finding>& finding);
  /// False if it is taken only by a stage that has stopped, and this one has not.
  bool lend(const std::shared_ptr<const Finding>& finding, bool only_if_stopped);

  std::atomic<Time> last_input_ = Time::min();

  mutable std::mutex mutex_;
  std::optional<Time> started_;
  std::shared_ptr<const Post> post_;
  State state_;
  std::unique_ptr<Alarm> alarm_;  ///< Null unless it has started.
};

}  // namespace jit
