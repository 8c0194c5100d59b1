// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/broker/branch.hpp"

#include <utility>

#include "gst/base/log.hpp"
#include "gst/runtime/graph/topology.hpp"
#include "gst/runtime/stage/stats.hpp"

namespace jit {

Branch::Branch(Host& host, GstElement* owner, const PoolChoice& pool, GstPad* input, GstPad* output,
               unsigned id, std::shared_ptr<SourceControl> source)
    : host_(host),
      owner_(owner),
      input_(input),
      pad_(retain(output)),
      id_(id),
      keeper_(output),
      outlet_(output),
      stage_(owner, pool, input, output),
      gate_(stage_, GST_OBJECT(output), std::move(source),
            [this](const auto& what) { warn(what); }) {
  stage_.attach(*this);
  stage_.stats().silence();
}

void Branch::reconsider(const Outbox& messages) {
  gate_.reconsider(messages);
  if (gate_.relays()) host_.relay(messages);
  host_.note_progress(*this);
}

bool Branch::in_trouble() const {
  const State state = state_;
  return state == State::kFailed || state == State::kRefused;
}

bool Branch::records_each_frame() const {
  return state_ == State::kServed && interval_.load() == 0ns &&
         gate_.recording() == Gate::Recording::kWhole && gate_.settings().max_rate == 0;
}

std::string Branch::cause() const {
  const std::scoped_lock lock(mutex_);
  return trouble_;
}

bool Branch::may_take_frames() const {
  const State state = state_;
  return state == State::kRefused ? !refusal_stands_
                                  : state != State::kUnlinked && state != State::kFailed;
}

StructurePtr Branch::stats() const {
  StructurePtr fields = new_stats();
  describe(fields.get());
  jit::describe(stage_.control(), fields.get());
  return fields;
}

bool Branch::activate() {
  intake_ = {};
  outlet_.reset();
  backlog_.reset();
  source_caps_.reset();
  wishes_rate_.reset();
  stretch_posted_ = damage_posted_ = false;
  prerolled_ = false;
  keeper_.reset();
  gate_.start();
  const bool started = stage_.activate();
  reconsider();
  return started;
}

bool Branch::deactivate() {
  gate_.stop();
  const bool stopped = stage_.deactivate();
  outlet_.reset();
  call_done();
  return stopped;
}

void Branch::finish(std::function<void()> done) {
  {
    const std::scoped_lock lock(mutex_);
    done_ = std::move(done);
  }
  leaving_ = true;
  gate_.sink_event(EventPtr(gst_event_new_eos()));
}

bool Branch::abandon() {
  leaving_ = true;
  gate_.stop();
  stage_.refuse_input();
  return !abandoned_.exchange(true);
}

void Branch::call_done() {
  std::unique_lock lock(mutex_);
  const std::function<void()> done = std::exchange(done_, nullptr);
  lock.unlock();
  if (done) done();
}

void Branch::set_caps(CapsPtr caps) {
  keeper_.set_limit(std::move(caps));
  reconsider();
}

CapsPtr Branch::caps() const {
  CapsPtr limit = keeper_.limit();
  return limit ? std::move(limit) : outlet_.caps();
}

void Branch::reconsider() {
  if (leaving_) return;
  stale_ = true;
  refusal_stands_ = false;
  // A refusal stands until a frame finds a route, so that it is posted once.
  if (state_ != State::kRefused) state_ = State::kServed;
  host_.note_change(*this);
}

WishPtr Branch::wish() {
  // A consumer that is busy or blocked may keep a query waiting too. The branch's thread asks it.
  if (!pushing_ && !gst_pad_is_blocked(pad())) ask();
  const State state = state_;
  return state == State::kServed || state == State::kRefused ? keeper_.wish() : nullptr;
}

// True if there was reason to.
bool Branch::ask() {
  if (!stale_.exchange(false)) return false;
  if (!gst_pad_is_linked(pad())) state_ = State::kUnlinked;
  if (state_ == State::kUnlinked && gst_pad_is_linked(pad())) state_ = State::kServed;
  keeper_.ask();
  return true;
}

void Branch::close() {
  run_in_turn([this] { outlet_.close(); });
}

void Branch::pause() {
  const State state = state_;
  if (state != State::kServed && state != State::kUnlinked) close();
}

std::optional<Wish> Branch::appetite(Time now) const {
  if (leaving_ || state_ != State::kServed) return std::nullopt;
  Wish wish = gate_.appetite(now);
  wish.wanted = std::max(wish.wanted, turn_.load());
  wish.period = std::max(wish.period, interval_.load());
  return wish;
}

void Branch::change_state(State state, const std::string& cause) {
  {
    const std::scoped_lock lock(mutex_);
    trouble_ = cause;
  }
  state_ = state;
  if (!cause.empty()) warn("gets no frames: " + cause);
  host_.note_change(*this);
}

void Branch::warn(const std::string& what) const {
  const std::string name = GST_PAD_NAME(pad());
  const StringPtr text(g_utf8_make_valid(
      ("The consumer at " + name + " (" + survey(pad(), false).name + ") " + what + ".").c_str(),
      -1));
  if (!host_.may_warn()) {
    GST_CAT_WARNING_OBJECT(broker_log(), owner_, "%s", text.get());
    return;
  }
  GST_ELEMENT_WARNING_WITH_DETAILS(owner_, STREAM, FORMAT, ("%s", text.get()), (nullptr),
                                   ("pad", G_TYPE_STRING, name.c_str(), nullptr));
}

}  // namespace jit
