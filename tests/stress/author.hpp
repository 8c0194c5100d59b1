// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/stress/dice.hpp"

namespace jit::stress {

// The names of the stock elements that actions look for begin with these.
constexpr const char* kCamera = "camera";  ///< A source.
constexpr const char* kMode = "mode";      ///< The capsfilter behind one.
constexpr const char* kWish = "wish";      ///< A broker's consumer's capsfilter.
constexpr const char* kWork = "work";      ///< An identity that takes time.
constexpr const char* kScreen = "screen";  ///< A sink.
/// The element at the open end of an input or a consumer.
constexpr const char* kPlug = "plug";

/// For each frame of a file, which would otherwise take a whole processor.
constexpr unsigned kReadingMicroseconds = 500;

/// Makes up launch descriptions that fit together: all of one round carry one medium. Joins and
/// brokers are left for the scene to give inputs and consumers.
class Author {
 public:
  explicit Author(Dice dice);

  /// One pipeline, or a publisher and then its subscribers.
  std::vector<std::string> pipelines();
  /// `depth` is the number of joins and brokers that it is nested in.
  std::string input(unsigned depth);
  std::string consumer(unsigned depth);
  /// Whether the next consumer skips nothing, and so begins with the history.
  bool records();

  /// Values for the properties `source`, and `element` of a filter and of a join, which may be
  /// empty.
  std::string camera();
  std::string wrapped();
  std::string mixer();

  // Any thread may call these.
  /// Caps that every camera can make, and that every consumer can be given.
  [[nodiscard]] std::string mode(Dice& dice) const;
  [[nodiscard]] std::string wish(Dice& dice) const;
  [[nodiscard]] std::string usual_mode() const;

 private:
  enum class Medium : std::uint8_t { kVideo, kCoded, kH264, kSound };

  std::string named(const char* factory, const char* role);
  std::string pool();
  std::string history();
  std::string wishes();
  std::string join(const std::string& name);
  std::string head(unsigned depth);
  std::string diamond();
  std::string detector();
  std::string stages();
  std::string tail(unsigned depth);

  Dice dice_;
  Dice options_;  ///< For choices that leave the shape of the graph alone.
  Medium medium_;
  unsigned live_in_eight_;
  unsigned names_ = 0;
};

}  // namespace jit::stress
