// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Cameras, gates and a graph of stages in virtual time, run by the shipped control law.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "gst/core/control/admission.hpp"
#include "gst/core/control/join.hpp"

namespace jit::test {

using Random = std::mt19937_64;
/// The milliseconds that a stage needs for an item that it starts at some second.
using Cost = std::function<double(double second, Random&)>;

Cost steady(double ms, double cv = 0);
Cost stepping(double ms_before, double second, double ms_after);
/// Pareto with shape 2.5: now and then an item takes ten times the mean.
Cost heavy_tailed(double mean_ms);

struct StageModel {
  Cost cost;
  /// Earlier stages. With none it is a camera's gate, and with several a join.
  std::vector<std::size_t> inputs = {};
  double phase_ms = 0;  ///< A camera's.
  double speed = 1;     ///< A camera's rate over the model's.
  /// How many items leave for the stage's nth input. One if empty.
  std::function<int(std::uint64_t input, double second)> outputs = {};
  bool computes = false;    ///< It needs one of the model's processors. Otherwise it sleeps.
  std::size_t threads = 1;  ///< That compute. The cost is its time with a processor for each.
};

/// What stands before each stage of a chain.
enum class Recipe : std::uint8_t {
  kJit,
  kLeakyEach,  ///< A leaky queue of one frame.
  kLeakyOnce,  ///< The same before the first, whose thread runs them all.
};

/// For the first `seconds` of every `interval` a camera sends nothing, and then all that it owes.
struct Stalls {
  double seconds = 0;
  double interval = 1;
};

/// What happens to each control message between two stages.
struct Channel {
  double lost = 0;
  double repeated = 0;
  double latest_ms = 0;
  double silent_from = 0;  ///< All are lost between these two seconds.
  double silent_until = 0;
};

struct Model {
  std::vector<StageModel> stages;
  Align align = Align::kArrival;
  Settings settings = {};
  double fps = 30;
  double seconds = 60;
  Channel channel = {};
  std::uint64_t seed = 1;
  /// Whether the results of some second are kept. All are if it is empty.
  std::function<bool(double second)> records = {};
  Recipe recipe = Recipe::kJit;
  Stalls stalls = {};
  /// The cameras' rate at some second, over `fps`. One if it is empty.
  std::function<double(double second)> light = {};
  /// Stages that compute share these alike.
  std::size_t processors = 1;
  /// With all processors busy, each is slower by this share, as on a shared core.
  double interference = 0;
};

/// A gate with nothing to do in its own stage, then stages of these costs.
Model chain_of(const std::vector<double>& costs_ms, double cv = 0);

/// The second by which a small graph has learned its costs.
constexpr double kSettled = 10;

struct Outcome {
  struct Result {
    double second;
    double age_ms;   ///< Of its oldest part.
    double skew_ms;  ///< Between the captures of its parts.
    std::size_t sink;
  };
  struct Figures {
    double mean_ms;
    double worst_ms;
    double fps;
    double staleness_ms;
  };

  [[nodiscard]] Figures between(double from, double until,
                                std::optional<std::size_t> sink = {}) const;

  std::vector<Result> results;
  std::uint64_t captured = 0;
  std::uint64_t admitted = 0;
  std::uint64_t discarded = 0;  ///< At joins, once settled.
  std::uint64_t partial_sets = 0;
  std::uint64_t messages = 0;
  std::size_t most_in_flight = 0;
  /// As the first gate saw it when its camera stopped. Stages are named by their index.
  Bottleneck bottleneck;
};

Outcome simulate(const Model& chain);

}  // namespace jit::test
