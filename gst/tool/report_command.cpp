// SPDX-License-Identifier: LGPL-2.1-or-later

#include <glib.h>

#include <algorithm>
#include <filesystem>

#include "gst/base/text_file.hpp"
#include "gst/core/analysis/chrome_format.hpp"
#include "gst/core/analysis/figures.hpp"
#include "gst/tool/launch.hpp"
#include "gst/tool/options.hpp"
#include "gst/tool/page/page.hpp"
#include "gst/tool/trace_output.hpp"
#include "gst/tool/traced_run.hpp"
#include "gst/tracer/output.hpp"

namespace jit::tool {
namespace {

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
  return trace::from_chrome_format(*text);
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
