// SPDX-License-Identifier: LGPL-2.1-or-later

// The decoder of links.

#include "tests/fuzz/reader.hpp"
#include "tests/support/wire_samples.hpp"

namespace jit::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> all = test::wire_samples();
  for (std::string& each : test::meta_samples()) all.push_back(std::move(each));
  for (std::string& each : test::service_samples()) all.push_back(std::move(each));
  for (std::string& each : test::loan_samples()) all.push_back(std::move(each));
  return all;
}

bool feed(std::string_view bytes) { return test::digest(bytes); }

}  // namespace jit::fuzz
