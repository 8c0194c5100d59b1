// SPDX-License-Identifier: LGPL-2.1-or-later

// The public events and meta, and what the elements make of foreign ones.

#include <random>

#include "gst/jit/jit.h"
#include "tests/check/harness.hpp"

namespace jit::test {
namespace {

EventPtr new_forecast() {
  EventPtr event(gst_jit_event_new_sync(1, 2, 3, 4, 5));
  gst_jit_event_set_sync_forecast(event.get(), -6, 7, TRUE);
  return event;
}

bool parses(GstEvent* event) {
  return gst_jit_event_parse_gate(event, nullptr, nullptr, nullptr) ||
         gst_jit_event_parse_instant(event, nullptr, nullptr, nullptr) ||
         gst_jit_event_parse_bottleneck(event, nullptr, nullptr, nullptr, nullptr, nullptr) ||
         gst_jit_event_parse_sync(event, nullptr, nullptr, nullptr, nullptr, nullptr);
}

TEST_CASE(events_round_trip) {
  guint64 origin = 0;
  guint64 sequence = 0;
  GstClockTime first = 0;
  GstClockTime second = 0;
  const gchar* name = nullptr;
  const EventPtr claim(gst_jit_event_new_bottleneck(1, 2, 3, 4, "détecteur"));
  CHECK(gst_jit_event_parse_bottleneck(claim.get(), &origin, &sequence, &first, &second, &name));
  CHECK(origin == 1 && sequence == 2 && first == 3 && second == 4);
  CHECK_EQ(std::string(name), "détecteur");

  guint frames = 0;
  GstClockTimeDiff wanted_in = 0;
  guint64 received = 0;
  gboolean aligned = FALSE;
  const EventPtr congestion(gst_jit_event_new_sync(9, 8, 7, 6, 5));
  CHECK(gst_jit_event_parse_sync(congestion.get(), &origin, &sequence, &first, &second, &frames));
  CHECK(origin == 9 && sequence == 8 && first == 7 && second == 6 && frames == 5);
  CHECK(!gst_jit_event_parse_sync_forecast(congestion.get(), &wanted_in, &received, &aligned));
  CHECK(gst_jit_event_parse_sync_forecast(new_forecast().get(), &wanted_in, &received, &aligned));
  CHECK(wanted_in == -6 && received == 7 && aligned);

  const EventPtr instant(gst_jit_event_new_instant(3, 4, 5));
  CHECK(gst_jit_event_parse_instant(instant.get(), &origin, &sequence, &first));
  CHECK(origin == 3 && sequence == 4 && first == 5);

  GstJitPolicy policy{};
  gboolean skips = FALSE;
  const EventPtr gate(gst_jit_event_new_gate(GST_JIT_POLICY_REACTIVE, TRUE, 2.5));
  gdouble weight = 0;
  CHECK(gst_jit_event_parse_gate(gate.get(), &policy, &skips, &weight));
  CHECK_EQ(weight, 2.5);
  CHECK(policy == GST_JIT_POLICY_REACTIVE && skips);
}

TEST_CASE(parsers_refuse_what_is_malformed_and_allow_new_fields) {
  const auto with = [](EventPtr event, const char* field, const std::string& value) {
    const StructurePtr parsed(gst_structure_from_string(("x,value=" + value).c_str(), nullptr));
    gst_structure_set_value(gst_event_writable_structure(event.get()), field,
                            gst_structure_get_value(parsed.get(), "value"));
    return parses(event.get());
  };
  const auto new_claim = [] { return EventPtr(gst_jit_event_new_bottleneck(1, 2, 3, 4, "x")); };
  CHECK(with(new_forecast(), "added-later", "1"));
  CHECK(!with(new_forecast(), "version", "(uint)2"));
  CHECK(!with(new_forecast(), "origin", "text"));
  CHECK(!with(new_forecast(), "delay", "(guint64)18446744073709551615"));
  CHECK(!with(new_forecast(), "wanted-in", "(gint64)-9223372036854775808"));
  CHECK(!with(new_claim(), "name", "(int)1"));
  CHECK(!with(new_claim(), "name", std::string(GST_JIT_MAX_NAME_LENGTH + 1, 'x')));
  CHECK(!with(EventPtr(gst_jit_event_new_gate(GST_JIT_POLICY_OFF, FALSE, 1)), "policy", "(uint)3"));
  CHECK(
      !with(EventPtr(gst_jit_event_new_gate(GST_JIT_POLICY_OFF, FALSE, 1)), "weight", "(double)0"));
  CHECK(!parses(EventPtr(gst_event_new_eos()).get()));
  CHECK(!parses(EventPtr(gst_event_new_custom(GST_EVENT_CUSTOM_UPSTREAM, nullptr)).get()));
}

TEST_CASE(meta_is_unique_and_survives_copies) {
  const BufferPtr buffer = Harness::frame(0);
  CHECK(gst_jit_buffer_get_frame_meta(buffer.get()) == nullptr);
  gst_jit_buffer_add_frame_meta(buffer.get(), 1, 1, 1);
  gst_jit_buffer_add_frame_meta(buffer.get(), 2, 3, 4)->waiting_time = 5;
  const BufferPtr part(gst_buffer_copy_region(buffer.get(), GST_BUFFER_COPY_ALL, 4, 4));
  CHECK_EQ(gst_buffer_get_n_meta(part.get(), GST_JIT_FRAME_META_API_TYPE), 1U);
  const GstJitFrameMeta* meta = gst_jit_buffer_get_frame_meta(part.get());
  CHECK(meta->origin == 2 && meta->sequence == 3 && meta->capture_time == 4 &&
        meta->waiting_time == 5);
}

TEST_CASE(malformed_events_do_not_disturb_a_stream) {
  for (const char* element : {"jitsrc", "jitfilter"}) {
    Harness harness(element);
    guint64 frames = 0;
    for (const char* text : {"jit-sync", "jit-sync,version=(uint)1,origin=x", "jit-gate,policy=7",
                             "jit-bottleneck,version=(uint)9"}) {
      for (const auto type : {GST_EVENT_CUSTOM_UPSTREAM, GST_EVENT_CUSTOM_BOTH_OOB,
                              GST_EVENT_CUSTOM_DOWNSTREAM_STICKY}) {
        GstEvent* event = gst_event_new_custom(type, gst_structure_from_string(text, nullptr));
        GST_EVENT_IS_UPSTREAM(event) ? gst_harness_push_upstream_event(harness.get(), event)
                                     : gst_harness_push_event(harness.get(), event);
        harness.push(Harness::frame(frames++));
        harness.advance(0.04);
      }
    }
    CHECK_EQ(gst_harness_buffers_received(harness.get()), frames);
  }
}

// A stage renews what it says with every frame. Nothing said once may stop a camera for long.
TEST_CASE(extreme_messages_from_a_stranger_wear_off) {
  for (const char* policy : {"predictive", "reactive"}) {
    Harness harness("jitsrc");
    gst_util_set_object_arg(G_OBJECT(harness.get()->element), "policy", policy);
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
    const auto extreme = [&](guint64 most) { return random() % 2 == 0 ? random() % 2 : most; };
    const auto duration = [&] { return extreme(GST_JIT_MAX_DURATION); };
    guint64 frames = 0;
    for (guint64 origin = 0; origin < 200; ++origin) {
      GstEvent* sync =
          gst_jit_event_new_sync(origin % 5, origin, duration(), duration(), extreme(G_MAXUINT));
      if (origin % 2 == 0) {
        gst_jit_event_set_sync_forecast(
            sync, static_cast<gint64>(duration()) * (origin % 4 == 0 ? 1 : -1),
            extreme(G_MAXUINT64), origin % 8 == 0);
      }
      gst_harness_push_upstream_event(harness.get(), sync);
      gst_harness_push_upstream_event(harness.get(),
                                      gst_jit_event_new_instant(origin, 1, duration()));
      gst_harness_push_upstream_event(
          harness.get(), gst_jit_event_new_bottleneck(origin, 1, duration(), duration(), "x"));
      CHECK_EQ(harness.push(Harness::frame(frames++)), GST_FLOW_OK);
    }
    for (int i = 0; i < 200; ++i) {
      harness.push(Harness::frame(frames++));
      harness.advance(1);
    }
    const guint before = gst_harness_buffers_received(harness.get());
    for (int i = 0; i < 10; ++i) {
      harness.push(Harness::frame(frames++));
      harness.advance(1);
    }
    CHECK_EQ(gst_harness_buffers_received(harness.get()), before + 10);
  }
}

}  // namespace
}  // namespace jit::test
