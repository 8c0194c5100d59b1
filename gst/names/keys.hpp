// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// CURVE keys, in Z85, and their files.

#include <string>
#include <vector>

namespace jit::net {

struct KeyPair {
  std::string public_key;
  std::string secret_key;

  bool operator==(const KeyPair&) const = default;
};

// These throw NetError.
/// Writes the secret key to `path` and the public one to `path`.pub. Neither may exist.
KeyPair make_key_files(const std::string& path);
KeyPair read_secret_key(const std::string& path);
/// A file of one or more public keys.
std::vector<std::string> read_public_keys(const std::string& path);

}  // namespace jit::net
