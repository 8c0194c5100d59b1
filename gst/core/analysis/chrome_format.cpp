// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/core/analysis/chrome_format.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "gst/core/analysis/figures.hpp"

namespace jit::trace {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;
constexpr const char* kOurs = "gst-jit";
// Shorter waits would only clutter a viewer. They are still in the arguments of the work.
constexpr Duration kVisibleWait = 100us;
// Single times stay far from overflow, even when those of all elements are added.
constexpr Duration kLongestTime = 24h * 365 * 10;
constexpr std::size_t kTallyFields = 10;

double in_us(Duration time) { return std::chrono::duration<double, std::micro>(time).count(); }

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Events are turned into text one by one, since a tree of them all takes ten times the memory.
class EventWriter {
 public:
  explicit EventWriter(const Trace& trace) {
    // Viewers drop events before time 0.
    for (const Span& span : trace.spans) origin_ = std::max(origin_, -span.start);
    add("M", "process_name", 0, -origin_, {{"args", {{"name", kOurs}}}});
    int place = 0;
    for (const NodeId node : trace.flow_order()) {
      add("M", "thread_name", node, -origin_, {{"args", {{"name", trace.nodes[node].name}}}});
      add("M", "thread_sort_index", node, -origin_, {{"args", {{"sort_index", place++}}}});
      if (trace.nodes[node].role == Role::kSink) add_counters(trace, node);
    }
    for (const Span& span : trace.spans) add_span(span, trace.nodes[span.node].name);
  }

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] Duration origin() const { return origin_; }

 private:
  void add(const char* phase, const std::string& name, NodeId node, Duration time, Json event) {
    event["ph"] = phase;
    event["name"] = name;
    event["pid"] = 1;
    event["tid"] = node + 1;
    event["ts"] = in_us(origin_ + time);
    text_ += text_.empty() ? "\n" : ",\n";
    text_ += dump(event);
  }

  void add_counters(const Trace& trace, NodeId sink) {
    Duration time{};
    for (const Tally& period : trace.nodes[sink].periods) {
      const Duration length = std::min(trace.period, trace.duration - time);
      if (length * 2 < trace.period) break;
      Json values{{"fps", static_cast<double>(period.out) / to_seconds(length)}};
      if (const auto age = mean(period.age, period.timed)) values["age_ms"] = in_ms(*age);
      add("C", trace.nodes[sink].name, sink, time, {{"args", std::move(values)}});
      time += trace.period;
    }
  }

  void add_span(const Span& span, const std::string& element) {
    const std::string frame = "frame " + std::to_string(span.frame);
    if (span.dropped) {
      add("i", frame + " dropped", span.node, span.start,
          {{"cat", "drop"}, {"s", "t"}, {"args", {{"frame", span.frame}}}});
      return;
    }
    // Frames wait side by side, which only asynchronous events may do.
    if (span.wait >= kVisibleWait) {
      const Json wait{{"cat", "wait"}, {"id", ++waits_}};
      add("b", "waiting in " + element, span.node, span.start, wait);
      add("e", "waiting in " + element, span.node, span.start + span.wait, wait);
    }
    add("X", frame, span.node, span.start + span.wait,
        {{"cat", "work"},
         {"dur", in_us(span.work)},
         {"args", {{"frame", span.frame}, {"wait_us", in_us(span.wait)}}}});
  }

  std::string text_;
  Duration origin_{};
  std::uint64_t waits_ = 0;
};

std::string node_text(const Node& node) {
  Json periods = Json::array();
  for (const Tally& each : node.periods) {
    periods.push_back({each.in, each.out, each.dropped, each.runs, each.work.count(), each.timed,
                       each.wait.count(), each.age.count(), each.least_age.count(),
                       each.worst_age.count()});
  }
  return dump({{"name", node.name},
               {"within", node.within},
               {"pool", node.pool},
               {"workers", node.workers},
               {"factory", node.factory},
               {"role", name_of(node.role)},
               {"live", node.live},
               {"active_ns", node.active.count()},
               {"stuck_ns", node.stuck.count()},
               {"silent_ns", node.silent.count()},
               {"age_p99_ns", node.age_p99 ? Json(node.age_p99->count()) : Json()},
               {"staleness_ns", node.staleness ? Json(node.staleness->mean.count()) : Json()},
               {"staleness_p99_ns", node.staleness ? Json(node.staleness->p99.count()) : Json()},
               {"periods", std::move(periods)}});
}

[[noreturn]] void damaged(const std::string& what) { throw FormatError("is damaged: " + what); }

