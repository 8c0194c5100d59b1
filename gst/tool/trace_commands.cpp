// SPDX-License-Identifier: LGPL-2.1-or-later

// The subcommands that trace a run: top and report.

#include <glib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <functional>
#include <iostream>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "gst/base/clock.hpp"
#include "gst/base/text.hpp"
#include "gst/base/text_file.hpp"
#include "gst/core/analysis/chrome_format.hpp"
#include "gst/core/analysis/figures.hpp"
#include "gst/runtime/graph/secrets.hpp"
#include "gst/tool/launch.hpp"
#include "gst/tool/options.hpp"
#include "gst/tool/page/page.hpp"
#include "gst/tool/trace_output.hpp"
#include "gst/tracer/output.hpp"
#include "gst/tracer/tracing.hpp"

namespace jit::tool {
namespace {

constexpr double kShortestRun = 0.1;
constexpr double kLongestRun = 31'536'000;

/// What `top` and `report` have in common.
struct RunSettings {
  explicit RunSettings(const Options& options)
      : duration(options.seconds("duration", kShortestRun, kLongestRun)),
        trace_file(options.text("trace")) {}

  std::optional<Duration> duration;
  std::optional<std::string> trace_file;
};

struct Watcher {
  Duration interval;
  /// Gets the time since the start, and what has happened in the last interval. False ends the run.
  std::function<bool(Duration, const trace::Trace&)> show;
  /// Called before a line goes to stderr.
  std::function<void()> make_room;
};

struct TracedRun {
  trace::Trace trace;
  std::optional<std::string> failure;
};

using Names = std::map<std::string, std::string>;

// The parser numbers unnamed elements on from one pipeline to the next. Users know them by the
// numbers that they get in a process of their own.
Names fresh_names(const Launch& launch, const std::string& description) {
  std::map<std::string, std::map<guint64, std::string>> numbered;
  for (const auto& element : launch.elements()) {
    const std::string name = launch.name_of(element.get());
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    if (digits < name.size() && description.find(name) == std::string::npos)
      numbered[name.substr(0, digits)][g_ascii_strtoull(&name[digits], nullptr, 0)] = name;
  }
  Names names;
  for (const auto& [stem, elements] : numbered) {
    int number = 0;
    for (const auto& [old_number, name] : elements) {
      while (description.find(stem + std::to_string(number)) != std::string::npos) ++number;
      names[name] = stem + std::to_string(number++);
    }
  }
  return names;
}

void rename(trace::Trace& trace, const Names& names) {
  for (trace::Node& node : trace.nodes) {
    const auto found = names.find(node.outer_name());
    if (found == names.end()) continue;
    node.name.replace(0, found->first.size(), found->second);
    if (!node.within.empty()) node.within = found->second;
  }
}

void follow(Launch& launch, const RunSettings& settings, const std::optional<Watcher>& watcher) {
  launch.play();
  const Time start = now();
  Time shown = start;
  launch.wait_until([&] {
    const Time time = now();
    if (watcher && time - shown >= watcher->interval) {
      shown = time - (time - shown) % watcher->interval;
      if (!watcher->show(time - start, trace::take_recent())) return true;
    }
    return launch.ended() || (settings.duration && time - start >= *settings.duration);
  });
}

// Runs a pipeline as it is written, until its end, a failure, an interruption or the end of the
// duration. Throws if it fails or ends before any buffer has passed.
TracedRun run_traced(const std::string& description, const RunSettings& settings,
                     const std::optional<Watcher>& watcher = std::nullopt) {
  static bool first = true;
  if (settings.trace_file) trace::try_saving("The trace", *settings.trace_file);
  trace::start();
  catch_interruptions();
  Launch launch(description, {}, Launch::Manner::kAsWritten);
  const Names names = std::exchange(first, false) ? Names() : fresh_names(launch, description);

  std::vector<std::string> warnings;
  launch.on_warning([&](const std::string& whole) {
    const std::string text = shortened(whole, trace::kLongestText);
    if (std::ranges::count(warnings, text) > 0) return;
    if (warnings.size() < trace::kMostWarnings) warnings.push_back(text);
    if (watcher) watcher->make_room();
    show_warning(text);
  });

  TracedRun run;
  try {
    follow(launch, settings, watcher);
  } catch (const Interrupted&) {
    run.trace.complete = false;
  } catch (const std::runtime_error& error) {
    run.failure = error.what();
  }
  const bool complete = run.trace.complete && !run.failure;
  run.trace = trace::whole();
  run.trace.pipeline = without_secrets(description);
  run.trace.complete = complete;
  run.trace.warnings = warnings;
  rename(run.trace, names);
  if (!run.failure) launch.finish_files();

  if (run.trace.nodes.empty() && interruption_code() == 0)
    throw std::runtime_error(run.failure.value_or("No buffer has passed through the pipeline."));
  if (settings.trace_file && !run.trace.nodes.empty())
    trace::save("The trace", *settings.trace_file, trace::to_chrome_format(run.trace));
  return run;
}

constexpr double kShortestInterval = 0.1;
constexpr double kLongestInterval = 3600;

bool has_terminal() {
  const gchar* kind = g_getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && kind != nullptr && *kind != '\0' &&
         !g_str_equal(kind, "dumb");
}

// Draws over its last picture, and changes no mode of the terminal. So there is nothing to restore,
// however the process ends or is stopped.
class Screen {
 public:
  std::string draw(std::vector<std::string> lines) {
    constexpr winsize kUsual{24, 80, 0, 0};
    winsize size{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < 3 || size.ws_col < 2)
      size = kUsual;
    if (const std::size_t room = size.ws_row - 1U; lines.size() > room) {
      const std::size_t hidden = lines.size() - room + 1;
      lines.resize(room);
      lines.back() = "  and " + std::to_string(hidden) + " more lines";
    }
    std::string text = clear();
    for (const std::string& line : lines) {
      const std::string shown = fit(line, size.ws_col);
      text += line.starts_with('>') ? "\033[7m" + shown + "\033[m\n" : shown + "\n";
    }
    drawn_ = lines.size();
    return text;
  }

