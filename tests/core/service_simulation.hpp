// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Cameras and files that call a service, and its servers, in virtual time. The gates, the stages'
// units, the Dispatchers and the Rotas are the shipped ones.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace jit::test::farm {

constexpr double kNever = std::numeric_limits<double>::infinity();

/// In seconds.
struct Span {
  double from = kNever;
  double until = kNever;

  [[nodiscard]] bool has(double second) const { return second >= from && second < until; }
};

/// The milliseconds for a batch that starts at some second.
using BatchCost = std::function<double(std::size_t size, double second)>;
BatchCost costing(double base_ms, double each_ms = 0);

struct ServerModel {
  BatchCost cost;
  std::size_t max = 1;
  std::size_t lanes = 1;
  double jitter = 0;  ///< The cost's standard deviation over its mean.
  Span life = {0};    ///< It dies at the end, without a goodbye.
  Span frozen = {};   ///< The whole process.
  Span hung = {};     ///< Only the model.
};

struct CallerModel {
  double fps = 30;  ///< Zero for a file.
  double weight = 1;
  std::size_t process = 0;
  double before_ms = 0;  ///< A stage between the gate and the caller.
  double behind_ms = 0;
  Span silent = {};
  /// Frames with these numbers, from the first that reaches the caller, make a server fail.
  Span poison = {};
};

struct Model {
  std::vector<CallerModel> callers;
  std::vector<ServerModel> servers;
  double seconds = 30;
  double settled = 5;     ///< The figures count from this second.
  double link_ms = 0.2;   ///< Each way, for every message.
  double frame_ms = 0.5;  ///< A frame takes so much longer, for its conversion and its size.
  bool poison_hangs = false;
  std::uint64_t seed = 1;
};

/// Like cameras, which are dealt out to the processes, and like servers.
Model farm_of(std::size_t cameras, std::size_t servers, const ServerModel& server,
              std::size_t processes = 1);

struct Outcome {
  struct Result {
    double second;
    double age_ms;
  };
  struct Caller {
    std::vector<Result> results;
    std::size_t arrived = 0;
    std::size_t answered = 0;
    std::size_t dropped = 0;
    std::size_t stranded = 0;  ///< Frames that were with a server while it was out of order.
    std::vector<std::uint64_t> refused;
    std::size_t pauses = 0;
    std::size_t most_held = 0;
  };
  struct Server {
    std::size_t frames = 0;  ///< Once settled, as are the batches.
    std::size_t batches = 0;
    bool poisoned = false;
  };
  struct Figures {
    double fps = 0;
    double mean_ms = 0;
    double worst_ms = 0;
    double staleness_ms = 0;  ///< The mean age of a caller's newest result.
    double evenness = 0;      ///< The lowest rate of a caller over the mean.
  };

  /// Of one caller or of all. By default, from `settled` to the end.
  [[nodiscard]] Figures of(std::optional<std::size_t> caller = {},
                           std::optional<Span> span = {}) const;

  Span measured;
  std::vector<Caller> callers;
  std::vector<Server> servers;
  double messages_per_frame = 0;  ///< Bookings, cancellations and timetables, once settled.
  /// Broken invariants: a frame that ends twice or never, state that is left, endless messages.
  std::vector<std::string> faults;
};

/// A process is connected to at most as many servers as it has callers, or 32 if that is more.
Outcome simulate(const Model& model);

/// The rival: one server takes each camera's newest frame, once it has `max` of them or the first
/// has waited for the time-out.
Outcome simulate_fixed_batch(const Model& model, double timeout_ms);

}  // namespace jit::test::farm
