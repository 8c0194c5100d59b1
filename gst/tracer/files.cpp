// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/tracer/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "gst/base/handles.hpp"

namespace jit {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const std::string& what, const std::string& path, int error) {
  throw std::runtime_error(what + " cannot be written to " + path + ": " + g_strerror(error));
}

fs::file_status own_status(const std::string& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored);
}

}  // namespace

void save(const std::string& what, const std::string& path, const std::string& text) {
  // A link, a pipe or a device must stay what it is.
  const fs::file_status status = own_status(path);
  if (!fs::exists(status) || fs::is_regular_file(status)) {
    constexpr int kAnyone = 0666;
    if (g_file_set_contents_full(path.c_str(), text.data(), std::ssize(text),
                                 G_FILE_SET_CONTENTS_CONSISTENT, kAnyone, nullptr)) {
      return;
    }
  }
  std::ofstream file(path);
  if (!(file << text << std::flush)) refuse(what, path, errno);
}

void try_saving(const std::string& what, const std::string& path) {
  std::error_code ignored;
  // Opening and closing a pipe would end its reader.
  if (fs::is_fifo(path, ignored)) {
    if (access(path.c_str(), W_OK) != 0) refuse(what, path, errno);
    return;
  }
  const bool existed = fs::exists(own_status(path));
  if (!std::ofstream(path, std::ios::app)) refuse(what, path, errno);
  if (!existed) fs::remove(path, ignored);
}

}  // namespace jit
