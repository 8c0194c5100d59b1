// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <functional>

#include "gst/core/control/admission.hpp"

namespace jit {

enum class SkipSetting : std::uint8_t { kAuto, kAny, kKeyframe, kNever };
enum class LiveSetting : std::uint8_t { kAuto, kTrue, kFalse };

struct GateSettings : Settings {
  SkipSetting skip = SkipSetting::kAuto;
  LiveSetting live = LiveSetting::kAuto;
  /// A subscriber records the frames, which the gate cannot see for itself. It is no property.
  bool records = false;
};

/// A gate, or what stands for one in another process.
class Configurable {
 public:
  virtual ~Configurable() = default;
  [[nodiscard]] virtual GateSettings settings() const = 0;
  virtual void configure(const std::function<void(GateSettings&)>& change) = 0;
};

}  // namespace jit
