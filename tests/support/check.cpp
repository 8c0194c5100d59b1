// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/support/check.hpp"

#include <cstdlib>
#include <vector>

namespace jit::test {
namespace {

struct Test {
  std::string name;
  const char* element;
  void (*body)(int);
};

auto& registered() {
  static std::vector<Test> tests;
  return tests;
}

// Check knows of no skipping, but its TAP line for a test ends in the name.
void skip_if_missing(Test& test) {
  if (test.element == nullptr || g_getenv("JIT_SKIP_MISSING") == nullptr ||
      ObjectPtr<GstElementFactory>(gst_element_factory_find(test.element)))
    return;
  test.name += std::string(" # SKIP there is no ") + test.element;
  test.body = [](int) {};
}

}  // namespace

bool register_test(const char* name, const char* element, void (*body)(int)) noexcept {
  registered().push_back({name, element, body});
  return true;
}

void report_failure(const char* file, int line, const std::string& what) {
  _ck_assert_failed(file, line, "", "%s", what.c_str(), nullptr);
  std::abort();
}

}  // namespace jit::test

int main(int argc, char** argv) {
  const jit::StringPtr name(g_path_get_basename(argv[0]));
  gst_check_init(&argc, &argv);
  Suite* suite = suite_create(name.get());
  TCase* cases = tcase_create("general");
  suite_add_tcase(suite, cases);
  for (auto& test : jit::test::registered()) {
    jit::test::skip_if_missing(test);
    _tcase_add_test(cases, test.body, test.name.c_str(), 0, 0, 0, 1);
  }
  // Not gst_check_run_suite(), whose own lines would break the TAP output.
  SRunner* runner = srunner_create(suite);
  srunner_run_all(runner, CK_ENV);
  const int failed = srunner_ntests_failed(runner);
  srunner_free(runner);
  return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
