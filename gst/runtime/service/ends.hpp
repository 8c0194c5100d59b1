// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// The two ends of the way between a process's callers and one server. In one process they are the
// Farm and the Desk themselves, and otherwise a link stands for each at the other's side.

#include <gst/gst.h>

#include <string>
#include <vector>

#include "gst/core/service/terms.hpp"
#include "gst/runtime/stream/results.hpp"
#include "gst/runtime/subgraph/subgraph.hpp"

namespace jit::service {

/// Of one call. Further ones are left out.
constexpr std::size_t kMaxMessages = 64;
constexpr std::size_t kMaxReplyFrames = 16;
/// A client's bookings and frames at one server.
constexpr std::size_t kMaxCallsOfClient = 4096;

struct Call {
  CallId id = 0;
  std::string caller;  ///< For people.
  Sample frame;        ///< In caps that the server takes, with default strides and no crop.
  bool wants_frames = false;
};

struct Answer {
  CallId call = 0;
  Duration held{};           ///< From the frame's arrival until now.
  std::string failure = {};  ///< Why there is no result, if the server has failed on this frame.
  bool dropped = false;      ///< The service has made nothing of the frame, as a filter may.
  Results results = {};      ///< In pixels of the call's frame.
  Samples frames = {};  ///< Instead, if the call wants those. Like the call's, they are packed.
  std::vector<StructurePtr> messages = {};  ///< The element messages that were posted for it.
};

/// What a client can say. One thread at a time calls, and no call blocks or runs foreign code. To
/// destroy it is to leave.
class ServerEnd {
 public:
  virtual ~ServerEnd() = default;
  virtual void book(const Booking& booking) = 0;
  /// Only for a call that has not been submitted.
  virtual void cancel(CallId call) = 0;
  /// After its firm booking. It is answered exactly once, unless the server is lost.
  virtual void submit(Call call) = 0;
};

/// What a server can say. The calls come under a lock of the server's, so they must neither block
/// nor call back.
class ClientEnd {
 public:
  virtual ~ClientEnd() = default;
  /// The first call: the caps that the service takes.
  virtual void open(CapsPtr wish) = 0;
  virtual void hear(const Timetable& table) = 0;
  virtual void answer(Answer answer) = 0;
  /// The last call. `cause` is a sentence, or empty if the server has been stopped.
  virtual void close(const std::string& cause) = 0;
};

}  // namespace jit::service
