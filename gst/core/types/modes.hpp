// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Which of its modes to ask of a source, given what its consumers wish.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gst/core/types/type_map.hpp"

namespace jit::types {

/// What a conversion cannot add to a picture.
struct Quality {
  static constexpr int kUsualDepth = 8;

  int depth = 0;  ///< Bits for each component.
  bool colour = false;
};

/// What a map's types do not tell of their medium. The defaults suit one that has no pictures.
struct Medium {
  /// The least that any type of the pattern has. Nothing if the pattern leaves that open.
  std::function<std::optional<Quality>(const Pattern&)> quality = [](const Pattern&) {
    return std::optional<Quality>();
  };
  /// The part of a wish that this source would fill, which leaves out any borders.
  std::function<Pattern(const Pattern&, const Type&)> content =
      [](const Pattern& wish, const Type& /*source*/) { return wish; };
};

/// What a consumer misses in a mode, from the least harm up. A grey picture is true as far as it
/// goes, but 8 bits that are passed off as 16 are false measurements.
enum class Lack : std::uint8_t { kNone, kRate, kSize, kColour, kDepth, kDepthAndColour, kType };

struct Want {
  Pattern pattern;       ///< With no domain, it takes anything. Otherwise it must be in the map.
  bool settled = false;  ///< It has had this size from the source, and must not be scaled up now.
};

/// How well a mode serves the consumers. Lower is better, and earlier fields count first. Distances
/// on scales are sums of logarithms.
struct Fit {
  std::vector<Lack> made_up;  ///< The worst first.
  double lowered = 0;         ///< Below an open or settled size, or any scale that is not paced.
  double shortfall = 0;       ///< Below what the wishes state.
  double slowed = 0;          ///< Below an open rate.
  int avoided = 0;
  double excess = 0;  ///< On the scales that are not paced.
  int uncovered = 0;  ///< Wishes for a better family.
  double excess_rate = 0;
  std::size_t height = 0;  ///< The families that it covers, if it covers every wish.

  /// Whether some consumer would be worse off with this than with `other`.
  [[nodiscard]] bool lacks(const Fit& other) const;
  auto operator<=>(const Fit&) const = default;
};

struct Mode {
  Pattern pattern;  ///< An offer, narrowed to what is wished.
  Fit fit;
  std::vector<Lack> lacks;  ///< For each consumer: what it would not miss if it were alone.
};

/// A consumer that fixes nothing on a scale is to get what the source would give it alone. That is
/// in the first offer that suits it. Where that offer has several values, only the source knows
/// which it prefers, so the mode keeps all that are enough for the other consumers.
class ModeChoice {
 public:
  /// `offers` are in the source's order of preference.
  ModeChoice(const TypeMap& map, std::span<const Pattern> offers, std::span<const Want> wants,
             Medium medium = {});

  /// The smallest sufficient mode, or else the one that falls least short. Ties go to the cheapest
  /// tree, and then to the earliest offer. Nothing if no offer is in the map.
  [[nodiscard]] std::optional<Mode> best() const;
  /// Of the mode that the source is in. Nothing if that is not in the map.
  [[nodiscard]] std::optional<Fit> fit_of(const Type& mode) const;

 private:
  struct Offer {
    FamilyId family;
    Pattern pattern;
    Quality quality;
  };
  struct Consumer {
    Want want;
    FamilySet families;
    Quality quality;
    bool adjustable = true;  ///< A conversion can lead to it from another point on the scales.
    /// For each attribute of the scales that it leaves open: what it might get alone, if known.
    std::map<std::string, std::optional<Allowed>> open;
  };
  struct Need;

  [[nodiscard]] Offer offer_of(FamilyId family, Pattern pattern) const;
  [[nodiscard]] Consumer consumer_of(const Want& want) const;
  [[nodiscard]] int least_depth_for(const Pattern& wish) const;
  [[nodiscard]] const Offer* offer_alone(const Pattern& wish) const;
  [[nodiscard]] Lack made_up(const Offer& offer, const Consumer& consumer) const;
  [[nodiscard]] Lack lack_in(const Offer& offer, const Consumer& consumer) const;
  [[nodiscard]] Need need_for(const Scale& scale, const std::string& name,
                              std::span<const Pattern> contents) const;
  static void meet(const Need& need, const Scale& scale, const std::string& name, bool running,
                   Mode& mode);
  [[nodiscard]] Fit fit_of_family(const Offer& offer) const;
  [[nodiscard]] Mode narrow(const Offer& offer, bool running) const;
  [[nodiscard]] Type likely_type(const Pattern& mode) const;

  const TypeMap& map_;
  Medium medium_;
  std::vector<Offer> offers_;
  std::vector<Consumer> consumers_;
};

}  // namespace jit::types
