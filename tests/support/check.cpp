// SPDX-License-Identifier: LGPL-2.1-or-later

#include "tests/support/check.hpp"

#include <cstdlib>
#include <utility>
#include <vector>

namespace jit::test {
namespace {

auto& registered() {
  static std::vector<std::pair<const char*, void (*)(int)>> tests;
  return tests;
}

}  // namespace

bool register_test(const char* name, void (*body)(int)) noexcept {
  registered().emplace_back(name, body);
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
  for (const auto& [test_name, body] : jit::test::registered()) {
    _tcase_add_test(cases, body, test_name, 0, 0, 0, 1);
  }
  // Not gst_check_run_suite(), whose own lines would break the TAP output.
  SRunner* runner = srunner_create(suite);
  srunner_run_all(runner, CK_ENV);
  const int failed = srunner_ntests_failed(runner);
  srunner_free(runner);
  return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
