// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace jit {

/// The processors that the process may really use, by its affinity and its cgroups' quotas.
std::size_t usable_processors();

/// The tightest quota, in processors, of the process's cgroups and those above them, in either
/// version. Nothing if there is none. `root` stands for "/".
std::optional<double> processor_quota(const std::filesystem::path& root);

}  // namespace jit
