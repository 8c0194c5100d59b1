// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>

#include "plugins/jitnet/directory/directory.hpp"
#include "plugins/jitnet/directory/private_folder.hpp"

namespace jit::net {

std::unique_ptr<Directory::Watch> watch_folder(PrivateFolder place, Directory::Listener listener,
                                               Directory::Trouble trouble);

}  // namespace jit::net
