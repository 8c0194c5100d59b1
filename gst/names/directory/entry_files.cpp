// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/directory/entry_files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <map>
#include <mutex>
#include <thread>

#include "gst/base/handles.hpp"
#include "gst/core/time.hpp"
#include "gst/names/directory/entry_format.hpp"

namespace jit::net {
namespace {

constexpr const char* kLockSuffix = ".lock";
constexpr const char* kDraftSuffix = ".new";
constexpr const char* kDoorSuffix = ".door";
constexpr const char* kCleanersLock = "cleaner.lock";
// A cleaner holds a name for four unlinks. Only one that is frozen takes this long.
constexpr auto kCleanerPatience = 3s;

// It follows no link, and does not wait at a FIFO.
Descriptor open_in(const Descriptor& folder, const std::string& file, int flags) {
  return Descriptor(openat(folder.get(), file.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                           S_IRUSR | S_IWUSR));
}

Descriptor open_lock(const PrivateFolder& place, const Descriptor& folder,
                     const std::string& file) {
  Descriptor made = open_in(folder, file, O_RDONLY | O_CREAT | O_EXCL);
  if (!made) return errno == EEXIST ? open_in(folder, file, O_RDONLY) : Descriptor();
  return place.share(made) ? std::move(made) : Descriptor();
}

bool try_lock(const Descriptor& file, int kind) { return flock(file.get(), kind | LOCK_NB) == 0; }

// A lock on a file that has been removed or replaced since it was opened means nothing.
bool is_linked(const Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && status.st_nlink > 0;
}

void remove_files(const Descriptor& folder, const std::string& id) {
  for (const char* suffix : {kEntrySuffix, kDraftSuffix, kSocketSuffix, kDoorSuffix, kLockSuffix})
    unlinkat(folder.get(), (id + suffix).c_str(), 0);
}

// The names of a process share one descriptor of their folder.
std::shared_ptr<const Descriptor> shared(Descriptor folder) {
  struct Folders {
    std::mutex mutex;
    std::map<std::pair<dev_t, ino_t>, std::weak_ptr<const Descriptor>> by_inode;
  };
  // Never destroyed, since a program may exit with its pipeline running.
  static auto* const all = new Folders;
  struct stat status{};
  fstat(folder.get(), &status);
  const std::scoped_lock lock(all->mutex);
  std::erase_if(all->by_inode, [](const auto& each) { return each.second.expired(); });
  std::weak_ptr<const Descriptor>& known = all->by_inode[{status.st_dev, status.st_ino}];
  std::shared_ptr<const Descriptor> kept = known.lock();
  if (!kept) known = kept = std::make_shared<const Descriptor>(std::move(folder));
  return kept;
}

}  // namespace

std::string door_beside(const std::string& socket_path) {
  return socket_path.substr(0, socket_path.rfind(kSocketSuffix)) + kDoorSuffix;
}

std::optional<std::string> id_of_file(std::string_view file, std::string_view suffix) {
  if (!file.ends_with(suffix)) return std::nullopt;
  file.remove_suffix(suffix.size());
  return is_entry_id(file) ? std::optional<std::string>(file) : std::nullopt;
}

std::vector<std::string> ids_in(const Descriptor& folder, std::string_view suffix) {
  // The stream takes its descriptor, and moves its offset.
  const int own = openat(folder.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const std::unique_ptr<DIR, Releaser<closedir>> files(own >= 0 ? fdopendir(own) : nullptr);
  if (!files) throw NetError("The folder of streams cannot be read.");
  std::vector<std::string> ids;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
  while (const dirent* file = readdir(files.get())) {
    if (std::optional<std::string> id = id_of_file(file->d_name, suffix))
      ids.push_back(std::move(*id));
  }
  return ids;
}

std::optional<Entry> read_live_entry(const Descriptor& folder, const std::string& id) {
  while (const Descriptor file = open_in(folder, id + kEntrySuffix, O_RDONLY)) {
    if (try_lock(file, LOCK_SH)) {
      if (is_linked(file)) break;
      continue;
    }
    struct stat status{};
    if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
        std::cmp_greater(status.st_size, kLongestEntry))
      break;
    std::string text(status.st_size, '\0');
    if (read(file.get(), text.data(), text.size()) != status.st_size) break;
    return decode_entry(text, id);
  }
  return std::nullopt;
}

// A cleaner's hold on a name is shared, so that a new publisher can tell it from a rival's.
void remove_stale_files(const PrivateFolder& place) {
  const Descriptor folder = place.enter();
  const Descriptor cleaner = open_lock(place, folder, kCleanersLock);
  if (!cleaner || !try_lock(cleaner, LOCK_EX)) return;
  for (const std::string& id : ids_in(folder, kLockSuffix)) {
    const Descriptor lock = open_in(folder, id + kLockSuffix, O_RDONLY);
    if (lock && try_lock(lock, LOCK_SH) && is_linked(lock)) remove_files(folder, id);
  }
}

HeldName::HeldName(PrivateFolder place, const std::string& name)
    : place_(std::move(place)), name_(name), id_(entry_id(name)), folder_(shared(place_.enter())) {
  // systemd-tmpfiles removes old files from /tmp, but not from a folder that is locked.
  try_lock(*folder_, LOCK_SH);
  const auto deadline = std::chrono::steady_clock::now() + kCleanerPatience;
  while (true) {
    int cause = EBUSY;
    if (Descriptor lock = open_lock(place_, *folder_, id_ + kLockSuffix); !lock) {
      // It has just been removed, or another member has made it and not yet shared it.
      cause = errno;
      if (cause != ENOENT && cause != EACCES) fail(cause);
    } else if (try_lock(lock, LOCK_EX)) {
      if (is_linked(lock)) {
        lock_ = std::move(lock);
        break;
      }
    } else if (!try_lock(lock, LOCK_SH)) {
      if (errno != EWOULDBLOCK) fail(errno);
      throw name_is_taken(name, place_.path());
    }
    if (std::chrono::steady_clock::now() > deadline) fail(cause);
    std::this_thread::sleep_for(1ms);
  }
  for (const char* suffix : {kSocketSuffix, kDoorSuffix})
    unlinkat(folder_->get(), (id_ + suffix).c_str(), 0);
}

HeldName::~HeldName() {
  // If someone has removed our lock, the files may be another publisher's by now.
  if (is_linked(lock_)) remove_files(*folder_, id_);
}

void HeldName::write(const std::string& text) {
  if (!is_linked(lock_)) fail(ENOENT);
  const std::string draft = id_ + kDraftSuffix;
  unlinkat(folder_->get(), draft.c_str(), 0);
  Descriptor file = open_in(*folder_, draft, O_WRONLY | O_CREAT | O_EXCL);
  if (!file || !place_.share(file) || !try_lock(file, LOCK_EX)) fail(errno);
  const ssize_t written = ::write(file.get(), text.data(), text.size());
  if (written != std::ssize(text)) fail(written < 0 ? errno : ENOSPC);
  if (renameat(folder_->get(), draft.c_str(), folder_->get(), (id_ + kEntrySuffix).c_str()) != 0)
    fail(errno);
  entry_ = std::move(file);
}

bool HeldName::is_intact(bool with_socket) const {
  struct stat found{};
  const auto exists = [&](const char* suffix) {
    return lstat((place_.path() + "/" + id_ + suffix).c_str(), &found) == 0;
  };
  const auto is_ours = [&](const char* suffix, const Descriptor& file) {
    struct stat own{};
    return exists(suffix) && fstat(file.get(), &own) == 0 && own.st_dev == found.st_dev &&
           own.st_ino == found.st_ino;
  };
  return is_ours(kLockSuffix, lock_) && is_ours(kEntrySuffix, entry_) &&
         (!with_socket || (exists(kSocketSuffix) && exists(kDoorSuffix)));
}

void HeldName::fail(int cause) const {
  throw NetError("The stream \"" + name_ + "\" cannot be listed in " + place_.path() + ": " +
                 g_strerror(cause) + ".");
}

}  // namespace jit::net
