// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/stage/watchdog.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "gst/base/log.hpp"
#include "gst/base/object_lock.hpp"
#include "gst/base/text.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stage/culprit.hpp"

namespace jit {
namespace {

constexpr const char* kWatchdogKey = "jit-watchdog";
constexpr const char* kWarnedKey = "jit-warned-of";

// On whole seconds, so that all watchdogs of a process share one wake-up.
Time next_look() { return std::chrono::floor<std::chrono::seconds>(now()) + 1s; }

template <class T>
void attach_weak(gpointer object, const char* key, const std::shared_ptr<T>& value) {
  g_object_set_data_full(G_OBJECT(object), key, new std::weak_ptr<T>(value),
                         [](gpointer weak) { delete static_cast<std::weak_ptr<T>*>(weak); });
}

template <class T>
std::shared_ptr<T> attached(gpointer object, const char* key) {
  std::shared_ptr<T> value;
  const auto lock = [](gpointer weak, gpointer into) -> gpointer {
    if (weak != nullptr)
      *static_cast<std::shared_ptr<T>*>(into) = static_cast<std::weak_ptr<T>*>(weak)->lock();
    return nullptr;
  };
  if (object != nullptr) g_object_dup_data(G_OBJECT(object), key, lock, &value);
  return value;
}

std::shared_ptr<Watchdog> watchdog_of(gpointer object) {
  return attached<Watchdog>(object, kWatchdogKey);
}

bool has_ended(GstPad* pad) { return pad != nullptr && has_any_flag(pad, GST_PAD_FLAG_EOS); }

bool plays(const Watchdog::Subject& subject) {
  if (has_ended(subject.output != nullptr ? subject.output : subject.input)) return false;
  const ObjectLock lock(subject.owner);
  return GST_STATE(subject.owner) == GST_STATE_PLAYING;
}

bool is_pushing(GstPad* src_pad) {
  return src_pad != nullptr && is_streaming(ObjectPtr<GstPad>(gst_pad_get_peer(src_pad)).get());
}

// Those of `element` and of the bins around it.
std::vector<std::shared_ptr<Watchdog>> watchdogs_around(GstElement* element) {
  std::vector<std::shared_ptr<Watchdog>> found;
  for (auto each = retain(GST_OBJECT(element)); each;
       each.reset(gst_object_get_parent(each.get()))) {
    if (auto watchdog = watchdog_of(each.get())) found.push_back(std::move(watchdog));
  }
  return found;
}

}  // namespace

void Watchdog::start(const Subject& subject) {
  stop();
  if (subject.is_whole) attach_weak(subject.owner, kWatchdogKey, shared_from_this());
  if (subject.output != nullptr) attach_weak(subject.output, kWatchdogKey, shared_from_this());
  last_input_ = Time::min();
  std::shared_ptr<const Post> post(
      new Post{subject, WeakElement(subject.owner), retain(subject.input), retain(subject.output)});
  const std::scoped_lock lock(mutex_);
  started_ = now();
  post_ = std::move(post);
  alarm_ = std::make_unique<Alarm>([this] { look(); });
  alarm_->set(next_look());
}

void Watchdog::stop() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Post> post = std::move(post_);
  std::unique_ptr<Alarm> alarm = std::move(alarm_);
  state_ = {};
  lock.unlock();
  alarm.reset();
}

std::optional<Time> Watchdog::started() const {
  const std::scoped_lock lock(mutex_);
  return started_;
}

std::optional<Time> Watchdog::last_input() const {
  const Time time = last_input_;
  return time != Time::min() ? std::optional(time) : std::nullopt;
}

bool Watchdog::playing() const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Post> post = post_;
  lock.unlock();
  return post && plays(post->subject);
}

bool Watchdog::stopped() const {
  const std::scoped_lock lock(mutex_);
  return state_.moves.count() <= 1;
}

std::optional<Watchdog::Finding> Watchdog::finding() const {
  const auto gravity = [](const Finding& each) {
    return std::tuple(each.holds, each.stuck, each.lasted);
  };
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Finding> gravest = state_.own;
  for (const auto& weak : state_.lent) {
    const auto lent = weak.lock();
    if (lent && (!gravest || gravity(*lent) > gravity(*gravest))) gravest = lent;
  }
  return gravest ? std::optional(*gravest) : std::nullopt;
}

