// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/soak/checkup.hpp"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <span>

#include "gst/base/handles.hpp"
#include "tests/soak/plan.hpp"

namespace jit::test {
namespace {

struct Resource {
  const char* name;
  double most_growth;
  bool counted;
};
// Resident memory also grows as the heap's free space is first touched. A count may not grow at
// all, but differs a little from round to round, so its early figure is the highest round's.
constexpr std::array kResources{Resource{"heap, KiB", 1.02, false},
                                Resource{"resident memory, KiB", 1.05, false},
                                Resource{"threads", 1, true}, Resource{"descriptors", 1, true}};
// A path is the mean of all rooms. One stream's age also depends on its cameras' phases, which a
// restart changes.
constexpr double kMostPathDrift = 1.10;
constexpr double kMostStreamDrift = 1.25;
constexpr double kLeastRate = 0.9;
constexpr double kLeastRecoveryPercent = 70;
constexpr Duration kLastSeconds = 3s;

double entries_in(const char* folder) {
  return static_cast<double>(std::distance(std::filesystem::directory_iterator(folder), {}));
}

double heap_kib() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / 1024;
}

double resident_kib() {
  double pages = NAN;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize() / 1024;
}

// The first fifth is left out: caches and pools of threads fill in it.
template <class Figure>
std::array<std::span<const Figure>, 2> early_and_late(const std::vector<Figure>& rounds) {
  const std::size_t fifth = std::max<std::size_t>(rounds.size() / 5, 1);
  return {std::span(rounds).subspan(fifth, fifth), std::span(rounds).last(fifth)};
}

struct Course {
  void add(const Checkup::Stream& stream) {
    const auto windows = early_and_late(stream.rounds);
    for (const auto& [sum, rounds] : {std::pair(&early, windows[0]), {&late, windows[1]}}) {
      for (const Checkup::Tally& each : rounds)
        *sum = {.frames = sum->frames + each.frames, .age_ms = sum->age_ms + each.age_ms};
    }
  }
  [[nodiscard]] double early_ms() const { return early.age_ms / early.frames; }
  [[nodiscard]] double late_ms() const { return late.age_ms / late.frames; }

  Checkup::Tally early;
  Checkup::Tally late;
};

// NaN, which is what no frames give, fails.
bool within(const std::string& what, double early, double late, double least, double most) {
  const double ratio = late / early;
  const bool holds = ratio >= least && ratio <= most;
  g_print("  %-5s %-44s %8.0f %8.0f %7.3f   %.2f to %.2f\n", holds ? "ok" : "SHORT", what.c_str(),
          early, late, ratio, least, most);
  return holds;
}

bool at_least(const std::string& what, double value, double least) {
  g_print("  %-5s %s: %.0f, at least %.0f\n", value >= least ? "ok" : "SHORT", what.c_str(), value,
          least);
  return value >= least;
}

}  // namespace

Checkup::Checkup(int rounds) : least_(rounds) {
  for (Holdings& each : least_) each.fill(std::numeric_limits<double>::infinity());
}

Checkup::Stream& Checkup::add_stream(const std::string& path, int room) {
  return streams_.emplace_back(Stream{path, room, std::vector<Tally>(least_.size())});
}

void Checkup::expect(const std::string& trouble, double each_round) {
  troubles_.emplace(trouble, Trouble{each_round});
}

void Checkup::count(Stream& stream, Duration age) {
  const std::scoped_lock lock(mutex_);
  stream.rounds[round_].frames += 1;
  stream.rounds[round_].age_ms += 1000 * to_seconds(age);
  stream.rounds[round_].calm_frames += calm_ ? 1 : 0;
  stream.delivers = ending_;
}

void Checkup::count(const std::string& trouble) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = troubles_.find(trouble); found != troubles_.end()) found->second.seen += 1;
}

// The least in a round leaves out the frames and the visitors of the moment, and keeps a leak.
void Checkup::sample(int round, Duration into) {
  const Holdings held{heap_kib(), resident_kib(), entries_in("/proc/self/task"),
                      entries_in("/proc/self/fd")};
  const std::scoped_lock lock(mutex_);
  round_ = round;
  ending_ = round + 1 == std::ssize(least_) && into >= kRound - kLastSeconds;
  calm_ = into >= (kTrouble + kRound) / 2;
  // A cut link frees memory, so only the calm counts.
  if (!calm_) return;
  std::ranges::transform(least_[round], held, least_[round].begin(), std::ranges::min);
}

