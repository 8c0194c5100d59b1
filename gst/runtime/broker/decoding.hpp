// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "gst/core/coded/decode_plan.hpp"
#include "gst/runtime/broker/audience.hpp"
#include "gst/runtime/broker/source_frame.hpp"
#include "gst/runtime/subgraph/convert/decoder.hpp"

namespace jit {

/// Runs one decoder by a DecodePlan, and offers its pictures to branches as if they were a
/// source's.
///
/// The stream lock of the broker's sink pad guards all but the decoder, which works without it.
class Decoding {
 public:
  /// What it needs of its broker.
  struct Host {
    GstElement* owner;
    GstPad* sink_pad;
    std::shared_ptr<Conversions> conversions;
    /// The conversions for pictures of these caps.
    std::function<std::shared_ptr<Routing>(CapsPtr)> make_routing;
  };
  using Consumers = std::vector<std::pair<BranchPtr, WishPtr>>;

  /// One call of the decoder. It keeps other threads from the decoder for as long as it lives.
  struct Job {
    std::unique_lock<std::mutex> lock;
    std::function<void()> run;
  };

  /// It may fall behind by `history` more than usual, for a recording that begins in the past.
  explicit Decoding(Host host, Duration history = {}) : host_(std::move(host)), history_(history) {}

  /// Who gets pictures from the next frame on. Their offers are like `offer`, a coded frame's.
  void serve(const Consumers& consumers, const Offer& offer);
  void add(const SourceFramePtr& frame);
  /// Whether next() may have something to do.
  [[nodiscard]] bool is_in_use() const { return has_decoder_ || !members_.empty(); }
  /// Whether pictures wait in order at a consumer's gate.
  [[nodiscard]] bool has_pictures_waiting() const;
  /// Offers the pictures of the last job, and returns the next. See DecodePlan for `pauses`.
  std::optional<Job> next(bool pauses);
  /// Waits for a job that runs, and stops the decoder.
  void stop();

  /// The conversions behind the decoder, and its name. Null before the first picture.
  [[nodiscard]] std::shared_ptr<Routing> routing() const { return routing_; }
  [[nodiscard]] const std::string& decoder_name() const { return name_; }

 private:
  struct Member {
    std::weak_ptr<Branch> branch;
    WishPtr wish;
    DecodePlan::Number first = 0;
  };
  /// What the last job has left.
  struct Outcome {
    Decoder::Pictures pictures;
    enum class Fault : std::uint8_t { kNone, kTryNext, kDamage, kFatal } fault = Fault::kNone;
    std::string cause;
  };

  [[nodiscard]] std::vector<PictureNeed> needs() const;
  void follow(Outcome outcome);
  void offer(Decoder::Picture picture, std::optional<Duration> keyframe_period);
  [[nodiscard]] GateArrival arrival_of(const Sample& picture, const SourceFrame& source);
  void decode(Sample frame, DecodePlan::Number number);
  void forget_frames();

  Host host_;
  Duration history_;
  DecodePlan plan_;
  std::deque<SourceFramePtr> frames_;  ///< The newest is the plan's.
  std::map<unsigned, Member> members_;
  Offer model_;
  bool has_decoder_ = false;
  std::string name_;

  // The pictures as a stream.
  std::shared_ptr<Routing> routing_;
  std::optional<Duration> origin_;  ///< The running time of the first frame that can be decoded.
  std::optional<Duration> last_at_;
  Time last_arrived_;
  std::int64_t count_ = 0;
  unsigned mode_ = 0;

  std::mutex mutex_;
  std::optional<Decoder> decoder_;
  Outcome outcome_;
};

}  // namespace jit
