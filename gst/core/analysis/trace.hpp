// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What the tracer has seen of a run.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gst/core/statistics.hpp"
#include "gst/core/time.hpp"

namespace jit::trace {

// These bound the tracer's memory, and the size of a saved trace.
constexpr std::size_t kMostNodes = 512;
constexpr std::size_t kMostLinks = 2048;
constexpr std::size_t kMostPeriods = 240;
constexpr std::size_t kMostSpans = 10'000;
constexpr std::size_t kMostWarnings = 20;
constexpr std::size_t kLongestText = 1000;

/// A place in Trace::nodes.
using NodeId = std::size_t;

enum class Role : std::uint8_t {
  kSource,
  kFilter,  ///< Runs in the thread that feeds it.
  kThread,  ///< Sends its frames on from a thread of its own, as a queue or a mixer does.
  kSink,
};

/// What an element has done in some stretch of time. Durations are sums.
struct Tally {
  std::uint64_t in = 0, out = 0, dropped = 0;
  std::uint64_t runs = 0;  ///< The pieces of work in `work`.
  Duration work{};
  std::uint64_t timed = 0;  ///< The frames in `wait` and the ages: `out`, less repeats.
  Duration wait{};
  Duration age{}, least_age{}, worst_age{};

  Tally& operator+=(const Tally& other);
  bool operator==(const Tally&) const = default;
};

Tally sum_of(std::span<const Tally> periods);

/// An element.
struct Node {
  std::string name;
  std::string factory;
  Role role = Role::kFilter;
  bool live = false;  ///< It is a live source, or makes a stream live as clocksync does.
  /// For how long it has been in use, which its rate and its load refer to.
  Duration active{};
  /// For how long it has been at work on one frame as the trace ends, if that is suspiciously long.
  Duration stuck{};
  std::optional<Duration> age_p99{};  ///< Only sinks have it.
  /// One for each of the trace's periods. Empty ones at the end may be missing.
  std::vector<Tally> periods{};
  /// The element that it is part of, such as a decodebin. Its name is then "outer/inner".
  std::string within{};
  /// The pool in which the stage that it starts runs, if any, and the workers that this has.
  std::string pool{};
  std::size_t workers = 0;
  std::optional<Staleness::Summary> staleness{};  ///< Only sinks have it.
  /// For how long no frame has left it as the trace ends, if that is far longer than usual.
  Duration silent{};

  /// The element that the user has written, which is all that an edit can refer to.
  [[nodiscard]] const std::string& outer_name() const { return within.empty() ? name : within; }
  bool operator==(const Node&) const = default;
};

struct Link {
  NodeId from, to;
  std::string caps;

  bool operator==(const Link&) const = default;
};

/// One frame's stay in one element: it waits from `start` on, and is then worked on.
struct Span {
  NodeId node;
  std::uint64_t frame;  ///< Counts the buffers of all sources.
  Duration start;       ///< Since the trace began. A capture may be before that.
  Duration wait{}, work{};
  bool dropped = false;

  [[nodiscard]] Duration end() const { return start + wait + work; }
  bool operator==(const Span&) const = default;
};

/// What the process has had of the processors.
struct ProcessorUse {
  std::size_t count = 0;  ///< Those that it may use, or 0 if nothing is known.
  Duration span{};        ///< The time in which `computing` was measured.
  Duration computing{};   ///< By all its threads.
  Duration queuing{};     ///< For how long its streaming threads have waited for a processor.

  bool operator==(const ProcessorUse&) const = default;
};

struct Trace {
  std::string pipeline;  ///< Its description, if that is known.
  bool complete = true;  ///< False if the run was interrupted or has failed.
  Duration duration{};
  Duration period{};
  bool overflowed = false;  ///< There were more elements or links than a trace holds.
  std::vector<Node> nodes;
  std::vector<Link> links;
  std::vector<Span> spans;  ///< The latest ones.
  ProcessorUse processors{};
  std::vector<std::string> warnings{};  ///< The first that the pipeline has posted, each once.

  [[nodiscard]] std::vector<NodeId> before(NodeId node) const;
  [[nodiscard]] std::vector<NodeId> after(NodeId node) const;
  /// All nodes, each after those that feed it, with the nodes of a branch in a row.
  [[nodiscard]] std::vector<NodeId> flow_order() const;
  bool operator==(const Trace&) const = default;
};

const char* name_of(Role role);

}  // namespace jit::trace
