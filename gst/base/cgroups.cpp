// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/base/cgroups.hpp"

#include <algorithm>
#include <fstream>

namespace jit {

std::optional<double> cgroup_limit(const std::filesystem::path& root, const std::string& controller,
                                   const LimitReader& read) {
  namespace fs = std::filesystem;
  std::optional<double> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() &&
        ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    const fs::path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller);
    // In a container, the path may be the host's while the mount is the group itself.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const std::optional<double> limit = read(mount / group))
        tightest = std::min(*limit, tightest.value_or(*limit));
      if (group.empty()) break;
    }
  }
  return tightest;
}

}  // namespace jit
