// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "gst/base/thread.hpp"
#include "gst/runtime/broker/decoding.hpp"

namespace jit {

/// A broker's decoders: one for all who want pictures of its coded video, and one more for each
/// recording of pictures that has begun in the past.
///
/// A live stream is decoded on a spare thread, so that a slow decoder costs the source and its
/// recorders nothing. Any other is decoded in the source's thread. The sink pad's stream lock
/// guards its work, and the spare thread takes that too while it offers pictures.
class Decoders {
 public:
  explicit Decoders(Decoding::Host host);

  // These need the stream lock.
  /// Takes the frame of `offer`, and makes the pictures that the consumers want by now.
  void add(const SourceFramePtr& frame, const Decoding::Consumers& consumers, const Offer& offer);
  /// Before add(): this consumer first gets the pictures of earlier frames.
  void look_back(const BranchPtr& branch, const Offer& offer, std::span<const SourceFramePtr> past);
  /// Offers all wanted pictures of the frames so far, for an event that must follow them.
  void finish();
  /// Forgets the stream.
  void reset();

  // Any thread may call these.
  /// A branch's gate may have room again.
  void note_progress();
  /// False if that branch has no decoder of its own. Otherwise it gets no more frames, and `ended`
  /// is called on a spare thread when the pictures of the earlier ones have been offered.
  bool end(unsigned branch, std::function<void()> ended);
  /// The shared decoder and the conversions behind it, for people to read.
  [[nodiscard]] std::string describe(const Wishes& wishes) const;

 private:
  using DecodingPtr = std::shared_ptr<Decoding>;
  struct Ending {
    bool begun = false;
    std::function<void()> ended;  ///< Until it has been called.
  };

  [[nodiscard]] bool is_ending(unsigned branch) const;
  void note_ended(unsigned branch);
  void forget(unsigned branch);
  void work();
  void work_in_background();
  std::optional<Decoding::Job> next_job(DecodingPtr& of);

  Decoding::Host host_;
  ObjectPtr<GstPad> pad_;
  DecodingPtr shared_;
  std::map<unsigned, DecodingPtr> own_;  ///< By branch.
  bool paused_ = false;                  ///< No frame has come since finish().

  mutable std::mutex mutex_;            // A leaf.
  std::map<unsigned, Ending> endings_;  ///< One for each of `own_`.
  std::shared_ptr<Routing> routing_;
  std::string name_;

  BackgroundCall background_;  // Last, so that it has returned before the rest goes.
};

}  // namespace jit