// An object's fields, with errors that name them.
class Fields {
 public:
  explicit Fields(const Json& object) : object_(&object) {}

  [[nodiscard]] const Json& get(const char* key, bool (Json::*fits)() const noexcept) const {
    const auto found = object_->find(key);
    if (found == object_->end() || !((*found).*fits)()) refuse(key);
    return *found;
  }
  [[nodiscard]] bool has(const char* key) const {
    return object_->contains(key) && !object_->at(key).is_null();
  }
  [[nodiscard]] std::string text(const char* key) const {
    return get(key, &Json::is_string).get<std::string>();
  }
  [[nodiscard]] bool flag(const char* key) const { return get(key, &Json::is_boolean).get<bool>(); }
  [[nodiscard]] std::uint64_t count(const char* key, std::uint64_t limit = UINT64_MAX) const {
    const auto value = get(key, &Json::is_number_unsigned).get<std::uint64_t>();
    if (value >= limit) refuse(key);
    return value;
  }
  [[nodiscard]] std::size_t size(const char* key, std::size_t limit) const {
    return static_cast<std::size_t>(count(key, limit));
  }
  [[nodiscard]] Duration nanoseconds(const char* key) const {
    return Duration(count(key, kLongestTime.count()));
  }
  [[nodiscard]] Duration microseconds(const char* key) const {
    const auto value = get(key, &Json::is_number).get<double>();
    if (value < 0 || value > in_us(kLongestTime)) refuse(key);
    return std::chrono::round<Duration>(std::chrono::duration<double, std::micro>(value));
  }
  [[nodiscard]] const Json& list(const char* key, std::size_t most) const {
    const Json& items = get(key, &Json::is_array);
    if (items.size() > most) damaged("it has more than " + std::to_string(most) + " " + key);
    return items;
  }

  [[noreturn]] static void refuse(const char* key) {
    damaged(std::string("\"") + key + "\" is missing or has an impossible value");
  }

 private:
  const Json* object_;
};

Tally read_tally(const Json& row) {
  const auto fits = [](const Json& each) {
    return each.is_number_unsigned() && each.get<std::uint64_t>() <= INT64_MAX;
  };
  if (!row.is_array() || row.size() != kTallyFields || !std::ranges::all_of(row, fits))
    Fields::refuse("periods");
  auto field = row.begin();
  const auto count = [&] { return (field++)->get<std::uint64_t>(); };
  const auto time = [&] { return Duration(count()); };
  // Braces evaluate from left to right.
  const Tally tally{count(), count(), count(), count(), time(),
                    count(), time(),  time(),  time(),  time()};
  if (std::max({mean(tally.work, tally.runs), mean(tally.wait, tally.timed),
                mean(tally.age, tally.timed), std::optional(tally.least_age),
                std::optional(tally.worst_age)}) > kLongestTime) {
    Fields::refuse("periods");
  }
  return tally;
}

Role read_role(const std::string& name) {
  for (const Role role : {Role::kSource, Role::kFilter, Role::kThread, Role::kSink}) {
    if (name == name_of(role)) return role;
  }
  Fields::refuse("role");
}

Node read_node(const Fields& fields) {
  Node node{fields.text("name"), fields.text("factory"),          read_role(fields.text("role")),
            fields.flag("live"), fields.nanoseconds("active_ns"), fields.nanoseconds("stuck_ns")};
  node.within = fields.text("within");
  if (fields.has("pool")) {
    node.pool = fields.text("pool");
    node.workers = fields.size("workers", UINT32_MAX);
  }
  if (fields.has("silent_ns")) node.silent = fields.nanoseconds("silent_ns");
  if (fields.has("age_p99_ns")) node.age_p99 = fields.nanoseconds("age_p99_ns");
  if (fields.has("staleness_ns"))
    node.staleness = {fields.nanoseconds("staleness_ns"), fields.nanoseconds("staleness_p99_ns")};
  for (const Json& row : fields.list("periods", kMostPeriods))
    node.periods.push_back(read_tally(row));
  return node;
}

void read_spans(const Json& events, Duration origin, Trace& trace) {
  for (const Json& event : events) {
    const Fields fields(event);
    const std::string category = fields.has("cat") ? fields.text("cat") : "";
    if (category != "work" && category != "drop") continue;
    const Fields arguments(fields.get("args", &Json::is_object));
    const NodeId track = fields.size("tid", trace.nodes.size() + 1);
    if (track == 0) Fields::refuse("tid");
    Span span{track - 1, arguments.count("frame"), fields.microseconds("ts") - origin};
    span.dropped = category == "drop";
    if (!span.dropped) {
      span.wait = arguments.microseconds("wait_us");
      span.work = fields.microseconds("dur");
      span.start -= span.wait;
    }
    if (trace.spans.size() == kMostSpans)
      damaged("it has more than " + std::to_string(kMostSpans) + " events of frames");
    trace.spans.push_back(span);
  }
}

