// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gst/base/probe.hpp"
#include "gst/base/thread.hpp"
#include "gst/core/control/consensus.hpp"
#include "gst/runtime/service/adapter.hpp"
#include "gst/runtime/service/farm.hpp"
#include "gst/runtime/stage/stage.hpp"
#include "gst/runtime/stream/allocation.hpp"

namespace jit::service {

enum class Reply : std::uint8_t { kResults, kFrame };

/// The head of a jitcall: has a farm work on its frames, and admits them to its stage in order. It
/// speaks to the stages upstream for the service and its own stage together.
///
/// A spare thread converts the frames and takes the answers, so that no server waits for a caller.
/// Its lock comes before the farm's and the stage's.
class Caller final : public PadHead {
 public:
  /// Messages are posted in the name of `owner`.
  Caller(Stage& stage, GstElement* owner);

  /// These three only while no data flows. `service` is its name, for people.
  void set_reply(Reply reply);
  void open(std::shared_ptr<Farm> farm, std::string service);
  void close();
  [[nodiscard]] Reply reply() const;

  [[nodiscard]] bool paces() const override { return true; }
  void set_active(bool active) override;
  GstFlowReturn chain(Item data) override;
  bool sink_event(EventPtr event) override;
  bool sink_query(GstQuery* query) override;
  void reconsider(const Outbox& messages) override;
  void describe(GstStructure* fields) const override;

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// A frame, or a serialized event that keeps its place among them.
  struct Job {
    FrameId id = 0;
    Time arrived = {};
    Sample frame = {};
    EventPtr event = {};
    Sent sent = {};
    std::optional<Answer> answer = {};
  };
  struct Conversion {
    Dispatcher::Assignment assignment;
    CapsPtr wish;
  };
  struct State {
    UnitId id = 0;
    Forecaster forecaster{id};
    Consensus consensus{id};
    bool flushing = true;
    bool ends_live = false;  ///< The EOS of a live stream has come.
    GstFlowReturn flow = GST_FLOW_OK;
    CapsPtr caps = {};
    std::optional<Pacing> pacing = {};
    Duration period{};
    std::deque<Job> jobs = {};
    std::size_t frames = 0;  ///< Among the jobs.
    std::deque<Conversion> conversions = {};
    std::size_t window = 1;
    std::size_t servers = 0;
    // For the spare thread to pass on without the lock.
    std::optional<Bottleneck> claim = {};
    std::vector<std::function<void()>> posts = {};

    std::uint64_t dropped = 0;
    std::optional<Time> alone_since = {};
    Time served_since = {};  ///< The last answer, or the coming of a first server.
    Duration longest_wait{};
    // Under Reply::kFrame, the events that wait for the first answer's caps.
    CapsPtr reply_caps = {};
    std::vector<EventPtr> held = {};
    // What warnings have told of.
    bool told_alone = false;
    bool told_stuck = false;
    bool told_failure = false;
    bool told_damage = false;
  };

  GstFlowReturn take(BufferPtr buffer);
  void work();
  bool convert_next(Lock& lock);
  bool release_next(Lock& lock);
  void flush();

  // These need the lock.
  Outbox advance(std::optional<FrameId> arrived);
  [[nodiscard]] Dispatcher::Stream stream(Time now, const Prospect& prospect) const;
  void follow(Farm::News& news);
  void warn(const std::string& text);
  void watch_for_servers(Time now);
  void watch_for_answers(Time now);
  Job* find(FrameId id);
  void drop(FrameId id);
  void admit_event(EventPtr event);
  void admit_frame(Sample frame);

  GstElement* owner_;
  PoolGuard pool_;                  ///< For upstream's thread.
  std::optional<Adapter> adapter_;  ///< Under `working_`.

  std::mutex working_;  ///< Held by the spare thread. It comes before the other.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Reply reply_ = Reply::kResults;
  std::shared_ptr<Farm> farm_;
  CallerId member_ = 0;
  std::string service_;
  FrameId next_frame_ = 1;
  State state_;

  Probe output_caps_;
  // Last, so that they have stopped before the rest goes.
  BackgroundCall worker_;
  Alarm alarm_;
};

}  // namespace jit::service
