// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>
#include <string>

#include "gst/names/directory/directory.hpp"

namespace jit::net {

/// The directory of one host, which needs no daemon. An empty `path` is the default folder.
std::shared_ptr<Directory> open_folder_directory(const std::string& path, const std::string& group);

}  // namespace jit::net
