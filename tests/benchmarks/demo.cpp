// SPDX-License-Identifier: LGPL-2.1-or-later

// Plays three scenes of real work, each with gst-jit and with what an expert would write without
// it.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <numeric>
#include <optional>
#include <stdexcept>

#include "gst/runtime/exec/processors.hpp"
#include "tests/benchmarks/clip.hpp"
#include "tests/benchmarks/recipes.hpp"

namespace jit::test {
namespace {

// A gate takes this long to learn its stages. It is left out of every run, up to half of the run.
constexpr double kWarmUp = 3;
constexpr double kShortest = 1;
constexpr double kLongest = 3600;
// A smaller difference in staleness is called a tie.
constexpr double kTie = 0.03;
constexpr std::size_t kCamerasPerProcessor = 4;
constexpr const char* kCascade = "/usr/share/opencv4/haarcascades/haarcascade_fullbody.xml";
constexpr const char* k720p = "width=1280,height=720";
constexpr const char* k360p = "width=640,height=360";

struct Options {
  std::string input;
  std::string cascade;  ///< Empty for no detector.
  bool show = false;
  double seconds = 7;

  [[nodiscard]] bool is_device() const { return input.starts_with("/dev/"); }
  [[nodiscard]] bool is_rtsp() const {
    return input.starts_with("rtsp://") || input.starts_with("rtsps://");
  }
  /// It can only be opened once. Any other input is played from memory.
  [[nodiscard]] bool is_real() const { return is_device() || is_rtsp(); }
  [[nodiscard]] bool detects() const { return !cascade.empty(); }
  [[nodiscard]] double warm_up() const { return std::min(kWarmUp, seconds / 2); }
};

/// A recipe's pipeline. Its elements are "input0", "detector0", "result0" and so on.
struct Entrant {
  std::string name;
  std::string description;
};

struct Scene {
  std::optional<Clip> clip;  ///< Nothing for a real camera.
  std::size_t cameras = 1;
  std::vector<std::string> consumers{};  ///< Their names, if one camera has several.
  std::vector<Entrant> entrants{};       ///< gst-jit comes last.
};

struct Outcome {
  std::string name;
  Figures figures;  ///< Its rate is that of all results together.
  double cpu;       ///< In processors.
};

std::string numbered(const char* stem, std::size_t number) { return stem + std::to_string(number); }

std::string raw(const char* format, const char* size) {
  return std::string("video/x-raw,format=") + format + "," + size;
}

// The user's paths and addresses are set as properties, so they never pass through the parser.
std::string source(const Options& options, std::size_t number) {
  if (options.is_device()) {
    const std::string size = ",width=[1,1280],height=[1,720],framerate=[1/1,30/1]";
    return "v4l2src name=input0 ! capsfilter caps=\"video/x-raw" + size + ";image/jpeg" + size +
           ";video/x-raw;image/jpeg\"";
  }
  if (options.is_rtsp()) {
    return "rtspsrc name=input0 latency=100 ! application/x-rtp,media=video ! decodebin ! "
           "capsfilter caps=video/x-raw";
  }
  return std::string(Clip::kSource) + numbered(" name=input", number);
}

// YUY2 and JPEG are what USB cameras send.
std::optional<Clip> clip_for(const Options& options, const char* size, bool jpeg) {
  if (options.is_real()) return std::nullopt;
  return Clip(options.input,
              jpeg ? raw("I420", size) + ",pixel-aspect-ratio=1/1 ! jpegenc"
                   : raw("YUY2", size) + ",pixel-aspect-ratio=1/1",
              options.seconds);
}

std::string ending(const Options& options, std::size_t number) {
  const std::string text = numbered(" ! identity name=result", number);
  // With a detector, the scene of boxes is the one to look at.
  if (!options.show || options.detects() || number > 0) return text + " ! fakesink async=false ";
  return text + " ! videoconvert ! autovideosink sync=false ";
}

const char* format_for_work(const Options& options) { return options.detects() ? "RGB" : "I420"; }

const char* name_of_work(const Options& options) {
  return options.detects() ? "detect people, encode JPEG" : "encode Theora, decode it";
}

// The two stages that follow the conversion, with `joint` before each.
std::string work(const Options& options, const char* joint, std::size_t number) {
  const Recipe each{"", joint, joint};
  if (options.detects()) {
    return each.join({numbered("facedetect scale-factor=1.1 updates=none name=detector", number),
                      "videoconvert ! video/x-raw,format=I420 ! jpegenc"}) +
           ending(options, number);
  }
  // No expert would let a queue leak between an encoder and its decoder.
  const Recipe whole{"", joint, g_strcmp0(joint, kLeakyQueue) == 0 ? kOneSlotQueue : joint};
  return whole.join({"theoraenc", "theoradec"}) + ending(options, number);
}

Scene chains(const Options& options, std::size_t cameras, const char* size) {
  const bool jpeg = options.detects() && !options.is_real();
  std::string decoder = jpeg ? "jpegdec ! " : "";
  if (options.is_device()) decoder = "decodebin ! ";
  const std::string convert =
      decoder + "videoconvertscale ! " + raw(format_for_work(options), size);
  Scene scene{clip_for(options, size, jpeg), cameras};
  for (const Recipe& recipe : {kLeakyOnce, kLeakyEach, kJit}) {
    std::string description;
    for (std::size_t i = 0; i < cameras; ++i)
      description += source(options, i) + recipe.join({convert}) + work(options, recipe.later, i);
    scene.entrants.push_back({recipe.name, description});
  }
  return scene;
}

Scene consumers(const Options& options) {
  const std::vector<std::string> branches{
      raw(format_for_work(options), k720p) + work(options, nullptr, 0),
      raw("BGRx", k360p) + ending(options, 1),
      raw("RGB", k360p) + ",framerate=5/1" + ending(options, 2),
      raw("GRAY8", "width=320,height=180") + ",framerate=5/1" + ending(options, 3)};
  const std::string camera = source(options, 0) + (options.is_device() ? " ! decodebin" : "");
  Entrant tee{"tee and leaky queues", camera + " ! tee name=fork "};
  Entrant broker{kJit.name, camera + " ! typebroker name=fork "};
  for (const std::string& branch : branches) {
    tee.description += std::string("fork. ! ") + kLeakyQueue +
                       " ! videorate drop-only=true skip-to-first=true ! videoconvertscale ! " +
                       branch;
    broker.description += "fork. ! " + branch;
  }
  return {clip_for(options, k720p, false),
          1,
          {options.detects() ? "detector" : "encoder", "preview", "snapshots", "thumbnails"},
          {tee, broker}};
}

void connect(Pipeline& pipeline, const Options& options, const Scene& scene) {
  for (std::size_t i = 0; i < scene.cameras; ++i) {
    const auto input = pipeline.element(numbered("input", i));
    if (scene.clip) {
      // Real cameras are not in step.
      scene.clip->feed(input.get(), static_cast<double>(i) / static_cast<double>(scene.cameras));
    } else {
      g_object_set(input.get(), options.is_device() ? "device" : "location", options.input.c_str(),
                   nullptr);
    }
    if (options.detects()) {
      g_object_set(pipeline.element(numbered("detector", i)).get(), "profile",
                   options.cascade.c_str(), nullptr);
    }
  }
}

// On a terminal it tells how it goes. True if the stream has ended.
bool play(Pipeline& pipeline, const std::string& name, double until) {
  if (isatty(STDOUT_FILENO) == 0) return pipeline.play_until(until);
  bool ended = false;
  while (!ended && pipeline.second() < until) {
    ended = pipeline.play_until(std::min(pipeline.second() + 0.25, until));
    const std::vector<Shown> shown = pipeline.shown();
    g_print("\r  %-22s %5.1f s: %4zu results, the last %5.0f ms old", name.c_str(),
            pipeline.second(), shown.size(), shown.empty() ? 0 : shown.back().age_ms);
  }
  g_print("\r%70s\r", "");
  return ended;
}

void print_row(const std::string& name, const Figures& figures, const char* end) {
  g_print("  %-22s %6.0f ms %6.0f ms %6.0f ms %6.1f fps%s", name.c_str(), figures.staleness_ms,
          figures.staleness_p99_ms, figures.mean_ms, figures.fps, end);
}

// Nothing if a camera or a consumer has had too few results to measure.
std::optional<Outcome> run(const Options& options, const Scene& scene, const Entrant& entrant) {
  Pipeline pipeline(entrant.description);
  connect(pipeline, options, scene);
  const std::size_t results = std::max(scene.cameras, scene.consumers.size());
  for (std::size_t i = 0; i < results; ++i) pipeline.meter(numbered("result", i));

  const bool ended = play(pipeline, entrant.name, options.warm_up());
  const double from = pipeline.second();
  const double cpu_before = cpu_seconds();
  if (!ended) play(pipeline, entrant.name, options.seconds);
  const double until = pipeline.second();
  const double cpu = (cpu_seconds() - cpu_before) / (until - from);

  Figures all = pipeline.figures(from, until);
  bool enough = all.count >= 2;
  all.fps = 0;
  std::vector<double> latencies;
  std::vector<Figures> parts;
  for (std::size_t i = 0; i < results; ++i) {
    Figures& part = parts.emplace_back(pipeline.figures(from, until, numbered("result", i)));
    // One that is starved has no gap between results to take a rate from.
    if (part.count < 2) part.fps = static_cast<double>(part.count) / (until - from);
    all.fps += part.fps;
    if (!std::isnan(part.mean_ms)) latencies.push_back(part.mean_ms);
    enough = enough && !std::isnan(part.staleness_ms);
  }
  if (!enough) {
    g_print("  %-22s too few results\n", entrant.name.c_str());
    return std::nullopt;
  }
  // Each counts alike, as in the staleness. A quick preview would otherwise hide a slow detector.
  if (!latencies.empty())
    all.mean_ms =
        std::reduce(latencies.begin(), latencies.end()) / static_cast<double>(latencies.size());
  print_row(entrant.name, all, "");
  g_print(" %5.0f%%\n", 100 * cpu);
  for (std::size_t i = 0; i < scene.consumers.size(); ++i)
    print_row("  " + scene.consumers[i], parts[i], "\n");
  return Outcome{entrant.name, all, cpu};
}

// False if there was too little to measure.
bool compare(const Options& options, const Scene& scene) {
  g_print("  %-22s %9s %9s %9s %10s %6s\n", "", "staleness", "its p99", "latency", "rate", "CPU");
  std::vector<Outcome> outcomes;
  for (const Entrant& entrant : scene.entrants) {
    if (const auto outcome = run(options, scene, entrant)) outcomes.push_back(*outcome);
  }
  if (outcomes.size() < scene.entrants.size()) return false;

  const Outcome& ours = outcomes.back();
  const Outcome& rival =
      *std::ranges::min_element(outcomes.begin(), outcomes.end() - 1, {},
                                [](const Outcome& each) { return each.figures.staleness_ms; });
  const double change = ours.figures.staleness_ms / rival.figures.staleness_ms - 1;
  const std::string percent = std::to_string(std::lround(100 * std::abs(change))) + "% ";
  std::string verdict = percent + (change < 0 ? "fresher than" : "staler than");
  if (std::abs(change) < kTie) verdict = "about as fresh as";
  g_print("  gst-jit is %s \"%s\", at %.2f times the rate and %.2f times the CPU.\n",
          verdict.c_str(), rival.name.c_str(), ours.figures.fps / rival.figures.fps,
          ours.cpu / rival.cpu);
  return true;
}

// It has no rival, since GStreamer has no element for this.
bool show_boxes(const Options& options) {
  const Scene scene{clip_for(options, k720p, false)};
  Pipeline pipeline(
      source(options, 0) + (options.is_device() ? " ! decodebin" : "") +
      " ! jitattach name=boxes draw=true element=\"facedetect name=detector0 scale-factor=1.1 "
      "updates=none display=false ! identity name=found\" ! identity name=result0 ! " +
      (options.show ? "videoconvert ! autovideosink" : "fakesink"));
  connect(pipeline, options, scene);
  pipeline.meter("result0");
  pipeline.meter("found");
  play(pipeline, "jitattach", options.seconds);
  const Figures video = pipeline.figures(options.warm_up(), pipeline.second(), "result0");
  const Figures found = pipeline.figures(options.warm_up(), pipeline.second(), "found");
  if (found.count < 2) return false;
  g_print(
      "  The video runs at %.1f fps, %.0f ms late. Its boxes are predicted from %.1f results a "
      "second,\n  whose staleness is %.0f ms.\n",
      video.fps, video.mean_ms, found.fps, found.staleness_ms);
  return true;
}

// An address is shown without its password.
std::string name_of_input(const Options& options) {
  if (!options.is_rtsp()) return options.input.empty() ? "noise" : options.input;
  const std::size_t host = options.input.find("//") + 2;
  const std::size_t at = options.input.rfind('@');
  return at == std::string::npos ? options.input
                                 : options.input.substr(0, host) + options.input.substr(at + 1);
}

void play_scenes(const Options& options) {
  const std::size_t processors = usable_processors();
  const char* prepare = options.detects() && !options.is_real() ? "decode JPEG" : "convert";
  bool measured = true;
  {
    const Scene one = chains(options, 1, k720p);
    g_print("Camera: %s", name_of_input(options).c_str());
    if (one.clip) g_print(", played from memory at %.3g fps", one.clip->rate());
    g_print(
        "\nProcessors: %zu. Each run takes %g s, and its first %g s are left out.\n"
        "Staleness is the age of the newest result, averaged over time. Ages count from %s.\n"
        "CPU is in percent of one core. Rates of several cameras or consumers are added up.\n",
        processors, options.seconds, options.warm_up(), options.is_rtsp() ? "arrival" : "capture");
    if (options.detects()) {
      g_print("\nBoxes on every frame, with jitattach\n");
      measured &= show_boxes(options);
    }
    g_print("\nOne camera at 720p: %s, %s\n", prepare, name_of_work(options));
    measured &= compare(options, one);
  }
  if (!options.is_real()) {
    const std::size_t cameras = kCamerasPerProcessor * processors;
    g_print("\n%zu cameras at 360p, each with those stages\n", cameras);
    measured &= compare(options, chains(options, cameras, k360p));
  }
  g_print("\nOne camera, four consumers: %s at 720p; a 360p preview; two small sizes at 5 fps\n",
          name_of_work(options));
  measured &= compare(options, consumers(options));
  if (!measured) throw std::runtime_error("Too few results to measure. Use more --seconds.");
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
       {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &options.seconds, "Play each recipe this long", "7"},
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
  jit::test::play_scenes(options);
  return 0;
} catch (const std::exception& error) {
  g_printerr("demo: %s\n", error.what());
  return 1;
}
