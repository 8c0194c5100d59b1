// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "gst/base/handles.hpp"

namespace jit {

/// False, with a warning, if the element is past READY and so cannot take this property now.
bool can_rebuild(GstElement* element, const char* property);

/// The mixer at the start of a bin that was built for Role::kMixer.
ObjectPtr<GstElement> find_mixer(GstElement* bin);

/// A property that holds a launch description for an element to wrap.
class Description {
 public:
  enum class Role : std::uint8_t { kSource, kFilter, kMixer };

  Description(const char* property, Role role) : property_(property), role_(role) {}

  /// Null and the empty text both mean none.
  void set(const char* text);
  /// Null if none is set.
  [[nodiscard]] StringPtr text() const;

  /// A new bin with a "src" pad, for a filter a "sink" pad, and for a source with audio beside its
  /// video an "audio" pad. Null if no description is set or it is bad.
  ObjectPtr<GstElement> build();
  /// Whether the last build works for one run only: the parser links late pads just once.
  [[nodiscard]] bool single_use() const { return single_use_; }
  /// Why the last build has failed. Empty if it has not.
  [[nodiscard]] std::string cause() const;
  /// A property cannot fail, so this posts the last build's error later, at a state change.
  /// True if there was none.
  bool check(GstElement* owner) const;

 private:
  const char* property_;
  Role role_;
  std::atomic<bool> single_use_ = false;

  mutable std::mutex mutex_;
  std::string text_;
  ErrorPtr error_;
};

}  // namespace jit
