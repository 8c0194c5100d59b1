// SPDX-License-Identifier: LGPL-2.1-or-later

// A reader under libFuzzer. See scripts/fuzz.sh.

#include <filesystem>
#include <fstream>

#include "tests/fuzz/reader.hpp"

// The first argument is the corpus, or else one input to try again.
// NOLINTNEXTLINE(readability-identifier-naming,readability-non-const-parameter)
extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  jit::fuzz::start_gstreamer();
  if (*count < 2 || !std::filesystem::is_directory((*words)[1])) return 0;
  const std::filesystem::path corpus = (*words)[1];
  int number = 0;
  for (const std::string& seed : jit::fuzz::seeds())
    std::ofstream(corpus / ("seed" + std::to_string(number++)), std::ios::binary) << seed;
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  jit::fuzz::feed({bytes, size});
  return 0;
}
