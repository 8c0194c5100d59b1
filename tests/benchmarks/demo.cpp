// SPDX-License-Identifier: LGPL-2.1-or-later

// Plays an input as a live camera into real, slow stages, with each recipe in turn.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <stdexcept>

#include "tests/benchmarks/recipes.hpp"

namespace jit::test {
namespace {

// Results before this are left out, as long as that leaves most of the run.
constexpr double kWarmUp = 2;
constexpr double kShortest = 1;
constexpr double kLongest = 3600;
constexpr const char* kCascade = "/usr/share/opencv4/haarcascades/haarcascade_fullbody.xml";

struct Options {
  std::string input;
  std::string cascade;  ///< Empty for no detector.
  bool show = false;
  double seconds = 10;

  [[nodiscard]] bool is_device() const { return input.starts_with("/dev/"); }
  [[nodiscard]] bool is_rtsp() const {
    return input.starts_with("rtsp://") || input.starts_with("rtsps://");
  }
};

struct Result {
  const char* name;
  Figures figures;
  double cpu_share;
};

// The user's paths and addresses are set as properties, so they never pass through the parser.
std::string source(const Options& options) {
  if (options.is_device()) {
    const std::string size = ",width=[1,1280],height=[1,720],framerate=[1/1,30/1]";
    return "v4l2src name=input ! capsfilter caps=\"video/x-raw" + size + ";image/jpeg" + size +
           ";video/x-raw;image/jpeg\"";
  }
  if (options.is_rtsp()) {
    return "rtspsrc name=input latency=100 ! application/x-rtp,media=video ! decodebin ! "
           "capsfilter caps=video/x-raw";
  }
  if (!options.input.empty()) {
    return std::string("filesrc name=input ! decodebin ! video/x-raw ! clocksync ! ") + kDriverRing;
  }
  return std::string("videotestsrc is-live=true pattern=snow ! ") +
         "video/x-raw,format=I420,width=1280,height=720,framerate=30/1 ! " + kDriverRing;
}

std::string stages(const Options& options, const Recipe& recipe) {
  const std::string convert = std::string(options.is_device() ? "decodebin ! " : "") +
                              "videoconvertscale ! video/x-raw,width=1280,height=720,format=";
  const std::string end = std::string(" ! identity name=result ! ") +
                          (options.show ? "videoconvert ! autovideosink sync=false" : "fakesink");
  if (!options.cascade.empty())
    return recipe.join({convert + "RGB", "facedetect name=detector scale-factor=1.1"}) + end;
  // No expert would let a queue leak between an encoder and its decoder.
  const char* joint = g_strcmp0(recipe.later, kLeakyQueue) == 0 ? kOneSlotQueue : recipe.later;
  return recipe.join({convert + "I420", "theoraenc"}) +
         Recipe{"", joint, nullptr}.join({"theoradec"}) + end;
}

Result run(const Options& options, const Recipe& recipe) {
  Pipeline pipeline(source(options) + stages(options, recipe));
  if (!options.input.empty()) {
    g_object_set(pipeline.element("input").get(), options.is_device() ? "device" : "location",
                 options.input.c_str(), nullptr);
  }
  if (!options.cascade.empty()) {
    g_object_set(pipeline.element("detector").get(), "profile", options.cascade.c_str(), nullptr);
  }
  pipeline.meter("result");

  const bool terminal = isatty(STDOUT_FILENO) != 0;
  const double step = terminal ? 0.25 : options.seconds / 2;
  const double cpu = cpu_seconds();
  for (bool ended = false; !ended && pipeline.second() < options.seconds;) {
    ended = pipeline.play_until(std::min(pipeline.second() + step, options.seconds));
    const std::vector<Shown> shown = pipeline.shown();
    g_print("%s  %-20s %5.1f s: %4zu results, the last %5.0f ms old%s", terminal ? "\r" : "",
            recipe.name, pipeline.second(), shown.size(), shown.empty() ? 0 : shown.back().age_ms,
            terminal ? "" : "\n");
  }
  if (terminal) g_print("\n");

  const double played = pipeline.second();
  const Figures figures = pipeline.figures(std::min(kWarmUp, played / 4));
  if (std::isnan(figures.fps)) {
    throw std::runtime_error("Too few results to measure. Use a longer video, or more --seconds.");
  }
  return {recipe.name, figures, (cpu_seconds() - cpu) / played};
}

// An address is shown without its password.
std::string name_of_input(const Options& options) {
  if (!options.is_rtsp()) return options.input.empty() ? "720p noise at 30 fps" : options.input;
  const std::size_t host = options.input.find("//") + 2;
  const std::size_t at = options.input.rfind('@');
  return at == std::string::npos ? options.input
                                 : options.input.substr(0, host) + options.input.substr(at + 1);
}

void compare(const Options& options) {
  g_print("Camera: %s\nStages: scale to 720p, %s\n\n", name_of_input(options).c_str(),
          options.cascade.empty() ? "encode Theora, decode it" : "detect people");
  std::vector<Result> results;
  for (const Recipe& recipe : {kDefaultQueues, kLeakyEach, kLeakyOnce, kJit}) {
    results.push_back(run(options, recipe));
  }

  g_print("\n  %-20s %12s %11s %10s %6s %13s\n", "", "mean latency", "p99", "rate", "CPU",
          "CPU a result");
  for (const auto& [name, seen, cpu_share] : results) {
    g_print("  %-20s %9.0f ms %8.0f ms %6.1f fps %5.0f%% %10.0f ms\n", name, seen.mean_ms,
            seen.p99_ms, seen.fps, 100 * cpu_share, 1000 * cpu_share / seen.fps);
  }
  g_print("\nLatency counts from %s. CPU is in percent of one core, the camera's included.\n",
          options.is_rtsp() ? "a frame's arrival" : "capture");
  if (results.front().figures.mean_ms < 2 * results.back().figures.mean_ms) {
    g_print("These stages keep up with this input here, so there is little lag to remove.\n");
  }
}

Options parse(int argc, char** argv) {
  Options options;
  gboolean detector = FALSE;
  gboolean show = FALSE;
  gchar* cascade = nullptr;
  const std::array<GOptionEntry, 5> entries{
      {{"detector", 0, 0, G_OPTION_ARG_NONE, &detector, "Use OpenCV's people detector", nullptr},
       {"cascade", 0, 0, G_OPTION_ARG_FILENAME, static_cast<gpointer>(&cascade),
        "The detector's Haar cascade", "FILE"},
       {"show", 0, 0, G_OPTION_ARG_NONE, &show, "Show the picture", nullptr},
       {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &options.seconds, "Play each recipe this long", "10"},
       {}}};
  g_set_prgname("./dev demo");
  const std::unique_ptr<GOptionContext, Releaser<g_option_context_free>> context(
      g_option_context_new("[FILE | /dev/videoN | rtsp://HOST/PATH]"));
  g_option_context_add_main_entries(context.get(), entries.data(), nullptr);
  GError* failure = nullptr;
  g_option_context_parse(context.get(), &argc, &argv, &failure);
  const StringPtr owned_cascade(cascade);
  if (const ErrorPtr error{failure}) throw std::runtime_error(error->message);

  if (argc > 2) throw std::runtime_error("Give at most one input.");
  if (argc == 2) options.input = argv[1];
  if (detector || cascade != nullptr) options.cascade = cascade != nullptr ? cascade : kCascade;
  options.show = show != FALSE;
  return options;
}

void check(const Options& options) {
  for (const std::string& path : {options.is_rtsp() ? "" : options.input, options.cascade}) {
    if (!path.empty() && access(path.c_str(), R_OK) != 0) {
      throw std::runtime_error("Cannot read " + path + ": " + g_strerror(errno) + ".");
    }
  }
  if (!(options.seconds >= kShortest) || options.seconds > kLongest) {
    throw std::runtime_error("--seconds must be from 1 to 3600.");
  }
  if (options.show && g_getenv("DISPLAY") == nullptr && g_getenv("WAYLAND_DISPLAY") == nullptr) {
    throw std::runtime_error(
        "--show needs a display, and neither DISPLAY nor WAYLAND_DISPLAY is set.");
  }
}

}  // namespace
}  // namespace jit::test

int main(int argc, char** argv) try {
  static_cast<void>(setlocale(LC_CTYPE, ""));  // NOLINT(concurrency-mt-unsafe): no threads yet
  const jit::test::Options options = jit::test::parse(argc, argv);
  jit::test::check(options);
  // facedetect looks for cascades of noses and mouths too, and OpenCV complains of each.
  g_setenv("OPENCV_LOG_LEVEL", "OFF", FALSE);
  gst_init(nullptr, nullptr);
  jit::test::compare(options);
  return 0;
} catch (const std::exception& error) {
  g_printerr("demo: %s\n", error.what());
  return 1;
}
