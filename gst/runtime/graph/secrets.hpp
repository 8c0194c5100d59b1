// SPDX-License-Identifier: LGPL-2.1-or-later

// Keeps passwords out of messages and logs.

#pragma once

#include <gst/gst.h>

#include <string>
#include <string_view>

#include "gst/base/handles.hpp"

namespace jit {

/// With *** for the user and password of each URL, and for the value of each property or parameter
/// that is named like a secret, such as `user-pw`, `passphrase` and `?token=`.
std::string without_secrets(std::string_view text);
/// For the parser's complaint about a description, which may quote a mere piece of a password.
std::string without_secrets_of(std::string_view description, std::string_view complaint);

/// A copy with no secrets in its strings, errors and inner structures. Null if it has none.
StructurePtr without_secrets(const GstStructure* fields);
/// The same message, or one like it.
MessagePtr without_secrets(MessagePtr message);

}  // namespace jit
