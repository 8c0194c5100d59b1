// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <memory>

#include "gst/names/directory/directory.hpp"
#include "gst/names/directory/folder_choice.hpp"

namespace jit::net {

/// Lists an entry in a folder, and again within a second whenever its files are removed, as logind
/// and cleaners of temporary files do. See Directory::add().
std::unique_ptr<Directory::Registration> list_in_folder(FolderChoice folders, const Entry& entry,
                                                        Directory::Trouble trouble,
                                                        Directory::Listen listen);

}  // namespace jit::net
