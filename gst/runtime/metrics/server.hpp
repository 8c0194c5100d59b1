// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <functional>
#include <string>

namespace jit {

/// Answers GET /metrics at `address`, such as 127.0.0.1:9464, with what `page` returns, on threads
/// of its own and until the process ends. Throws a std::runtime_error with a sentence for the user.
void serve_metrics(const std::string& address, std::function<std::string()> page);

}  // namespace jit
