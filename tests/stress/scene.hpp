// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <chrono>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "gst/base/handles.hpp"
#include "tests/stress/author.hpp"
#include "tests/support/pipeline.hpp"

namespace jit::stress {

using ElementPtr = ObjectPtr<GstElement>;
using Elements = std::vector<ElementPtr>;

std::string name_of(gpointer object);
std::string_view factory_of(GstElement* element);
ObjectPtr<GstPad> pad_of(GstElement* element, const char* name);

/// A round's pipelines, and the inputs and consumers that come and go in them.
class Scene {
 public:
  /// The publisher, if there is one, is the first.
  explicit Scene(Dice dice);
  ~Scene();
  Scene(const Scene&) = delete;
  Scene& operator=(const Scene&) = delete;

  // Any thread may call these.
  [[nodiscard]] Author& author() { return author_; }
  [[nodiscard]] Elements pipelines() const;
  /// At any depth: those of these factories, and those whose names begin with `role`.
  [[nodiscard]] Elements made_by(std::initializer_list<std::string_view> factories) const;
  [[nodiscard]] Elements named(std::string_view role) const;
  [[nodiscard]] Elements ours() const;
  /// How many errors and ends have been posted.
  [[nodiscard]] unsigned errors() const { return errors_; }
  [[nodiscard]] unsigned ends() const { return ends_; }

  /// Gives a join another input, or a broker another consumer.
  void attach(GstElement* hub);
  /// Removes one of those, if there is any, in one of the ways that applications do.
  void detach(Dice& dice);
  /// Sees to it that every join has an input and every broker a consumer.
  void complete();
  /// Lets time pass, and does an application's duties.
  void wait(std::chrono::microseconds time);

 private:
  struct Part {
    ElementPtr hub;
    ObjectPtr<GstPad> pad;  ///< The hub's.
    ElementPtr bin;
  };

  [[nodiscard]] Elements all() const;
  void populate(GstElement* bin, unsigned depth);
  void attach(GstElement* hub, unsigned depth);
  void see(GstMessage* message);

  Dice dice_;
  Author author_;
  std::atomic<unsigned> errors_ = 0;
  std::atomic<unsigned> ends_ = 0;
  std::list<test::Pipeline> pipelines_;
  std::vector<Part> parts_;
  unsigned parts_made_ = 0;
};

}  // namespace jit::stress
