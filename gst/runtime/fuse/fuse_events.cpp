// SPDX-License-Identifier: LGPL-2.1-or-later

// How a join makes one stream of its inputs' serialized events.

#include <algorithm>
#include <ranges>

#include "gst/base/log.hpp"
#include "gst/runtime/fuse/fuse.hpp"
#include "gst/runtime/stream/carrier.hpp"
#include "gst/runtime/stream/control_events.hpp"

namespace jit {
namespace {

// More events than this overtake the frame that they follow, rather than pile up behind it.
constexpr std::size_t kMaxFollowers = 256;

std::optional<Time> end_of_gap(GstEvent* gap, GstPad* pad) {
  GstClockTime start = 0;
  GstClockTime length = 0;
  gst_event_parse_gap(gap, &start, &length);
  const std::optional<Duration> begins = running_time(pad, start);
  if (!begins) return std::nullopt;
  return Time(*begins + to_duration(length).value_or(0ns));
}

}  // namespace

bool Fuse::sink_event(GstPad* pad, EventPtr event) {
  const std::shared_ptr<Input> input = find(pad);
  if (!input) return false;
  const GstEventType type = GST_EVENT_TYPE(event.get());
  const bool begins = type == GST_EVENT_STREAM_START || type == GST_EVENT_SEGMENT;
  const bool live = begins && input->reader.restart(input->pacing);
  GST_CAT_DEBUG_OBJECT(fuse_log(), pad, "%" GST_PTR_FORMAT, event.get());
  bool taken = false;
  update([&](Deferred&) {
    taken = !input->flushing;
    if (taken) take_event(*input, std::move(event), live);
  });
  return taken;
}

void Fuse::take_event(Input& input, EventPtr event, bool live) {
  JoinInput& known = join_.inputs.at(input.number);
  switch (GST_EVENT_TYPE(event.get())) {
    case GST_EVENT_STREAM_START:
    case GST_EVENT_SEGMENT:
      known.said_live = live;
      known.ended = false;
      start_stream(event.get());
      return;
    case GST_EVENT_CAPS:
      return;
    case GST_EVENT_GAP:
      known.gap_until = end_of_gap(event.get(), input.pad);
      input.gap.reset(known.gap_until ? gst_event_copy(event.get()) : nullptr);
      if (input.gap) load(input.gap.get(), input.reader.absence());
      return;
    case GST_EVENT_EOS:
    case GST_EVENT_SEGMENT_DONE:
      known.ended = true;
      // If any input only awaits its next segment, so does the output.
      if (!state_.end || GST_EVENT_TYPE(state_.end.get()) == GST_EVENT_EOS)
        state_.end = std::move(event);
      return;
    default:
      break;
  }
  if (const std::optional<Pacing> pacing = parse_pacing(event.get())) {
    input.pacing = pacing;
    known.announced = true;
    announce();
  } else if (input.waiting.empty() && !state_.prerolled && GST_EVENT_IS_STICKY(event.get()) &&
             state_.early.size() < kMaxFollowers) {
    state_.early.push_back(std::move(event));
  } else if (input.waiting.empty() || input.waiting.back().followers.size() == kMaxFollowers) {
    backlog_.admit(std::move(event));
  } else {
    input.waiting.back().followers.push_back(std::move(event));
  }
}

void Fuse::start_stream(GstEvent* input_start) {
  // A stage whose consumer has had enough goes on only with a new stream.
  if (state_.started && !state_.ended && stage_.flow() != GST_FLOW_EOS) return;
  state_.started = true;
  state_.ended = false;
  const StringPtr id(g_strdup_printf("jit-%016" G_GINT64_MODIFIER "x", state_.origin));
  EventPtr start(gst_event_new_stream_start(id.get()));
  guint group = 0;
  const bool grouped = GST_EVENT_TYPE(input_start) == GST_EVENT_STREAM_START &&
                       gst_event_parse_group_id(input_start, &group);
  gst_event_set_group_id(start.get(), grouped ? group : gst_util_group_id_next());
  backlog_.admit(std::move(start));
}

// The stages behind the join are paced as the first input that sheds load is, or else any other,
// and weigh as much as the heaviest.
void Fuse::announce() {
  std::optional<Pacing> pacing;
  double weight = kLeastWeight;
  for (const auto& input : inputs_ | std::views::values) {
    const std::optional<Pacing>& own = input->pacing;
    if (own && (!pacing || (own->skips && !pacing->skips))) pacing = own;
    if (own) weight = std::max(weight, own->weight);
  }
  if (pacing) pacing->weight = weight;
  if (pacing && backlog_.queues()) pacing->selects = false;
  if (pacing && std::exchange(state_.announced, pacing) != pacing)
    backlog_.admit(to_event(*pacing));
}

void Fuse::pass_end(Deferred& deferred) {
  const GstFlowReturn flow = stage_.flow();
  // Frames that the stage would refuse do not keep the end back.
  const bool refused = flow != GST_FLOW_OK &&
                       std::ranges::all_of(join_.inputs | std::views::values, &JoinInput::ended);
  if (inputs_.empty() || (!refused && !join_.ended())) return;
  state_.ended = GST_EVENT_TYPE(state_.end.get()) == GST_EVENT_EOS;
  backlog_.settle();
  backlog_.admit(std::exchange(state_.end, nullptr));
  // No buffer follows EOS, so upstream will never learn of the failure and report it.
  if (is_fatal(flow)) deferred.failure = flow;
}

// A sink needs a gap to preroll on, if no input has anything else.
void Fuse::pass_gap() {
  Input* shortest = nullptr;
  for (const auto& [number, input] : inputs_) {
    const JoinInput& known = join_.inputs.at(number);
    if (!input->waiting.empty() || (known.expected() && !input->gap)) return;
    if (input->gap &&
        (shortest == nullptr || known.gap_until < join_.inputs.at(shortest->number).gap_until))
      shortest = input.get();
  }
  if (shortest != nullptr && stage_.items() < kMaxFollowers)
    backlog_.admit(std::move(shortest->gap));
}

}  // namespace jit