  std::string clear() {
    const std::size_t lines = std::exchange(drawn_, 0);
    return lines > 0 ? "\r\033[" + std::to_string(lines) + "A\033[J" : "";
  }

 private:
  // A line that wraps would put the count of lines off.
  static std::string fit(const std::string& line, int columns) {
    const gchar* end = line.c_str();
    for (; *end != '\0'; end = g_utf8_find_next_char(end, nullptr)) {
      columns -= g_unichar_iswide(g_utf8_get_char(end)) ? 2 : 1;
      if (columns < 0) break;
    }
    return {line.c_str(), end};
  }

  std::size_t drawn_ = 0;
};

int run_top(const Words& words) {
  const Options options(words, {"json"}, {"interval", "duration", "trace"});
  const bool json = options.has("json");
  const Duration interval =
      options.seconds("interval", kShortestInterval, kLongestInterval).value_or(1s);
  const RunSettings settings(options);
  const std::string pipeline = options.pipeline();
  if (pipeline.empty()) throw UsageError("");

  // A reader that has had enough, as head does, ends the run, and the trace is still saved.
  std::signal(SIGPIPE, SIG_IGN);  // NOLINT(cert-err33-c): that signal exists.
  const bool redraws = !json && has_terminal();
  Screen screen;
  const auto view = [&](Duration time, const trace::Trace& recent) {
    if (json) return top_json(recent, time);
    std::vector<std::string> lines = to_lines(recent, summarize(recent));
    lines.insert(lines.begin(), "At " + figure(to_seconds(time)) + " s");
    if (redraws) return screen.draw(std::move(lines));
    std::string text;
    for (const std::string& line : lines) text += line + "\n";
    return text + "\n";
  };
  const auto show = [&](Duration time, const trace::Trace& recent) {
    return static_cast<bool>(std::cout << view(time, recent) << std::flush);
  };

  // The next picture would be drawn over a warning below this one.
  const auto make_room = [&] { std::cout << screen.clear() << std::flush; };

  const TracedRun run = run_traced(pipeline, settings, Watcher{interval, show, make_room});
  print(json ? top_json(run.trace, std::nullopt)
             : screen.clear() + "Over all " + figure(to_seconds(run.trace.duration)) + " s\n" +
                   describe_run(run.trace));
  if (run.failure) throw std::runtime_error(*run.failure);
  return interruption_code();
}

namespace fs = std::filesystem;

constexpr Duration kDefaultDuration = 10s;
constexpr std::size_t kMebibyte = std::size_t{1024} * 1024;

struct Request {
  std::vector<std::string> runs;
  std::optional<std::string> page;
  bool json = false;
  RunSettings settings;
};

// A name that is mistyped should be reported as a file, and "playbin uri=..." has no "!".
bool is_pipeline(const std::string& run) {
  std::error_code ignored;
  return !fs::exists(run, ignored) && run.find_first_of("!=") != std::string::npos;
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code ignored;
  const auto resolve = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return resolve(one) == resolve(other) && !resolve(one).empty();
}

void check_files(const Request& request) {
  const auto& trace_file = request.settings.trace_file;
  if (trace_file && std::ranges::count_if(request.runs, is_pipeline) != 1)
    throw UsageError("--trace needs exactly one pipeline among the runs.");
  std::vector<std::string> taken = request.runs;
  for (const std::optional<std::string>& output : {trace_file, request.page}) {
    if (!output) continue;
    if (std::ranges::any_of(taken, [&](const auto& each) { return is_same_file(each, *output); }))
      throw UsageError(*output + " is named twice, and would be overwritten.");
    taken.push_back(*output);
  }
  if (request.page) trace::try_saving("The page", *request.page);
}

Request parse_request(const Words& words) {
  const Options options(words, {"json"}, {"output", "duration", "trace"});
  Request request{options.operands(), options.text("output"), options.has("json"),
                  RunSettings(options)};
  if (!request.settings.duration) request.settings.duration = kDefaultDuration;
  if (std::ranges::count(request.runs, "!") > 0) request.runs = {options.pipeline()};
  if (request.runs.empty()) throw UsageError("");
  if (request.runs.size() > 2)
    throw UsageError("At most two runs can be compared. Put each pipeline in quotes.");
  if (!request.page && !request.json) request.page = "report.html";
  check_files(request);
  return request;
}

trace::Trace load_trace(const std::string& path) try {
  std::string bytes = read_bytes(path, trace::kLargestFileMib * kMebibyte);
  if (bytes.size() > trace::kLargestFileMib * kMebibyte) {
    throw trace::FormatError("is larger than " + std::to_string(trace::kLargestFileMib) +
                             " MiB, which no trace of gst-jit is");
  }
  const std::optional<std::string> text = from_utf16(std::move(bytes));
  if (!text) throw trace::FormatError("is truncated or damaged: it only begins as UTF-16");
  trace::Trace loaded = trace::from_chrome_format(*text);
  loaded.pipeline = without_secrets(loaded.pipeline);
  return loaded;
} catch (const std::system_error& error) {
  throw std::runtime_error(path + " cannot be read: " + error.code().message() + ".");
} catch (const trace::FormatError& error) {
  throw std::runtime_error(path + " " + error.what() + ".");
}

void publish(const Request& request, const std::vector<trace::Trace>& traces,
             const std::vector<std::string>& titles) {
  if (request.page) trace::save("The page", *request.page, to_html(traces, titles));
  if (request.json) {
    print(report_json(traces));
    return;
  }
  for (std::size_t i = 0; i < traces.size(); ++i)
    print((traces.size() > 1 ? std::string(run_name(i)) + "\n" : "") + describe_run(traces[i]) +
          "\n");
  if (request.page) print("The page is in " + *request.page + "\n");
}

int run_report(const Words& words) {
  const Request request = parse_request(words);
  // A bad file shows before a pipeline has cost any time.
  std::vector<trace::Trace> traces(request.runs.size());
  for (std::size_t i = 0; i < traces.size(); ++i) {
    if (!is_pipeline(request.runs[i])) traces[i] = load_trace(request.runs[i]);
  }

  std::optional<std::string> failure;
  std::vector<trace::Trace> done;
  std::vector<std::string> titles;
  for (std::size_t i = 0; i < traces.size(); ++i) {
    const std::string& run = request.runs[i];
    if (is_pipeline(run)) {
      if (failure || interruption_code() != 0) continue;
      try {
        g_printerr("Running for up to %s s. Ctrl-C ends it sooner.\n",
                   figure(to_seconds(request.settings.duration.value_or(0s))).c_str());
        TracedRun result = run_traced(run, request.settings);
        traces[i] = std::move(result.trace);
        failure = result.failure;
      } catch (const std::runtime_error& error) {
        failure = error.what();
      }
      if (traces[i].nodes.empty()) continue;
    }
    titles.push_back(traces[i].pipeline.empty() ? run : traces[i].pipeline);
    done.push_back(std::move(traces[i]));
  }
  if (!done.empty()) publish(request, done, titles);
  if (failure) throw std::runtime_error(*failure);
  return interruption_code();
}

}  // namespace

const Command kTop{
    "top",
    "usage: gst-jit-1.0 top [OPTION...] \"PIPELINE\"\n"
    "\n"
    "Runs a pipeline and shows its latency, each element's time, the drops and the bottleneck.\n"
    "\n"
    "  --json              print a line of JSON for each interval, and one for the whole run\n"
    "  --interval SECONDS  show new figures this often (1)\n"
    "  --duration SECONDS  stop after this long, and not only at the end or at Ctrl-C\n"
    "  --trace FILE.json   also save the trace\n",
    run_top};

const Command kReport{
    "report",
    "usage: gst-jit-1.0 report [OPTION...] RUN [RUN]\n"
    "\n"
    "Writes a page with the graph, latency and rate over time, a timeline of frames, and advice.\n"
    "A RUN is a \"PIPELINE\" or the file of a saved trace. Two runs are compared.\n"
    "\n"
    "  --output FILE.html  write the page there (report.html; with --json, nowhere)\n"
    "  --json              print JSON in place of the table\n"
    "  --duration SECONDS  run each pipeline for at most this long (10)\n"
    "  --trace FILE.json   also save the trace of the one pipeline\n",
    run_report};

}  // namespace jit::tool
