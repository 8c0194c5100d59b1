// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "gst/base/clock.hpp"
#include "gst/runtime/broker/branch.hpp"

namespace jit {

using BranchPtr = std::shared_ptr<Branch>;

/// A broker's branches, and the source's waits for them. Only a branch's lock is taken under its
/// own.
class Audience {
 public:
  /// A source that has yet to start, or is not live, waits so long for an answer to a query.
  static constexpr Duration kPatience = 1s;

  /// The branches at one moment.
  struct Snapshot {
    std::vector<std::pair<BranchPtr, WishPtr>> members;
    Wishes wishes;
  };
  /// What becomes of a frame while no pad is linked. A live source is never held.
  enum class Unlinked : std::uint8_t { kHold, kDrop, kFail };

  /// `wishes_changed` is called with no lock held.
  Audience(GstElement* owner, std::function<void()> wishes_changed);

  void add(const BranchPtr& branch);
  /// The caller keeps the branch alive.
  void remove(const Branch& branch);
  [[nodiscard]] bool contains(const Branch& branch) const;
  [[nodiscard]] std::vector<BranchPtr> branches() const;
  Snapshot snapshot();

  void set_unlinked(Unlinked rule);
  [[nodiscard]] Unlinked unlinked() const;
  [[nodiscard]] bool has_link() const;
  /// Ends all waits, until it is called with false.
  void set_flushing(bool flushing);
  void note_change(const Branch& branch);
  /// Whether a consumer has failed or been refused since the last call.
  bool take_new_failure();
  /// Has each wait look at its condition again, and await_consumer() return.
  void wake();

  /// Has the consumers asked for their caps where that is due, and waits for the answers.
  void await_answers();
  /// The same before a frame that must not be lost. A consumer that gets frames holds nothing up,
  /// and one that has no wish yet is waited for without a limit.
  void await_wishes();
  /// Whether a frame would be taken, or need not wait for that.
  enum class Outlook : std::uint8_t { kGo, kWait, kFlushing };
  [[nodiscard]] Outlook outlook() const;
  /// Waits until the outlook may no longer be kWait.
  void await_consumer();
  /// Waits until the time that `deadline` gives, which it asks under the lock after each wake().
  void await(const char* what, const std::function<Time()>& deadline);

 private:
  void await_each(const std::function<Time(const Branch::Standing&)>& deadline);
  [[nodiscard]] Outlook outlook_locked() const;
  [[nodiscard]] bool has_link_locked() const;

  GstElement* owner_;
  std::function<void()> wishes_changed_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<unsigned, BranchPtr> branches_;
  Wishes wishes_ = std::make_shared<std::vector<WishPtr>>();
  Unlinked unlinked_ = Unlinked::kHold;
  bool flushing_ = true;
  bool new_failure_ = false;
  bool woken_ = false;
  Alarm alarm_;  // Last, so that it has stopped ringing before the rest goes.
};

}  // namespace jit
