// SPDX-License-Identifier: LGPL-2.1-or-later

// Lock order: the Inspector's, then a registration's, then those that Directory::Listen takes.

#include "gst/names/directory/folder_registration.hpp"

#include <condition_variable>
#include <mutex>
#include <set>

#include "gst/core/time.hpp"
#include "gst/names/directory/backend.hpp"
#include "gst/names/directory/entry_files.hpp"
#include "gst/names/directory/entry_format.hpp"

namespace jit::net {
namespace {

constexpr auto kInspectionPeriod = 1s;

class FolderRegistration;

// One thread for all names of the process, for as long as it has any.
class Inspector {
 public:
  static std::shared_ptr<Inspector> get() {
    struct Shared {
      std::mutex mutex;
      std::weak_ptr<Inspector> inspector;
    };
    // Never destroyed, since a program may exit with its pipeline running.
    static auto* const shared = new Shared;
    const std::scoped_lock lock(shared->mutex);
    std::shared_ptr<Inspector> kept = shared->inspector.lock();
    if (!kept) shared->inspector = kept = std::make_shared<Inspector>();
    return kept;
  }

  Inspector() {
    thread_.start("directory:keep", [this](const std::stop_token& stop) { run(stop); });
  }

  void add(FolderRegistration* registration) {
    const std::scoped_lock lock(mutex_);
    registrations_.insert(registration);
  }
  /// Waits for an inspection in progress.
  void remove(FolderRegistration* registration) {
    const std::scoped_lock lock(mutex_);
    registrations_.erase(registration);
  }

 private:
  void run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any stopped_;
  std::set<FolderRegistration*> registrations_;
  StoppableThread thread_;
};

class FolderRegistration : public Directory::Registration {
 public:
  FolderRegistration(FolderChoice folders, const Entry& entry, Directory::Trouble trouble,
                     Directory::Listen listen)
      : folders_(std::move(folders)),
        name_(entry.address.name),
        listen_(std::move(listen)),
        text_(encode_entry(entry)),
        reporter_(std::move(trouble)) {
    restore();
    inspector_->add(this);
  }
  ~FolderRegistration() override { inspector_->remove(this); }
  FolderRegistration(const FolderRegistration&) = delete;
  FolderRegistration& operator=(const FolderRegistration&) = delete;

  void update(const Entry& entry) override {
    Revision revision = revise_entry(name_, entry, false);
    const std::scoped_lock lock(mutex_);
    if (revision.text) text_ = *revision.text;
    if (!is_listed()) return;  // The next inspection writes it.
    try {
      if (revision.text) held_->write(text_);
    } catch (const std::exception& error) {
      revision.trouble = error.what();
    }
    reporter_.report(revision.trouble);
  }

  void inspect() {
    const std::scoped_lock lock(mutex_);
    try {
      restore();
    } catch (const std::exception& error) {
      reporter_.report_outage("The stream \"" + name_ + "\" is no longer listed. " + error.what());
    }
  }

 private:
  [[nodiscard]] bool is_listed() const { return held_ && held_->is_intact(listen_ != nullptr); }

  void restore() {
    const bool listed = is_listed();
    if (listed && held_->folder() == folders_.first().path()) return;
    std::string objection;
    const PrivateFolder& place = folders_.current(&objection);
    if (listed && held_->folder() == place.path()) return;

    // Our own lock on what is left would make the name seem taken.
    held_.reset();
    auto held = std::make_unique<HeldName>(place, name_);
    if (listen_) listen_(socket_in(place, name_));
    held->write(text_);
    held_ = std::move(held);
    GST_CAT_INFO(directory_log(), "listed %s in %s", name_.c_str(), place.path().c_str());
    reporter_.report(objection.empty()
                         ? ""
                         : objection + " The stream is listed in " + place.path() +
                               ", where services and login sessions do not find each other's.");
  }

  const FolderChoice folders_;
  const std::string name_;
  const Directory::Listen listen_;
  const std::shared_ptr<Inspector> inspector_ = Inspector::get();

  std::mutex mutex_;
  std::string text_;
  Reporter reporter_;
  std::unique_ptr<HeldName> held_;
};

void Inspector::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, stop, kInspectionPeriod, [&] { return stop.stop_requested(); })) {
    for (FolderRegistration* each : registrations_) guarded(nullptr, [each] { each->inspect(); });
  }
}

}  // namespace

std::unique_ptr<Directory::Registration> list_in_folder(FolderChoice folders, const Entry& entry,
                                                        Directory::Trouble trouble,
                                                        Directory::Listen listen) {
  return std::make_unique<FolderRegistration>(std::move(folders), entry, std::move(trouble),
                                              std::move(listen));
}

}  // namespace jit::net
