// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "gst/base/clock.hpp"
#include "gst/core/service/rota.hpp"
#include "gst/runtime/service/ends.hpp"

namespace jit::service {

/// One server: takes its clients' calls, and hands them to its workers as a Rota says.
///
/// Its clients are called under its lock.
class Desk : public std::enable_shared_from_this<Desk> {
 public:
  /// A call that a worker has taken.
  struct Job {
    ClientId client;
    Call call;
    Time arrived;
  };
  using Jobs = std::vector<Job>;

  /// Its workers are numbered from 0 to below `lanes`. They call `answered` after each answer.
  Desk(CapsPtr wish, std::size_t lanes, std::function<void()> answered = {});

  /// Any thread may. The client hears nothing more once the result is destroyed. The result throws
  /// std::length_error beyond kMaxCallsOfClient, and std::invalid_argument for a frame that is not
  /// booked or whose caps are not the service's.
  std::unique_ptr<ServerEnd> connect(std::shared_ptr<ClientEnd> client);
  /// Says goodbye to all clients, and ends the workers' waits.
  void close();

  /// Ends the lane's last batch, and waits for the next. Empty at the `deadline` and after close().
  Jobs take(Rota::Lane lane, std::size_t max, Time deadline = Time::max());
  /// Call it once for each job. It fills in the answer's `call` and `held`.
  void answer(const Job& job, Answer answer);
  /// The lane's batch says nothing about the cost.
  void spoil(Rota::Lane lane);

  /// Adds its counts to an element's statistics.
  void describe(GstStructure* fields) const;

 private:
  class Line;

  /// Tells the clients what is news. It needs the lock.
  void publish();

  const CapsPtr wish_;
  const std::function<void()> answered_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Rota rota_;
  std::map<ClientId, std::shared_ptr<ClientEnd>> clients_;
  std::map<Rota::Key, Job> waiting_;
  ClientId next_client_ = 0;
  bool closed_ = false;
  std::uint64_t served_ = 0;
  std::uint64_t batches_ = 0;
  std::uint64_t failed_ = 0;
  Alarm alarm_;  // Last, so that it has stopped ringing before the rest goes.
};

}  // namespace jit::service
