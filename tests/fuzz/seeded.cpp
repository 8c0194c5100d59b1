// SPDX-License-Identifier: LGPL-2.1-or-later

// Gives a reader the same changes of its seeds on every run, with any compiler.

#include <array>
#include <random>

#include "tests/fuzz/reader.hpp"

namespace jit::fuzz {
namespace {

constexpr const char* kDigits = "0123456789";
constexpr std::array kNumbers{"0",
                              "1",
                              "2",
                              "-1",
                              "255",
                              "2147483647",
                              "2147483648",
                              "315359999999999999",
                              "9223372036854775807",
                              "18446744073709551615",
                              "1e-300",
                              "1e300"};

class Mutator {
 public:
  std::string next(const std::vector<std::string>& seeds) {
    std::string bytes = seeds[below(seeds.size())];
    // Text seldom survives a change of a byte, so it mostly gets other numbers and lines.
    const bool is_text = g_utf8_validate_len(bytes.data(), bytes.size(), nullptr) != FALSE;
    for (std::size_t changes = 1 + below(3); changes > 0 && !bytes.empty(); --changes) {
      const std::size_t at = below(bytes.size());
      if (!is_text || below(4) == 0) {
        bytes[at] = static_cast<char>(below(below(2) == 0 ? 18 : 256));
      } else if (below(2) == 0) {
        change_number(bytes, at);
      } else {
        change_line(bytes, at);
      }
    }
    return bytes;
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  void change_number(std::string& text, std::size_t from) {
    const std::size_t start = text.find_first_of(kDigits, from);
    if (start == std::string::npos) return;
    text.replace(start, text.find_first_not_of(kDigits, start) - start,
                 kNumbers.at(below(kNumbers.size())));
  }

  // Removes, doubles or moves it.
  void change_line(std::string& text, std::size_t within) {
    const std::size_t start = text.rfind('\n', within) + 1;
    const std::string line =
        text.substr(start, std::min(text.find('\n', start), text.size()) + 1 - start);
    const std::size_t way = below(3);
    if (way != 0) text.erase(start, line.size());
    if (way != 1) text.insert(text.rfind('\n', below(text.size() + 1)) + 1, line);
  }

  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
};

}  // namespace
}  // namespace jit::fuzz

int main(int argc, char** argv) {
  using namespace jit::fuzz;
  guint64 rounds = 0;
  if (argc != 2 || !g_ascii_string_to_unsigned(argv[1], 10, 1, G_MAXINT, &rounds, nullptr)) {
    g_printerr("usage: %s ROUNDS\n", argv[0]);
    return 2;
  }
  start_gstreamer();
  const std::vector<std::string> inputs = seeds();
  for (const std::string& seed : inputs) FUZZ_REQUIRE(feed(seed));
  Mutator mutator;
  guint64 accepted = 0;
  for (guint64 round = 0; round < rounds; ++round) accepted += feed(mutator.next(inputs)) ? 1 : 0;
  g_print("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " were accepted\n", accepted, rounds);
  // Otherwise the run has tried only the reader's refusals, or none of them.
  return accepted >= rounds / 10 && accepted <= rounds * 9 / 10 ? 0 : 1;
}
