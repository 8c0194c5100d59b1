// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>

#include "gst/names/directory/directory.hpp"
#include "gst/names/directory/private_folder.hpp"

namespace jit::net {

std::unique_ptr<Directory::Watch> watch_folder(PrivateFolder place, Directory::Listener listener,
                                               Directory::Trouble trouble);

}  // namespace jit::net
