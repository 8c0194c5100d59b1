// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>

#include "gst/core/types/tree.hpp"
#include "gst/runtime/broker/shared_frame.hpp"
#include "gst/runtime/broker/wish.hpp"

namespace jit {

/// How one consumer gets its frames.
struct Route {
  WishPtr wish;
  std::shared_ptr<Step> end;    ///< Null for the source's own frames.
  std::shared_ptr<Step> eager;  ///< The last stateful step, which must see every frame in order.
  /// Set if its rate is not the source's: the field of the caps, and its value.
  std::optional<std::pair<std::string, types::Value>> rate;
  double wished_rate = 0;  ///< Frames a second, if the wish fixes that.
  bool stretched = false;  ///< It gets more pixels, samples or frames than the source has.
  bool decoded = false;    ///< It gets the pictures of a decoder, by that one's own routing.
  std::string refusal;     ///< Why it cannot be served, if so.

  /// Zero if it is the source's, or variable.
  [[nodiscard]] double rate_a_second() const {
    return rate ? types::magnitude(rate->second).value_or(0) : 0;
  }
};

using RoutePtr = std::shared_ptr<const Route>;

/// The tree of conversions for one set of a source's caps. Frames keep theirs, so none is converted
/// or sent under caps that are not its own.
class Routing {
 public:
  /// `map` is null for unknown media, and `caps` for a stream that has none. A refusal ends with
  /// `map_faults`, since a map that could not be loaded might have served the wish.
  Routing(MapPtr map, CapsPtr caps, std::shared_ptr<Conversions> conversions,
          std::string map_faults);

  [[nodiscard]] const CapsPtr& caps() const { return caps_; }
  /// The source's time between frames. Zero if its caps do not tell.
  [[nodiscard]] Duration period() const { return period_; }

  /// One for the same source that shares no step with this one.
  [[nodiscard]] std::unique_ptr<Routing> twin() const {
    return std::make_unique<Routing>(map_, share(caps_), conversions_, map_faults_);
  }
  /// Whether each frame can be converted.
  [[nodiscard]] bool converts() const { return map_ && !coded_; }
  /// Whether the source has coded video that the map can decode.
  [[nodiscard]] bool decodes() const { return coded_.has_value(); }

  /// Plans anew if `wishes`, among which `wish` must be, are not those of the last call.
  RoutePtr route(const WishPtr& wish, const Wishes& wishes);
  /// Their elements must not outlast the stream: an application may then close its GL display.
  void stop_converters();
  /// The tree, for people to read. Its root is called `source`.
  [[nodiscard]] std::string describe(const Wishes& wishes, const std::string& source = "source");

 private:
  void plan(const Wishes& wishes);
  void count_consumers();
  [[nodiscard]] Route pass_through(const WishPtr& wish) const;
  Route of_coded(const WishPtr& wish, types::FamilyId family);
  Route follow(const WishPtr& wish, types::Pattern pattern, const types::Tree& tree,
               const types::Tree::End& end);
  std::shared_ptr<Step> last_step(const types::Tree& tree, std::size_t vertex,
                                  const types::Pattern& wish);
  std::shared_ptr<Step> step_to(const types::Tree& tree, std::size_t vertex);
  std::shared_ptr<Step> step(std::shared_ptr<Step> parent, const types::Transform* transform,
                             const types::Pattern& target, bool finishes);

  MapPtr map_;
  CapsPtr caps_;
  types::Type source_;
  std::optional<types::FamilyId> coded_;
  const types::Scale* paced_ = nullptr;
  Duration period_{};
  std::shared_ptr<Conversions> conversions_;
  std::string map_faults_;

  std::mutex mutex_;
  Wishes planned_;
  std::map<WishPtr, RoutePtr> routes_;
  /// Steps that a new plan needs again keep their converters, pools and state.
  std::map<std::tuple<const Step*, const types::Transform*, types::Pattern, bool>,
           std::weak_ptr<Step>>
      steps_;
};

}  // namespace jit
