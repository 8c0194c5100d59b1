// SPDX-License-Identifier: LGPL-2.1-or-later

// The wire's decoder under libFuzzer. See scripts/fuzz.sh.

#include <filesystem>
#include <fstream>

#include "tests/support/wire_samples.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** words) {
  gst_init(nullptr, nullptr);
  g_log_set_always_fatal(static_cast<GLogLevelFlags>(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING));
  const std::filesystem::path corpus = (*words)[1];
  int number = 0;
  for (const std::string& sample : jit::test::wire_samples())
    std::ofstream(corpus / ("sample" + std::to_string(number++)), std::ios::binary) << sample;
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  jit::test::digest({bytes, size});
  return 0;
}
