// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/folder_choice.hpp"

#include <glib.h>
#include <sys/un.h>

#include "gst/names/directory/entry_files.hpp"
#include "gst/names/directory/entry_format.hpp"

namespace jit::net {
namespace {

namespace fs = std::filesystem;

// A relative path would mean another place to each process.
std::optional<fs::path> path_in(const char* variable) {
  const char* value = g_getenv(variable);
  if (value == nullptr || !g_path_is_absolute(value)) return std::nullopt;
  const fs::path path = fs::path(value).lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

// As systemd's PrivateTmp and pam_tmpdir set it, for some of a user's processes and not for others.
bool is_systems_own(const fs::path& temporary) {
  return temporary == "/tmp" || temporary == "/var/tmp" || temporary.parent_path() == "/tmp/user";
}

// /dev/shm is the one place that a service sees as a shell does, whatever its PrivateTmp,
// ProtectHome and ProtectSystem, and that needs no login. But a process that was given a temporary
// or runtime directory of its own, as in a test or a sandbox, keeps to that.
std::vector<fs::path> folders_of_user() {
  const std::string name = "gst-jit-user-" + std::to_string(geteuid());
  const fs::path shared = fs::path("/dev/shm") / name;
  const std::optional<fs::path> runtime = path_in("XDG_RUNTIME_DIR");
  std::optional<fs::path> temporary = path_in("TMPDIR");
  if (temporary && is_systems_own(*temporary)) temporary.reset();
  if (!runtime && temporary) return {*temporary / name};
  if (!runtime) return {shared, fs::path("/tmp") / name};
  const fs::path own = *runtime / "gst-jit";
  if (runtime->parent_path() == "/run/user") return {shared, own};
  if (temporary) return {*temporary / name, own};
  return {own};
}

fs::path folder_of_group(const std::string& group) {
  const gid_t id = find_group(group);
  const fs::path temporary = path_in("TMPDIR").value_or("/tmp");
  // With a TMPDIR for each user, the members would silently miss each other.
  struct stat status{};
  if (stat(temporary.c_str(), &status) == 0 &&
      (status.st_mode & (status.st_gid == id ? S_IXGRP : S_IXOTH)) == 0) {
    throw NetError("The group " + group + " cannot enter the temporary directory " +
                   temporary.native() + ". Unset TMPDIR, or give the path of a folder.");
  }
  return temporary / ("gst-jit-group-" + std::to_string(id));
}

}  // namespace

FolderChoice::FolderChoice(const std::string& path, const std::string& group) {
  if (!path.empty() || !group.empty()) {
    folders_.emplace_back(path.empty() ? folder_of_group(group) : fs::path(path), group);
    return;
  }
  // A session's runtime directory is gone after the logout, and a container may lack /dev/shm.
  const std::vector<fs::path> paths = folders_of_user();
  for (const fs::path& each : paths) {
    std::error_code ignored;
    if (fs::exists(each.parent_path(), ignored)) folders_.emplace_back(each, "");
  }
  if (folders_.empty()) folders_.emplace_back(paths.front(), "");
}

const PrivateFolder& FolderChoice::current(std::string* objection) const try {
  if (folders_.size() > 1) {
    std::ignore = socket_in(first(), "");
    std::ignore = first().enter();
  }
  return first();
} catch (const NetError& error) {
  if (objection != nullptr) *objection = error.what();
  return folders_.back();
}

std::string socket_in(const PrivateFolder& folder, const std::string& name) {
  constexpr std::size_t kLongestPath = sizeof(sockaddr_un::sun_path) - 1;
  const std::string file = "/" + entry_id(name) + kSocketSuffix;
  if (folder.path().size() + file.size() > kLongestPath) {
    throw NetError("The path of the folder " + folder.path() +
                   " is too long for a socket in it. It can have at most " +
                   std::to_string(kLongestPath - file.size()) + " bytes.");
  }
  return folder.path() + file;
}

}  // namespace jit::net
