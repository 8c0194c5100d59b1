// SPDX-License-Identifier: LGPL-2.1-or-later

#include <glib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <stdexcept>
#include <utility>

#include "gst/core/analysis/figures.hpp"
#include "gst/tool/launch.hpp"
#include "gst/tool/options.hpp"
#include "gst/tool/trace_output.hpp"
#include "gst/tool/traced_run.hpp"
#include "gst/tracer/output.hpp"

namespace jit::tool {
namespace {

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

  const TracedRun run = run_traced(pipeline, settings, Watcher{interval, show});
  print(json ? top_json(run.trace, std::nullopt)
             : screen.clear() + "Over all " + figure(to_seconds(run.trace.duration)) + " s\n" +
                   describe_run(run.trace));
  if (run.failure) throw std::runtime_error(*run.failure);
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

}  // namespace jit::tool