void Watchdog::look() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Post> post = post_;
  lock.unlock();
  if (!post) return;
  const Subject& subject = post->subject;
  // A broker says when it starts, and its pad tells when it has stopped. A jitserve has none,
  // and its callers watch it.
  if (!subject.pulse && (subject.input == nullptr || !gst_pad_is_active(subject.input))) return;

  const bool playing = plays(subject);
  const Pulse pulse = subject.pulse ? subject.pulse() : Pulse{};
  const bool owes_work = playing && (pulse.has_work || is_pushing(subject.output));
  // A source that waits for us, or for buffers that a stage holds, is not to blame.
  const bool owed_input = playing && subject.expects != Input::kUnwatched &&
                          !has_ended(subject.input) && !is_streaming(subject.input) &&
                          !finding().value_or(Finding{}).holds;

  lock.lock();
  if (post_ != post) return;
  const bool finished = std::exchange(state_.pulse, pulse).finished != pulse.finished;
  const Time last_input = last_input_;
  const bool received = std::exchange(state_.last_input, last_input) != last_input;
  state_.work.look(finished, owes_work);
  state_.input.look(received, owed_input);
  state_.moves <<= 1;
  state_.moves[0] = subject.pulse ? finished : received;
  alarm_->set(next_look());
  // A stage that hangs also silences its source, so it gets the first word.
  if (state_.work.stalled() < StallTimer::kLeast && state_.input.stalled() <= StallTimer::kLeast) {
    state_.own.reset();
    // A pause does not end a fault.
    if (state_.moves[0]) state_.warned.reset();
    return;
  }
  if (std::exchange(state_.searching, true)) return;
  lock.unlock();
  post->owner.call_later([weak = weak_from_this(), post] {
    if (const auto self = weak.lock()) self->search(post);
  });
}

void Watchdog::search(const std::shared_ptr<const Post>& post) {
  std::unique_lock lock(mutex_);
  if (post_ != post) return;
  const State seen = state_;
  lock.unlock();

  const Subject& subject = post->subject;
  const IsWatched is_watched = [&](GstElement* element) {
    return element != subject.owner && watchdog_of(element) != nullptr;
  };
  std::optional<Culprit> culprit;
  if (seen.work.stalled() >= StallTimer::kLeast && !seen.pulse.blocked)
    culprit = post->output ? holder_behind(post->output.get(), is_watched) : Culprit{};
  if (culprit && !culprit->element && seen.pulse.worker.empty()) culprit.reset();
  const bool holds = culprit.has_value();
  bool warns = holds;
  if (!holds && seen.input.stalled() > StallTimer::kLeast) {
    culprit = source_before(post->input.get(), is_watched);
    // A source or a link inside one of our elements tells of its own loss.
    if (culprit && culprit->element && watchdogs_around(culprit->element.get()).empty()) {
      warns = subject.expects == Input::kSteady;
    } else if (watchdogs_around(subject.owner).size() > 1) {
      culprit.reset();
    } else if (culprit) {
      culprit = Culprit{retain(subject.owner), stage_name_of(subject.owner)};
    }
  }

  std::shared_ptr<const Finding> finding;
  if (culprit) {
    const StallTimer& timer = holds ? seen.work : seen.input;
    finding =
        std::make_shared<Finding>(Finding{culprit->element ? culprit->name : seen.pulse.worker,
                                          timer.stalled() * 1s, holds, timer.overdue()});
    spread(*post, finding);
  }
  lock.lock();
  if (post_ != post) return;
  // The stream may have moved on meanwhile.
  if (state_.moves[0] && state_.input.stalled() == 0) finding.reset();
  state_.own = finding;
  state_.searching = false;
  lock.unlock();
  if (finding && warns && finding->stuck) warn_once(subject.owner, *culprit, *finding);
}

// Two gates may have one camera, and two stages may feed one element.
void Watchdog::warn_once(GstElement* owner, const Culprit& culprit, const Finding& finding) {
  {
    static std::mutex all_culprits;
    const std::scoped_lock lock(all_culprits, mutex_);
    if (state_.warned) return;
    state_.warned = attached<Warned>(culprit.element.get(), kWarnedKey);
    if (state_.warned) return;
    state_.warned = std::make_shared<Warned>();
    if (culprit.element) attach_weak(culprit.element.get(), kWarnedKey, state_.warned);
  }
  const std::string name = printable(finding.name);
  const auto seconds = static_cast<int>(finding.lasted / 1s);
  GST_ELEMENT_WARNING(owner, STREAM, FAILED,
                      (finding.holds ? "%s is stuck: no frame has passed it for %d s."
                                     : "%s is silent: no frame has come from it for %d s.",
                       name.c_str(), seconds),
                      (nullptr));
}

void Watchdog::spread(const Post& post, const std::shared_ptr<const Finding>& finding) {
  GST_CAT_DEBUG_OBJECT(stage_log(), post.subject.owner, "no progress at %s for %.0f s",
                       finding->name.c_str(), to_seconds(finding->lasted));
  for (const auto& other : watchdogs_around(post.subject.owner)) {
    if (other.get() != this) other->lend(finding, false);
  }
  GstPad* start = post.output ? post.output.get() : post.input.get();
  flood(start, [&](GstPad* pad) {
    std::shared_ptr<Watchdog> other = watchdog_of(pad);
    if (!other) other = watchdog_of(ObjectPtr<GstElement>(gst_pad_get_parent_element(pad)).get());
    return !other || other.get() == this || other->lend(finding, true);
  });
}

bool Watchdog::lend(const std::shared_ptr<const Finding>& finding, bool only_if_stopped) {
  if (only_if_stopped && !stopped()) return false;
  const std::scoped_lock lock(mutex_);
  std::erase_if(state_.lent, [&](const auto& weak) {
    const auto lent = weak.lock();
    return !lent || lent == finding;
  });
  state_.lent.emplace_back(finding);
  return true;
}

}  // namespace jit
