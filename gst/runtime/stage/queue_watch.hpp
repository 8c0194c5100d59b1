// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <memory>
#include <vector>

#include "gst/base/handles.hpp"
#include "gst/base/probe.hpp"
#include "gst/runtime/stage/control.hpp"

namespace jit {

/// Makes a stock `queue` in a paced domain a stage, by giving it a control unit.
///
/// The work behind a queue is otherwise invisible until the queue is full, a second of lag later.
/// The watch only looks on, but needs the `underrun` signal, so `silent` is off while it lasts.
class QueueWatch {
 public:
  /// A queue has one watch, however many stages feed it.
  static std::shared_ptr<QueueWatch> of(GstElement* queue);

  explicit QueueWatch(GstElement* queue);
  ~QueueWatch();
  QueueWatch(const QueueWatch&) = delete;
  QueueWatch& operator=(const QueueWatch&) = delete;

  [[nodiscard]] Control& control() const { return *control_; }

 private:
  ObjectPtr<GstElement> queue_;
  bool was_silent_;
  std::shared_ptr<Control> control_;
  std::vector<Probe> probes_;
  gulong underrun_handler_ = 0;
};

}  // namespace jit