std::string Checkup::progress(int round) const {
  const std::scoped_lock lock(mutex_);
  double frames = 0;
  for (const Stream& each : streams_) frames += each.rounds[round].frames;
  const auto& [heap, resident, threads, descriptors] = least_[round];
  return StringPtr(g_strdup_printf("heap %.0f KiB, resident %.0f KiB, %.0f threads, "
                                   "%.0f descriptors, %.0f frames",
                                   heap, resident, threads, descriptors, frames))
      .get();
}

bool Checkup::judge() const {
  const std::scoped_lock lock(mutex_);
  g_print("  %-50s %8s %8s %7s   %s\n", "", "early", "late", "ratio", "allowed");
  bool holds = judge_holdings();
  holds &= judge_streams();
  holds &= judge_recovery();
  for (const auto& [name, trouble] : troubles_)
    holds &= at_least(name, trouble.seen, trouble.each_round * static_cast<double>(least_.size()));
  return holds;
}

bool Checkup::judge_holdings() const {
  const auto [early, late] = early_and_late(least_);
  bool holds = true;
  for (std::size_t i = 0; i < kResources.size(); ++i) {
    const auto sorted = [i](std::span<const Holdings> rounds) {
      std::vector<double> values;
      for (const Holdings& each : rounds) values.push_back(each.at(i));
      std::ranges::sort(values);
      return values;
    };
    const std::vector<double> before = sorted(early);
    const std::size_t middle = (before.size() - 1) / 2;
    const auto& [name, most_growth, counted] = kResources.at(i);
    holds &= within(name, counted ? before.back() : before[middle], sorted(late)[middle], 0,
                    most_growth);
  }
  return holds;
}

bool Checkup::judge_streams() const {
  std::map<std::string, Course> paths;
  Course all;
  Course worst;
  std::string worst_name;
  double worst_drift = -1;
  for (const Stream& stream : streams_) {
    const std::string name = stream.path + " " + std::to_string(stream.room);
    if (!stream.delivers) g_print("        %s has stopped\n", name.c_str());
    paths[stream.path].add(stream);
    all.add(stream);
    Course own;
    own.add(stream);
    const double drift = std::abs(std::log(own.late_ms() / own.early_ms()));
    if (std::isnan(drift) || drift > worst_drift)
      std::tie(worst, worst_name, worst_drift) = std::tuple(own, name, drift);
  }

  bool holds = true;
  for (const auto& [path, course] : paths) {
    holds &= within("latency, ms: " + path, course.early_ms(), course.late_ms(), 1 / kMostPathDrift,
                    kMostPathDrift);
  }
  holds &= within("the stream that moved most: " + worst_name, worst.early_ms(), worst.late_ms(),
                  1 / kMostStreamDrift, kMostStreamDrift);
  holds &= within("frames", all.early.frames, all.late.frames, kLeastRate, 1 / kLeastRate);
  holds &= at_least("streams that deliver at the end",
                    static_cast<double>(std::ranges::count(streams_, true, &Stream::delivers)),
                    static_cast<double>(streams_.size()));
  return holds;
}

// A stream that trouble has left slow would be lost in the sums.
bool Checkup::judge_recovery() const {
  std::map<std::string, double> usual;
  for (const Stream& stream : streams_) {
    const auto alike = std::ranges::count(streams_, stream.path, &Stream::path);
    for (const Tally& each : stream.rounds)
      usual[stream.path] += each.calm_frames / static_cast<double>(alike * std::ssize(least_));
  }
  double worst = std::numeric_limits<double>::infinity();
  std::string where;
  for (const Stream& stream : streams_) {
    for (std::size_t round = 0; round < stream.rounds.size(); ++round) {
      const double percent =
          100 * stream.rounds[round].calm_frames / std::max(usual[stream.path], 1.0);
      if (percent >= worst) continue;
      worst = percent;
      where = stream.path + " " + std::to_string(stream.room) + " in round " +
              std::to_string(round + 1);
    }
  }
  return at_least("the worst recovery, in % of the usual rate (" + where + ")", worst,
                  kLeastRecoveryPercent);
}

}  // namespace jit::test
