// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// GstCheck, with tests that register themselves and checks that print both sides.

#include <gst/check/gstcheck.h>
#include <gst/check/gstharness.h>
#undef fail  // The standard streams have a method of that name.

#include <functional>
#include <memory>
#include <sstream>
#include <string>

#include "gst/base/handles.hpp"

namespace jit::test {

using HarnessPtr = std::unique_ptr<GstHarness, Releaser<gst_harness_teardown>>;

bool register_test(const char* name, const char* element, void (*body)(int)) noexcept;
/// Ends the test.
[[noreturn]] void report_failure(const char* file, int line, const std::string& what);

template <class Relation, class Left, class Right>
void check_relation(const Left& left, const Right& right, const char* text, const char* file,
                    int line) {
  if (Relation()(left, right)) return;
  std::ostringstream what;
  what << text << " fails for " << left << " and " << right;
  report_failure(file, line, what.str());
}

struct Contains {
  bool operator()(const std::string& whole, const std::string& part) const {
    return whole.find(part) != std::string::npos;
  }
};

}  // namespace jit::test

#define TEST_CASE(name) TEST_CASE_WITH(nullptr, name)
/// For an element that some distributions lack. With JIT_SKIP_MISSING set, it is skipped there.
#define TEST_CASE_WITH(element, name)                                                \
  void name(int);                                                                    \
  [[maybe_unused]] const bool name##_known = register_test(#name, element, &(name)); \
  void name(int)

#define CHECK(condition) \
  ((condition) ? void() : jit::test::report_failure(__FILE__, __LINE__, #condition " is false"))
#define CHECK_RELATION(Relation, left, sign, right) \
  jit::test::check_relation<Relation>(left, right, #left " " sign " " #right, __FILE__, __LINE__)
#define CHECK_EQ(left, right) CHECK_RELATION(std::equal_to<>, left, "==", right)
#define CHECK_LE(left, right) CHECK_RELATION(std::less_equal<>, left, "<=", right)
#define CHECK_GE(left, right) CHECK_RELATION(std::greater_equal<>, left, ">=", right)
#define CHECK_CONTAINS(left, right) CHECK_RELATION(jit::test::Contains, left, "contains", right)
