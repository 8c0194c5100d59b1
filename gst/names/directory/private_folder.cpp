// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/private_folder.hpp"

#include <fcntl.h>
#include <glib.h>
#include <grp.h>
#include <sys/xattr.h>

#include <cerrno>
#include <cstdio>
#include <vector>

#include "gst/names/address.hpp"

namespace jit::net {
namespace {

namespace fs = std::filesystem;

constexpr auto kSameOwner = static_cast<uid_t>(-1);

std::optional<gid_t> group_named(const char* name) {
  constexpr std::size_t kFirstGuess = 4096;
  std::vector<char> members(kFirstGuess);
  group record{};
  group* found = nullptr;
  while (getgrnam_r(name, &record, members.data(), members.size(), &found) == ERANGE)
    members.resize(2 * members.size());
  return found != nullptr ? std::optional(found->gr_gid) : std::nullopt;
}

}  // namespace

gid_t find_group(const std::string& group) {
  if (const std::optional<gid_t> id = group_named(group.c_str())) return *id;
  // Containers are often given groups that have no name.
  constexpr guint kDecimal = 10;
  guint64 number = 0;
  if (!g_ascii_string_to_unsigned(group.c_str(), kDecimal, 0, G_MAXUINT32 - 1, &number, nullptr))
    throw NetError("There is no group \"" + group + "\" on this host.");
  return static_cast<gid_t>(number);
}

PrivateFolder::PrivateFolder(const fs::path& path, const std::string& group)
    : group_name_(group), path_(path.lexically_normal()) {
  if (!group.empty()) group_ = find_group(group);
  if (!path_.has_filename()) path_ = path_.parent_path();
  std::error_code error;
  const fs::path parent = fs::canonical(path_.parent_path(), error);
  if (error) refuse(path_.parent_path().native() + ": " + error.message());
  path_ = parent / path_.filename();
}

Descriptor PrivateFolder::enter() const {
  constexpr int kFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  Descriptor folder(open(path_.c_str(), kFlags));
  if (!folder && errno == ENOENT) {
    check_parents(geteuid());
    make();
    folder = Descriptor(open(path_.c_str(), kFlags));
  }
  if (!folder) {
    const int cause = errno;
    std::error_code ignored;
    if (fs::is_symlink(path_, ignored)) refuse("it is a symbolic link");
    if (cause == EACCES && group_)
      refuse("it is closed to this process, which must be in the group " + group_name_);
    refuse(g_strerror(cause));
  }
  check(folder);
  return folder;
}

// It gets its name last, so that nobody finds it with the wrong group or mode.
void PrivateFolder::make() const {
  std::string draft = path() + ".XXXXXX";
  if (g_mkdtemp(draft.data()) == nullptr) refuse(g_strerror(errno));
  const bool has_group = !group_ || chown(draft.c_str(), kSameOwner, *group_) == 0;
  if (has_group && chmod(draft.c_str(), group_ ? S_ISGID | S_IRWXU | S_IRWXG : S_IRWXU) == 0 &&
      renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, path_.c_str(), RENAME_NOREPLACE) == 0)
    return;
  const int cause = errno;
  rmdir(draft.c_str());
  if (!has_group) refuse("this process is not in the group " + group_name_);
  if (cause != EEXIST) refuse(g_strerror(cause));
}

void PrivateFolder::check(const Descriptor& folder) const {
  struct stat status{};
  if (fstat(folder.get(), &status) != 0) refuse(g_strerror(errno));
  if (group_) {
    // Only a member can give a folder to the group, so any owner will do.
    if (status.st_gid != *group_) refuse("it does not belong to the group " + group_name_);
    if ((status.st_mode & S_IRWXO) != 0)
      refuse("users outside the group have access to it. Its mode must be 2770");
    // In a sticky folder, a member could not take the name of another's dead publisher.
    if ((status.st_mode & (S_IRWXG | S_ISVTX)) != S_IRWXG)
      refuse("not every member of the group can use it. Its mode must be 2770");
    if (fgetxattr(folder.get(), "system.posix_acl_access", nullptr, 0) > 0)
      refuse("its access control list may let in users outside the group");
  } else {
    if (status.st_uid != geteuid()) refuse("it belongs to another user");
    if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0)
      refuse("other users have access to it. Make its mode 0700, or name a group");
  }
  check_parents(status.st_uid);
}

// Sockets are reached by path, so whoever can rename a parent can stand in for a publisher.
void PrivateFolder::check_parents(uid_t owner) const {
  // In a user namespace, root's files do not have the id 0.
  struct stat root{};
  if (stat("/", &root) != 0) refuse(g_strerror(errno));
  for (fs::path parent = path_; parent.has_relative_path();) {
    parent = parent.parent_path();
    struct stat status{};
    if (lstat(parent.c_str(), &status) != 0) refuse(parent.native() + ": " + g_strerror(errno));
    const bool is_the_groups = status.st_gid == group_;
    if (status.st_uid != root.st_uid && status.st_uid != 0 && status.st_uid != geteuid() &&
        status.st_uid != owner && !is_the_groups)
      refuse(parent.native() + " belongs to another user, who could replace it");
    if ((status.st_mode & S_ISVTX) != 0) continue;
    // Many systems give each user a group of the same name, and let it write.
    if ((status.st_mode & S_IWOTH) != 0 || ((status.st_mode & S_IWGRP) != 0 && !is_the_groups &&
                                            status.st_gid != group_named(g_get_user_name())))
      refuse("other users can write to " + parent.native() + ", and so could replace it");
  }
}

bool PrivateFolder::share(const Descriptor& file) const {
  constexpr mode_t kOwn = S_IRUSR | S_IWUSR;
  if (!group_) return fchmod(file.get(), kOwn) == 0;
  return fchown(file.get(), kSameOwner, *group_) == 0 &&
         fchmod(file.get(), kOwn | S_IRGRP | S_IWGRP) == 0;
}

void PrivateFolder::refuse(const std::string& cause) const {
  throw NetError("The folder " + path() + " cannot hold streams: " + cause + ".");
}

}  // namespace jit::net
