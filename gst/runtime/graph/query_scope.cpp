// SPDX-License-Identifier: LGPL-2.1-or-later
#include "gst/runtime/graph/query_scope.hpp"

#include <map>
#include <utility>

namespace jit {

struct Visit::Record {
  bool open = false;
  bool closed_before = false;
  QueryPtr answer;
};

namespace {

struct Journey {
  std::map<std::pair<const void*, GstQueryType>, Visit::Record> records;
  int depth = 0;
};

Journey& journey() {
  thread_local Journey journey;
  return journey;
}

}  // namespace

Visit::Visit(const void* join, GstQuery* query)
    : record_(journey().records[{join, GST_QUERY_TYPE(query)}]),
      cycle_(std::exchange(record_.open, true)) {
  ++journey().depth;
}

Visit::~Visit() {
  record_.open = cycle_;
  record_.closed_before = true;
  if (--journey().depth == 0) journey().records.clear();
}

bool Visit::is_repeat() const { return record_.closed_before; }

GstQuery* Visit::earlier_answer() const { return record_.answer.get(); }

void Visit::remember(GstQuery* answered) { record_.answer.reset(gst_query_copy(answered)); }

}  // namespace jit
