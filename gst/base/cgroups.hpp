// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace jit {

/// Reads one cgroup's limit from its folder. Nothing if it has none.
using LimitReader = std::function<std::optional<double>(const std::filesystem::path&)>;

/// The lowest limit of the process's cgroups for a `controller` such as "cpu", and of those above
/// them, in either version. Nothing if there is none. `root` stands for "/".
std::optional<double> cgroup_limit(const std::filesystem::path& root, const std::string& controller,
                                   const LimitReader& read);

}  // namespace jit
