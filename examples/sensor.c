// SPDX-License-Identifier: LGPL-2.1-or-later
/* Shares a thermometer among three consumers, with the map in typemaps/sensor.toml and transforms
 * of its own. */

#include <gst/jit/jit.h>

static float read_float(GstBuffer* buffer) {
  float value = 0;
  gst_buffer_extract(buffer, 0, &value, sizeof value);
  return value;
}

static GstBuffer* new_float(float value) { return gst_buffer_new_memdup(&value, sizeof value); }

static GstBuffer* to_fahrenheit(GstBuffer* input, G_GNUC_UNUSED GstCaps* from,
                                G_GNUC_UNUSED GstCaps* to, G_GNUC_UNUSED gpointer data) {
  return new_float(read_float(input) * 9 / 5 + 32);
}

/* A transform need not have a result for every input. */
static GstBuffer* to_frost_alarm(GstBuffer* input, G_GNUC_UNUSED GstCaps* from,
                                 G_GNUC_UNUSED GstCaps* to, G_GNUC_UNUSED gpointer data) {
  return read_float(input) < 0 ? gst_buffer_ref(input) : NULL;
}

static void print_reading(GstElement* sink, GstBuffer* buffer) {
  g_print("%s %g\n", GST_ELEMENT_NAME(sink), read_float(buffer));
}

int main(int argc, char** argv) {
  gst_init(&argc, &argv);
  gst_jit_register_transform("to-fahrenheit", to_fahrenheit, NULL, NULL);
  gst_jit_register_transform("to-frost-alarm", to_frost_alarm, NULL, NULL);

  g_autoptr(GError) error = NULL;
  g_autoptr(GstElement) pipeline = gst_parse_launch(
      "appsrc name=thermometer caps=sensor/x-temperature,unit=celsius,framerate=2/1 ! typebroker "
      "name=b "
      "b. ! sensor/x-temperature,framerate=1/1 ! fakesink name=log "
      "b. ! sensor/x-temperature,unit=fahrenheit ! fakesink name=display "
      "b. ! sensor/x-frost-alarm ! fakesink name=alarm async=false",
      &error);
  if (error != NULL) {
    g_printerr("%s\n", error->message);
    return 1;
  }
  const char* sinks[] = {"log", "display", "alarm"};
  for (gsize i = 0; i < G_N_ELEMENTS(sinks); ++i) {
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), sinks[i]);
    g_object_set(sink, "signal-handoffs", TRUE, NULL);
    g_signal_connect(sink, "handoff", G_CALLBACK(print_reading), NULL);
  }

  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstElement) thermometer = gst_bin_get_by_name(GST_BIN(pipeline), "thermometer");
  GstFlowReturn flow = GST_FLOW_OK;
  for (int celsius = 10; celsius >= -5; celsius -= 5) {
    g_autoptr(GstBuffer) reading = new_float((float)celsius);
    g_signal_emit_by_name(thermometer, "push-buffer", reading, &flow);
  }
  g_signal_emit_by_name(thermometer, "end-of-stream", &flow);

  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  g_autoptr(GstMessage) end =
      gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_EOS) return 0;
  gst_message_parse_error(end, &error, NULL);
  g_printerr("%s\n", error->message);
  return 1;
}
