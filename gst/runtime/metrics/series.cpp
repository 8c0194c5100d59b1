// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/metrics/series.hpp"

#include <prometheus/text_serializer.h>

#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "gst/base/text.hpp"

namespace jit {
namespace {

// A name's end gives its kind: `_total` is a counter, and `_seconds` a field in nanoseconds.
struct MetricRow {
  std::string_view field;
  std::string_view name;
  const char* help;
};

constexpr std::string_view kSkippedFor = "skipped-";
constexpr const char* kSkippedHelp = "Frames that were skipped, by reason.";

// clang-format off
constexpr auto kMetricRows = std::to_array<MetricRow>({
  {"received", "received_frames_total", "Frames that a broker has received."},
  {"conversions", "conversions_total", "Conversions that a broker has done."},
  {"decoded", "decoded_frames_total", "Frames that a broker has decoded."},
  {"admitted", "admitted_frames_total", "Frames that a gate has admitted."},
  {"skipped", "skipped_frames_total", kSkippedHelp},
  {"skipped-busy", "skipped_frames_total", kSkippedHelp},
  {"skipped-rate", "skipped_frames_total", kSkippedHelp},
  {"skipped-overflow", "skipped_frames_total", kSkippedHelp},
  {"skipped-undecodable", "skipped_frames_total", kSkippedHelp},
  {"dropped", "dropped_frames_total", "Buffers that a leaky or flushed queue has lost."},
  {"processed", "processed_frames_total", "Frames that the stage has finished."},
  {"in-stage", "in_stage_frames", "Frames that are in the stage now."},
  {"rate", "frame_rate_hertz", "Frames a second through the stage."},
  {"throughput", "throughput_hertz", "Admitted frames a second that the stage has finished with."},
  {"since-last-frame", "since_last_frame_seconds", "Time since the last frame, or since the start."},
  {"stuck", "stuck", "1 while an element hangs or the source is silent."},
  {"staleness", "staleness_seconds", "Mean age of the newest result, over time."},
  {"staleness-p99", "staleness_p99_seconds", "What that age exceeds for 1% of the time."},
  {"age-mean", "age_mean_seconds", "Mean time since capture at the end of the stage."},
  {"age-p99", "age_p99_seconds", "99th percentile of the time since capture."},
  {"waiting-time", "waiting_seconds", "Mean time that a frame waits for the stage."},
  {"working-time", "working_seconds", "Mean time of the stage's work on a frame."},
  {"queuing-latency", "queuing_latency_seconds", "Mean time from capture to the first stage."},
  {"processing-latency", "processing_latency_seconds", "Mean time from there to the result."},
  {"overall-latency", "overall_latency_seconds", "Mean time from capture to the result."},
  {"bottleneck-time", "bottleneck_seconds", "The slowest stage's time for a frame."},
  {"restarts", "source_restarts_total", "Times that an owned source has been built anew."},
  {"lost", "source_lost", "1 while an owned source is lost."},
  {"connected", "link_connected", "1 while a brokersrc has its publisher."},
  {"round-trip", "link_round_trip_seconds", "Time to the publisher and back."},
  {"servers", "service_servers", "Servers that a jitcall can reach."},
  {"clients", "service_clients", "Processes that call a jitserve."},
  {"served", "served_frames_total", "Frames that a jitserve has answered."},
  {"failed", "failed_frames_total", "Frames on which a jitserve has failed."},
  {"batches", "batches_total", "Batches that a jitserve has taken."},
  {"cost", "service_cost_seconds", "A jitserve's time for a batch of one frame."},
  {"complete-sets", "complete_sets_total", "Sets with a frame of each input."},
  {"partial-sets", "partial_sets_total", "Sets that lack an input."},
  {"discarded", "discarded_frames_total", "Frames that a join has discarded."},
  {"waiting", "waiting_frames", "Frames at a join's inputs now."},
  {"skew-mean", "skew_mean_seconds", "Mean spread of the capture times in a set."},
  {"skew-p99", "skew_p99_seconds", "99th percentile of that spread."},
  {"results", "results_total", "Results that a jitattach has received."},
  {"result-rate", "result_rate_hertz", "Results a second of its stalest detector."},
  {"delay", "delay_seconds", "How long a jitattach holds frames for their results."},
});
// clang-format on

std::optional<double> number_in(const GValue* value) {
  if (G_VALUE_HOLDS_UINT64(value)) return static_cast<double>(g_value_get_uint64(value));
  if (G_VALUE_HOLDS_DOUBLE(value)) return g_value_get_double(value);
  if (G_VALUE_HOLDS_BOOLEAN(value)) return g_value_get_boolean(value) ? 1 : 0;
  return std::nullopt;
}

}  // namespace

void MetricsPage::add(const SeriesName& name, const GstStructure* stats) {
  const Labels labels{{"pipeline", name.pipeline}, {"element", name.element}, {"type", name.type}};
  add_fields(labels, stats);
  // A broker has each pad's statistics under the pad's name.
  for (gint index = 0; index < gst_structure_n_fields(stats); ++index) {
    const gchar* field = gst_structure_nth_field_name(stats, index);
    const GValue* value = gst_structure_get_value(stats, field);
    if (!GST_VALUE_HOLDS_STRUCTURE(value)) continue;
    Labels of_pad = labels;
    of_pad.push_back({"pad", valid_utf8(field)});
    add_fields(of_pad, gst_value_get_structure(value));
  }
}

void MetricsPage::add_fields(const Labels& labels, const GstStructure* stats) {
  for (const auto& [field, name, help] : kMetricRows) {
    const GValue* value = gst_structure_get_value(stats, std::string(field).c_str());
    const std::optional<double> number = value != nullptr ? number_in(value) : std::nullopt;
    // A gate's `skipped` is the sum of its reasons.
    if (!number || (field == "skipped" && gst_structure_has_field(stats, "skipped-busy"))) continue;

    prometheus::ClientMetric series;
    series.label = labels;
    if (field == "skipped") series.label.push_back({"reason", "unmatched"});
    if (field.starts_with(kSkippedFor))
      series.label.push_back({"reason", std::string(field.substr(kSkippedFor.size()))});
    if (field == "bottleneck-time") {
      const gchar* stage = gst_structure_get_string(stats, "bottleneck");
      series.label.push_back({"bottleneck", valid_utf8(stage != nullptr ? stage : "")});
    }
    series.counter.value = series.gauge.value =
        name.ends_with("_seconds") ? *number / GST_SECOND : *number;

    const std::string full_name = "gst_jit_" + std::string(name);
    prometheus::MetricFamily& family = families_[full_name];
    family.name = full_name;
    family.help = help;
    family.type =
        name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
    family.metric.push_back(std::move(series));
  }
}

std::string MetricsPage::text() const {
  std::vector<prometheus::MetricFamily> families;
  families.reserve(families_.size());
  for (const auto& [name, family] : families_) families.push_back(family);
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace jit
