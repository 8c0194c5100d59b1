// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/source/gate_properties.hpp"

#include <array>

#include "gst/base/properties.hpp"

namespace jit {
namespace {

constexpr double kHighestRate = 1e6;

constexpr std::array kPolicies{
    row(Policy::kPredictive, "predictive", "Admit a frame when it would not have to wait"),
    row(Policy::kReactive, "reactive", "Admit at the bottleneck's rate, and pause on congestion"),
    row(Policy::kOff, "off", "Admit every frame, and block the source"), GEnumValue{}};

constexpr std::array kTunes{
    row(Tune::kBalanced, "balanced", "The highest rate at which results are nearly the freshest"),
    row(Tune::kLatency, "latency", "No waiting, at a lower rate"),
    row(Tune::kThroughput, "throughput", "Keep a jittery bottleneck busy, with more waiting"),
    GEnumValue{}};

constexpr std::array kSkips{
    row(SkipSetting::kAuto, "auto", "Choose by the caps"),
    row(SkipSetting::kAny, "any", "Any frame may be skipped"),
    row(SkipSetting::kKeyframe, "keyframe", "Skip only up to the next keyframe"),
    row(SkipSetting::kNever, "never", "Buffer instead, and warn of overflow"), GEnumValue{}};

constexpr std::array kLives{
    row(LiveSetting::kAuto, "auto", "Ask the source"),
    row(LiveSetting::kTrue, "true", "Never block the source, and skip frames instead"),
    row(LiveSetting::kFalse, "false", "Hold the source back, and lose nothing"), GEnumValue{}};

}  // namespace

std::vector<Property<Configurable>> source_gate_properties() {
  std::vector<Property<Configurable>> table = gate_properties();
  table.push_back(choice<Configurable>("live", "Live",
                                       "Whether the source runs on by itself, as a camera does",
                                       enum_type("GstJitLive", kLives), &GateSettings::live));
  table.push_back(
      {g_param_spec_boolean("slow-camera", "Slow the camera",
                            "Run the camera at the lowest of its frame rates that serves the "
                            "bottleneck well. The caps downstream keep the full rate",
                            FALSE, kMutablePlaying),
       [](Configurable& gate, GValue* value) {
         g_value_set_boolean(value, gate.settings().slow_camera);
       },
       [](Configurable& gate, const GValue* value) {
         change(gate, &GateSettings::slow_camera, g_value_get_boolean(value) != FALSE);
       }});
  return table;
}

std::vector<Property<Configurable>> gate_properties() {
  return {
      choice<Configurable>("policy", "Policy", "How frames are admitted",
                           enum_type("GstJitPolicy", kPolicies), &Settings::policy),
      choice<Configurable>("tune", "Tune", "How the predictive policy trades latency against rate",
                           enum_type("GstJitTune", kTunes), &Settings::tune),
      choice<Configurable>("skip", "Skip", "Which frames of a live source may be skipped",
                           enum_type("GstJitSkip", kSkips), &GateSettings::skip),

      {g_param_spec_double("max-rate", "Maximum rate",
                           "Admit at most this many frames a second (0 = no limit)", 0,
                           kHighestRate, 0, kMutablePlaying),
       [](Configurable& gate, GValue* value) {
         g_value_set_double(value, gate.settings().max_rate);
       },
       [](Configurable& gate, const GValue* value) {
         change(gate, &Settings::max_rate, g_value_get_double(value));
       }},
      {g_param_spec_double("weight", "Weight",
                           "This stream's share of a busy pool's time, against the others' weights",
                           kLeastWeight, kMostWeight, 1, kMutablePlaying),
       [](Configurable& gate, GValue* value) { g_value_set_double(value, gate.settings().weight); },
       [](Configurable& gate, const GValue* value) {
         change(gate, &Settings::weight, g_value_get_double(value));
       }},
  };
}

}  // namespace jit
