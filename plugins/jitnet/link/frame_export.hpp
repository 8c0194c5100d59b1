// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <zmq.hpp>

#include "gst/runtime/broker/shared_frame.hpp"
#include "gst/runtime/subgraph/convert/packer.hpp"
#include "plugins/jitnet/memory/memory_channel.hpp"

namespace jit::net {

/// Whether the wish, which may be null, is for a detector's results with no picture.
bool wants_only_results(const CapsPtr& wish);

/// Decides how a stream's data reaches one subscriber: as the DMABuf that it is, in shared memory,
/// or through the socket. For the branch's thread, but for the const methods.
class FrameExport {
 public:
  /// A subscriber has no more of a live source's DMABuf frames at once: one that it shows, one that
  /// it works on, and one on its way. The source is asked to make so many more.
  static constexpr guint kMaxLiveDmabufs = 3;

  /// `memory` is null unless the link is within this host.
  explicit FrameExport(std::shared_ptr<MemoryChannel> memory) : memory_(std::move(memory)) {}

  /// What the link can bring of a request.
  [[nodiscard]] CapsPtr wish_of(const Request& request) const;
  /// Copies a frame to shared memory once, for all subscribers. Null if this one takes none.
  [[nodiscard]] std::shared_ptr<const Store> make_store(GstElement* publisher) const;
  /// Whether frames are being lent as DMABuf.
  [[nodiscard]] bool lends_dmabuf() const { return lends_dmabuf_; }
  /// How many frames ZeroMQ has not let go of.
  [[nodiscard]] std::size_t in_socket() const { return *in_socket_; }

  /// The Format to send if the branch's caps or the wish have changed it. Throws NetError if the
  /// link cannot carry those caps.
  std::optional<Format> follow(const CapsPtr& caps, const CapsPtr& wish);
  [[nodiscard]] bool sends_only_results() const { return sends_only_results_; }
  /// In the layout that it has on the link. Throws BadFrame.
  BufferPtr pack(BufferPtr frame);
  /// Whether a DMABuf frame can be lent now. Throws NetError.
  [[nodiscard]] bool has_room_for(GstBuffer* frame, bool is_live) const;
  /// Returns the second part of the frame's message, which is empty if it has set the loan. `data`
  /// is the parcel's of the `packed` frame. Throws NetError.
  zmq::message_t attach(Frame& frame, GstBuffer* packed, BufferPtr data);

 private:
  const std::shared_ptr<MemoryChannel> memory_;
  const std::shared_ptr<std::atomic<std::size_t>> in_socket_ =
      std::make_shared<std::atomic<std::size_t>>();
  std::atomic<bool> lends_dmabuf_ = false;
  bool sends_only_results_ = false;
  CapsPtr caps_;
  CapsPtr wish_;
  CapsPtr packed_caps_;  ///< In system memory. Null while frames cross as they are.
  Packer packer_;
};

}  // namespace jit::net
