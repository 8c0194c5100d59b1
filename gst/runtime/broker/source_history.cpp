// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/source_history.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/element.hpp"
#include "gst/core/control/recorder_pace.hpp"
#include "gst/runtime/graph/topology.hpp"

namespace jit {
namespace {

// A recording's gate must take all the history at once, and have room for what comes meanwhile.
constexpr double kShareOfGatesRoom = 0.75;
constexpr std::size_t kMebibyte = std::size_t{1} << 20U;
// A clip's audio joins within this time of its video, also over a link.
constexpr Duration kJoinTime = 2s;

// Which streams belong together. A camera's or a file's have one group id.
struct StreamOrigin {
  const void* pipeline = nullptr;  ///< Only ever compared.
  guint group = GST_GROUP_ID_INVALID;
};

StreamOrigin origin_of(GstElement* owner, GstPad* pad) {
  const ObjectPtr<GstElement> pipeline = top_level(owner);
  StreamOrigin origin{pipeline.get()};
  if (const EventPtr start{gst_pad_get_sticky_event(pad, GST_EVENT_STREAM_START, 0)})
    gst_event_parse_group_id(start.get(), &origin.group);
  return origin;
}

// The running times at which the video histories of the process start.
class VideoStarts {
 public:
  static VideoStarts& all() {
    static auto* const starts = new VideoStarts;  // Pipelines may outlive static objects.
    return *starts;
  }

  void set(const void* history, StreamOrigin origin, std::optional<Duration> start) {
    const std::scoped_lock lock(mutex_);
    starts_.erase(history);
    if (start) starts_[history] = {origin, *start};
  }

  /// The earliest of that group, or else of that pipeline.
  std::optional<Duration> earliest(StreamOrigin of) {
    std::optional<std::pair<bool, Duration>> best;
    const std::scoped_lock lock(mutex_);
    for (const auto& [history, each] : starts_) {
      const std::pair rank(each.first.group != of.group, each.second);
      if (each.first.pipeline == of.pipeline) best = std::min(best.value_or(rank), rank);
    }
    return best ? std::optional(best->second) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::map<const void*, std::pair<StreamOrigin, Duration>> starts_;
};

}  // namespace

void SourceHistory::add(const SourceFramePtr& frame, Duration period) {
  const Media media = frame->arrival.media;
  is_video_ = media == Media::kCoded || media == Media::kPictures;
  const CodedFrame& coded = frame->coded;
  frames_.add(frame, coded);
  const std::size_t room = RecorderPace::room(media == Media::kPictures ? coded.bytes : 0, period);
  trim(frames_.newest(), static_cast<std::size_t>(static_cast<double>(room) * kShareOfGatesRoom));
}

void SourceHistory::trim(Duration newest, std::size_t room) {
  Duration since = newest - length();
  if (!is_video_) {
    // Video that has stopped must not make its audio pile up.
    const Duration video = VideoStarts::all().earliest(origin_of(owner_, pad_)).value_or(since);
    since = std::clamp(video, since - History<SourceFramePtr>::kLongestGop, since);
  }
  if (!frames_.trim(since, room) && !std::exchange(has_warned_, true)) {
    call_later(owner_, [owner = owner_, megabytes = room / kMebibyte] {
      GST_ELEMENT_WARNING(owner, RESOURCE, NO_SPACE_LEFT,
                          ("The history does not fit in %zu MiB, so recordings begin with less of "
                           "it. Shorten it, or put the broker behind an encoder.",
                           megabytes),
                          (nullptr));
    });
  }
  publish_start();
}

void SourceHistory::publish_start() {
  if (!is_video_) return;
  if (now() > replayed_until_) replayed_from_.reset();
  VideoStarts::all().set(this, origin_of(owner_, pad_),
                         replayed_from_ ? replayed_from_ : frames_.start());
}

std::vector<SourceFramePtr> SourceHistory::before(const SourceFrame& next) {
  if (next.coded.at) trim(std::max(frames_.newest(), *next.coded.at), SIZE_MAX);
  replayed_from_ = frames_.start();
  replayed_until_ = now() + kJoinTime;
  return frames_.items();
}

void SourceHistory::clear() {
  if (std::exchange(is_video_, false)) VideoStarts::all().set(this, {}, std::nullopt);
  frames_ = {};
  replayed_from_.reset();
}

}  // namespace jit