Json parse(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const auto first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) throw FormatError("is empty");
  if (text.starts_with("\x1f\x8b")) throw FormatError("is compressed: unpack it with gunzip first");
  if (text[first] != '{' && text[first] != '[') throw FormatError("is not a trace: it is not JSON");
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    if (error.byte > text.find_last_not_of("\r\n") + 1)
      throw FormatError("is truncated: its JSON breaks off at the end of the file");
    const auto line = 1 + std::ranges::count(text.substr(0, error.byte - 1), '\n');
    throw FormatError("is not valid JSON, from line " + std::to_string(line) + " on");
  } catch (const Json::out_of_range&) {
    damaged("it has a number that is too large");
  }
}

}  // namespace

// The events come first, since Perfetto stops at the first key that it does not know.
std::string to_chrome_format(const Trace& trace) {
  const EventWriter events(trace);
  Json links = Json::array();
  for (const Link& link : trace.links)
    links.push_back({{"from", link.from}, {"to", link.to}, {"caps", link.caps}});
  std::string ours = dump({{"version", kVersion},
                           {"pipeline", trace.pipeline},
                           {"complete", trace.complete},
                           {"overflowed", trace.overflowed},
                           {"warnings", trace.warnings},
                           {"origin_ns", events.origin().count()},
                           {"duration_ns", trace.duration.count()},
                           {"period_ns", trace.period.count()},
                           {"processors",
                            {{"count", trace.processors.count},
                             {"span_ns", trace.processors.span.count()},
                             {"computing_ns", trace.processors.computing.count()},
                             {"queuing_ns", trace.processors.queuing.count()}}},
                           {"links", std::move(links)}});
  ours.back() = ',';
  ours += "\"elements\":[";
  for (const Node& node : trace.nodes) {
    ours += &node == &trace.nodes.front() ? "\n" : ",\n";
    ours += node_text(node);
  }
  return "{\"traceEvents\":[" + events.text() + "\n],\n\"otherData\":{\"" + kOurs + "\":" + ours +
         "\n]}}}\n";
}

Trace from_chrome_format(std::string_view text) {
  const Json root = parse(text);
  if (!root.contains("otherData") || !root["otherData"].contains(kOurs)) {
    const bool chrome = root.contains("traceEvents") ||
                        (root.is_array() && !root.empty() && root.front().contains("ph"));
    throw FormatError(chrome ? "is a trace of another program, not of gst-jit"
                             : "is JSON, but not a trace");
  }
  const Fields fields(root["otherData"][kOurs]);
  if (const std::uint64_t version = fields.count("version"); version != kVersion) {
    throw FormatError("has version " + std::to_string(version) +
                      " of the trace format, and this gst-jit reads version " +
                      std::to_string(kVersion));
  }

  Trace trace;
  trace.pipeline = fields.text("pipeline");
  trace.complete = fields.flag("complete");
  trace.overflowed = fields.flag("overflowed");
  trace.duration = fields.nanoseconds("duration_ns");
  trace.period = Duration(fields.count("period_ns", kLongestTime.count() / kMostPeriods * 2));
  if (trace.period == 0ns) Fields::refuse("period_ns");
  if (fields.has("processors")) {
    // Sums over many threads may pass the longest single time.
    const Fields use(fields.get("processors", &Json::is_object));
    trace.processors = {use.size("count", UINT32_MAX), use.nanoseconds("span_ns"),
                        Duration(use.count("computing_ns", INT64_MAX)),
                        Duration(use.count("queuing_ns", INT64_MAX))};
  }
  if (fields.has("warnings")) {
    for (const Json& warning : fields.list("warnings", kMostWarnings)) {
      if (!warning.is_string()) Fields::refuse("warnings");
      trace.warnings.push_back(warning.get<std::string>());
    }
  }
  for (const Json& node : fields.list("elements", kMostNodes))
    trace.nodes.push_back(read_node(Fields(node)));
  for (const Json& link : fields.list("links", kMostLinks)) {
    const Fields ends(link);
    trace.links.push_back({ends.size("from", trace.nodes.size()),
                           ends.size("to", trace.nodes.size()), ends.text("caps")});
  }
  read_spans(Fields(root).get("traceEvents", &Json::is_array), fields.nanoseconds("origin_ns"),
             trace);
  return trace;
}

}  // namespace jit::trace
