// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include "gst/base/handles.hpp"

namespace jit {

/// The scope in which a join passes a query on.
///
/// A query takes every path through a graph: 2^n for n diamonds in a row, and no end of them in a
/// cycle. So joins remember their answers until the first that the query has reached returns.
class Visit {
 public:
  Visit(const void* join, GstQuery* query);
  ~Visit();
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

  /// The query has come round to a join that is still passing it on.
  [[nodiscard]] bool is_cycle() const { return cycle_; }
  /// It has been here before, by another path.
  [[nodiscard]] bool is_repeat() const;
  /// What it was answered with then. Null if it failed.
  [[nodiscard]] GstQuery* earlier_answer() const;
  void remember(GstQuery* answered);

  struct Record;

 private:
  Record& record_;
  bool cycle_;
};

}  // namespace jit
