// SPDX-License-Identifier: LGPL-2.1-or-later

// All that users rely on in `queue`.

#include <atomic>
#include <thread>

#include "gst/jit/jit.h"
#include "tests/check/harness.hpp"

namespace jit::test {
namespace {

// How many buffers go in before the sender has to wait, not counting the one that is running.
int capacity(Harness& harness, gsize size, GstClockTime spacing) {
  std::atomic<int> pushed = 0;
  harness.block();
  std::thread sender([&] {
    for (guint64 i = 0; i < 300; ++i, ++pushed) {
      BufferPtr buffer = Harness::frame(i, size);
      buffer->pts = i * spacing;
      buffer->duration = spacing;
      gst_pad_push(harness.get()->srcpad, buffer.release());
    }
  });
  settle();
  const int taken = pushed - 1;
  harness.unblock();
  sender.join();
  CHECK_EQ(gst_harness_buffers_received(harness.get()), 300U);
  return taken;
}

TEST_CASE(has_the_limits_of_queue_when_ungated) {
  for (const auto& [size, spacing, limit] :
       {std::tuple(16, GstClockTime{0}, 200), {1 << 20, 0, 10}, {16, 100 * GST_MSECOND, 10}}) {
    Harness harness("jitfilter");
    CHECK_EQ(capacity(harness, size, spacing), limit);
  }
}

TEST_CASE(has_the_types_and_defaults_of_queues_properties) {
  const auto ours = adopt(gst_element_factory_make("jitfilter", nullptr));
  const auto stock = adopt(gst_element_factory_make("queue", nullptr));
  const auto describe = [](GstElement* element, const char* name) {
    const GParamSpec* spec = g_object_class_find_property(G_OBJECT_GET_CLASS(element), name);
    CHECK(spec != nullptr);
    GValue value = G_VALUE_INIT;
    g_object_get_property(G_OBJECT(element), name, &value);
    return std::string(g_type_name(G_TYPE_FUNDAMENTAL(spec->value_type))) + " " +
           StringPtr(gst_value_serialize(&value)).get();
  };
  for (const char* name :
       {"max-size-buffers", "max-size-bytes", "max-size-time", "leaky", "silent", "flush-on-eos",
        "current-level-buffers", "current-level-bytes", "current-level-time"}) {
    CHECK_EQ(describe(ours.get(), name), describe(stock.get(), name));
  }
}

TEST_CASE(each_limit_can_be_set_or_turned_off) {
  for (const auto& [name, value, limit] : {std::tuple("max-size-buffers", "3", 3),
                                           {"max-size-bytes", "64", 4},
                                           {"max-size-time", "200000000", 5},
                                           {"max-size-buffers", "0", 299}}) {
    Harness harness("jitfilter");
    g_object_set(harness.get()->element, "max-size-time", guint64{0}, nullptr);
    gst_util_set_object_arg(G_OBJECT(harness.get()->element), name, value);
    CHECK_EQ(capacity(harness, 16, kFrameTime), limit);
  }
}

TEST_CASE(a_sender_that_waits_goes_on_when_a_setting_makes_room) {
  for (const auto& [name, value] : {std::pair("max-size-buffers", "9"), {"leaky", "upstream"}}) {
    Harness harness("jitfilter");
    GstElement* filter = harness.get()->element;
    g_object_set(filter, "max-size-buffers", 2U, nullptr);
    harness.block();
    std::thread sender([&] {
      for (guint64 i = 0; i < 5; ++i)
        gst_pad_push(harness.get()->srcpad, Harness::frame(i).release());
    });
    settle();
    CHECK_EQ(property_or(filter, "current-level-buffers", G_TYPE_UINT, 0U), 2U);
    CHECK_EQ(property_or(filter, "current-level-bytes", G_TYPE_UINT, 0U), 32U);
    CHECK_EQ(property_or(filter, "current-level-time", G_TYPE_UINT64, guint64{0}), 2 * kFrameTime);
    gst_util_set_object_arg(G_OBJECT(filter), name, value);
    harness.complete([&] { sender.join(); });
  }
}

TEST_CASE(drops_and_flags_the_buffers_that_queue_does) {
  const auto outcome = [](const char* element, const char* name, const char* value) {
    Harness harness(element);
    g_object_set(harness.get()->element, "max-size-buffers", g_str_equal(name, "leaky") ? 2U : 9U,
                 nullptr);
    gst_util_set_object_arg(G_OBJECT(harness.get()->element), name, value);
    harness.block();
    for (guint64 i = 0; i < 6; ++i) CHECK_EQ(harness.push(Harness::frame(i)), GST_FLOW_OK);
    if (!g_str_equal(name, "leaky")) harness.push(gst_event_new_eos());
    harness.unblock();
    harness.push(Harness::frame(6));
    std::string frames;
    while (const BufferPtr frame{gst_harness_try_pull(harness.get())})
      frames += (GST_BUFFER_IS_DISCONT(frame.get()) ? "!" : "") + std::to_string(frame->offset);
    if (g_str_equal(element, "jitfilter"))
      CHECK_EQ(number(harness.stats(), "dropped"), g_str_equal(name, "leaky") ? 3U : 5U);
    return frames;
  };
  for (const auto& [name, value, expected] : {std::tuple("leaky", "upstream", "012!6"),
                                              {"leaky", "downstream", "0!456"},
                                              {"flush-on-eos", "true", "0"}}) {
    CHECK_EQ(outcome("jitfilter", name, value), expected);
    CHECK_EQ(outcome("queue", name, value), expected);
  }
}

TEST_CASE(a_leak_keeps_the_caps_and_bounds_the_other_events) {
  Harness harness("jitfilter");
  g_object_set(harness.get()->element, "max-size-buffers", 1U, "leaky", 2, nullptr);
  harness.block();
  harness.push(Harness::frame(0));
  harness.push(new_caps("video/x-raw,width=2"));
  for (guint64 i = 1; i <= 3000; ++i) {
    gst_harness_push_event(harness.get(), gst_event_new_gap(i * kFrameTime, 1));
    gst_pad_push(harness.get()->srcpad, Harness::frame(i).release());
  }
  harness.record();
  harness.unblock();
  CHECK(harness.recorded().starts_with("0 caps gap"));
  CHECK(harness.recorded().ends_with("gap 3000"));
  CHECK_LE(gst_harness_events_received(harness.get()), 1030U);
}

TEST_CASE(has_one_slot_under_off_and_reactive) {
  for (const GstJitPolicy policy : {GST_JIT_POLICY_OFF, GST_JIT_POLICY_REACTIVE}) {
    Harness harness("jitfilter");
    harness.push(gst_jit_event_new_gate(policy, FALSE, 1));
    CHECK_EQ(capacity(harness, 16, 0), 1);
  }
}

TEST_CASE(keeps_buffers_lists_events_and_queries_in_order) {
  Harness harness("jitfilter");
  harness.record();
  harness.block();
  harness.push(Harness::frame(0));
  harness.push(gst_event_new_gap(kFrameTime, kFrameTime));
  GstBufferList* list = gst_buffer_list_new();
  gst_buffer_list_add(list, Harness::frame(2).release());
  CHECK_EQ(gst_pad_push_list(harness.get()->srcpad, list), GST_FLOW_OK);
  harness.push(new_caps("video/x-raw,width=2"));
  std::thread sender([&] {
    gst_pad_peer_query(harness.get()->srcpad, QueryPtr(gst_query_new_drain()).get());
    gst_pad_push(harness.get()->srcpad, Harness::frame(3).release());
    gst_pad_push_event(harness.get()->srcpad, gst_event_new_eos());
  });
  settle();
  CHECK_EQ(harness.recorded(), "");
  harness.unblock();
  sender.join();
  CHECK_EQ(harness.recorded(), "0 gap list 2 caps drain 3 eos");
}

TEST_CASE(out_of_band_events_overtake_and_upstream_ones_pass) {
  Harness harness("jitfilter");
  harness.block();
  harness.push(Harness::frame(0));
  const guint down = gst_harness_events_received(harness.get());
  const guint up = gst_harness_upstream_events_received(harness.get());
  harness.push(gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_OOB, gst_structure_new_empty("x")));
  gst_harness_push_upstream_event(harness.get(),
                                  gst_event_new_qos(GST_QOS_TYPE_UNDERFLOW, 2, 1, 1));
  CHECK_EQ(gst_harness_events_received(harness.get()), down + 1);
  CHECK_EQ(gst_harness_upstream_events_received(harness.get()), up + 1);
}

TEST_CASE(flush_frees_a_waiting_query_and_keeps_the_caps) {
  Harness harness("jitfilter");
  harness.record();
  harness.block();
  harness.push(Harness::frame(0));
  harness.push(new_caps("video/x-raw,width=2"));
  harness.push(Harness::frame(1));
  std::thread sender([&] {
    CHECK(!gst_pad_peer_query(harness.get()->srcpad, QueryPtr(gst_query_new_drain()).get()));
  });
  settle();
  CHECK(harness.push(gst_event_new_flush_start()));
  sender.join();
  CHECK_EQ(harness.push(Harness::frame(2)), GST_FLOW_FLUSHING);
  harness.unblock();
  CHECK(harness.push(gst_event_new_flush_stop(TRUE)));
  harness.push(new_segment());
  CHECK_EQ(harness.push(Harness::frame(3)), GST_FLOW_OK);
  CHECK_EQ(harness.recorded(), "caps segment 3");
}

TEST_CASE(flows_again_after_eos_and_a_flush) {
  Harness harness("jitfilter");
  harness.record();
  harness.push(gst_event_new_eos());
  CHECK_EQ(harness.push(Harness::frame(0)), GST_FLOW_EOS);
  harness.push(gst_event_new_flush_start());
  harness.push(gst_event_new_flush_stop(TRUE));
  harness.push(new_segment());
  harness.push(Harness::frame(1));
  CHECK_EQ(harness.recorded(), "eos segment 1");
}

Probe answering(const Harness& harness, GstFlowReturn flow) {
  return {harness.get()->sinkpad, GST_PAD_PROBE_TYPE_BUFFER,
          [flow](GstPad*, GstPadProbeInfo* info) {
            const BufferPtr taken(GST_PAD_PROBE_INFO_BUFFER(info));
            GST_PAD_PROBE_INFO_FLOW_RETURN(info) = flow;
            return GST_PAD_PROBE_HANDLED;
          }};
}

TEST_CASE(downstream_eos_reaches_upstream_until_the_next_segment) {
  Harness harness("jitfilter");
  {
    const Probe ended = answering(harness, GST_FLOW_EOS);
    CHECK_EQ(harness.push(Harness::frame(0)), GST_FLOW_OK);
    CHECK_EQ(harness.push(Harness::frame(1)), GST_FLOW_EOS);
  }
  harness.record();
  harness.push(new_segment());
  CHECK_EQ(harness.push(Harness::frame(2)), GST_FLOW_OK);
  CHECK_EQ(harness.recorded(), "segment 2");
}

TEST_CASE(not_linked_lasts_until_a_reconfigure) {
  Harness harness("jitfilter");
  {
    const Probe unlinked = answering(harness, GST_FLOW_NOT_LINKED);
    harness.push(Harness::frame(0));
    CHECK_EQ(harness.push(Harness::frame(1)), GST_FLOW_NOT_LINKED);
  }
  gst_harness_push_upstream_event(harness.get(), gst_event_new_reconfigure());
  harness.record();
  CHECK_EQ(harness.push(Harness::frame(2)), GST_FLOW_OK);
  CHECK_EQ(harness.recorded(), "2");
}

TEST_CASE(failure_that_upstream_cannot_learn_of_is_posted) {
  for (const bool eos_first : {false, true}) {
    Harness harness("jitfilter");
    const ObjectPtr<GstBus> bus(gst_bus_new());
    gst_element_set_bus(harness.get()->element, bus.get());
    const Probe refusing = answering(harness, GST_FLOW_NOT_NEGOTIATED);
    if (eos_first) harness.block();
    harness.push(Harness::frame(0));
    harness.push(gst_event_new_eos());
    harness.unblock();
    CHECK(MessagePtr(gst_bus_pop_filtered(bus.get(), GST_MESSAGE_ERROR)));
    gst_bus_set_flushing(bus.get(), TRUE);
  }
}

TEST_CASE(allocation_answer_covers_the_buffers_held) {
  for (const auto& [most, expected] : {std::pair(0U, 5U), {4U, 4U}}) {
    const Harness harness("jitfilter");
    const Probe pool(harness.get()->sinkpad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
                     [most = most](GstPad*, GstPadProbeInfo* info) {
                       gst_query_add_allocation_pool(GST_PAD_PROBE_INFO_QUERY(info), nullptr, 16, 3,
                                                     most);
                       return GST_PAD_PROBE_HANDLED;
                     });
    const QueryPtr query(gst_query_new_allocation(nullptr, FALSE));
    CHECK(gst_pad_peer_query(harness.get()->srcpad, query.get()));
    guint least = 0;
    gst_query_parse_nth_allocation_pool(query.get(), 0, nullptr, nullptr, &least, nullptr);
    CHECK_EQ(least, expected);
  }
}

TEST_CASE(latency_answer_is_live_unlimited_and_includes_the_work) {
  Harness harness("jitfilter");
  gst_harness_set_upstream_latency(harness.get(), 10 * GST_MSECOND);
  CHECK_EQ(gst_harness_query_latency(harness.get()), 10 * GST_MSECOND);
  for (guint64 i = 0; i < 4; ++i) {
    harness.block();
    harness.push(Harness::frame(i));
    harness.advance(0.1);
    harness.unblock();
  }
  const QueryPtr query(gst_query_new_latency());
  CHECK(gst_pad_peer_query(harness.get()->sinkpad, query.get()));
  gboolean live = FALSE;
  GstClockTime least = 0;
  GstClockTime most = 0;
  gst_query_parse_latency(query.get(), &live, &least, &most);
  CHECK(live);
  CHECK_GE(least, 110 * GST_MSECOND);
  CHECK_LE(least, 120 * GST_MSECOND);
  CHECK_EQ(most, GST_CLOCK_TIME_NONE);
}

TEST_CASE(never_copies_pixels_or_edits_a_shared_buffer) {
  for (const char* element : {"jitfilter", "jitsrc"}) {
    for (const bool shareable : {true, false}) {
      const Harness harness(element);
      const BufferPtr shared = Harness::frame(0);
      GstMemory* pixels = gst_buffer_peek_memory(shared.get(), 0);
      if (!shareable) GST_MINI_OBJECT_FLAG_SET(pixels, GST_MEMORY_FLAG_NO_SHARE);
      const GstJitFrameMeta* meta = gst_jit_buffer_add_frame_meta(shared.get(), 1, 1, 0);
      harness.push(BufferPtr(gst_buffer_ref(shared.get())));
      const BufferPtr out(gst_harness_pull(harness.get()));
      CHECK(gst_buffer_peek_memory(out.get(), 0) == pixels);
      CHECK_EQ(meta->update_time, 0U);
    }
  }
}

}  // namespace
}  // namespace jit::test
