// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <array>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "gst/core/time.hpp"

namespace jit::test {

/// Compares a process in the last fifth of a soak with itself in the second fifth. Its own memory
/// is all taken at the start.
class Checkup {
 public:
  struct Tally {
    double frames = 0;
    double age_ms = 0;  ///< Summed.
    double calm_frames = 0;
  };
  /// The frames of one camera at one sink.
  struct Stream {
    std::string path;  ///< The same in every room.
    int room;
    std::vector<Tally> rounds;
    bool delivers = false;  ///< In the last seconds.
  };

  explicit Checkup(int rounds);

  Stream& add_stream(const std::string& path, int room);
  /// Trouble that has to happen this often a round for the run to count.
  void expect(const std::string& trouble, double each_round);

  /// Any thread may call these.
  void count(Stream& stream, Duration age);
  void count(const std::string& trouble);

  /// Looks at the process, and says which round it is from now on.
  void sample(int round, Duration into);
  /// One line, with the least that the process has held in that round.
  [[nodiscard]] std::string progress(int round) const;
  /// Prints each claim. True if all hold.
  [[nodiscard]] bool judge() const;

 private:
  /// The heap and the resident memory in KiB, threads, and descriptors.
  using Holdings = std::array<double, 4>;
  struct Trouble {
    double each_round;
    double seen = 0;
  };

  [[nodiscard]] bool judge_holdings() const;
  [[nodiscard]] bool judge_streams() const;
  [[nodiscard]] bool judge_recovery() const;

  mutable std::mutex mutex_;
  int round_ = 0;
  bool calm_ = false;
  bool ending_ = false;
  std::vector<Holdings> least_;
  std::list<Stream> streams_;
  std::map<std::string, Trouble> troubles_;
};

}  // namespace jit::test
