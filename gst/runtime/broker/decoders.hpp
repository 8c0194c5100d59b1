// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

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
/// recorders nothing. Any other is decoded in the source's thread. Call all but describe() with the
/// sink pad's stream lock, which the spare thread takes too while it offers pictures.
class Decoders {
 public:
  explicit Decoders(Decoding::Host host);

  /// Takes the frame of `offer`, and makes the pictures that the consumers want by now.
  void add(const SourceFramePtr& frame, const Decoding::Consumers& consumers, const Offer& offer);
  /// Before add(): this consumer first gets the pictures of earlier frames.
  void look_back(const BranchPtr& branch, const Offer& offer, std::span<const SourceFramePtr> past);
  /// Offers all wanted pictures of the frames so far, for an event that must follow them.
  void finish();
  /// Forgets the stream.
  void reset();

  /// The shared decoder and the conversions behind it, for people to read.
  [[nodiscard]] std::string describe(const Wishes& wishes) const;

 private:
  using DecodingPtr = std::shared_ptr<Decoding>;

  void work(bool pauses);
  void work_in_background();
  std::optional<Decoding::Job> next_job(bool pauses, DecodingPtr& of);

  Decoding::Host host_;
  ObjectPtr<GstPad> pad_;
  DecodingPtr shared_;
  std::map<unsigned, DecodingPtr> own_;  ///< By branch.

  mutable std::mutex mutex_;
  std::shared_ptr<Routing> routing_;
  std::string name_;

  BackgroundCall background_;  // Last, so that it has returned before the rest goes.
};

}  // namespace jit
