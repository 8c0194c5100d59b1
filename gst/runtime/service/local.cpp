// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/runtime/service/local.hpp"

#include <mutex>
#include <set>
#include <utility>

namespace jit::service {
namespace {

// Its lock comes before a desk's and a farm's.
struct LocalServices {
  std::mutex mutex;
  std::set<std::pair<std::string, std::shared_ptr<Desk>>> desks;
  std::set<std::pair<std::string, Farm*>> farms;
};

LocalServices& local_services() {
  static auto* const all = new LocalServices;  // Pipelines may outlive static objects.
  return *all;
}

void introduce(Farm& farm, const std::string& name, Desk& desk) {
  farm.add_server(name, [&](auto client) { return desk.connect(std::move(client)); });
}

class LocalFinder final : public Farm::Finder {
 public:
  LocalFinder(const std::string& name, Farm& farm) : entry_(name, &farm) {
    LocalServices& all = local_services();
    const std::scoped_lock lock(all.mutex);
    farm.set_trouble("No jitserve of this process offers it.");
    for (const auto& [offered, desk] : all.desks) {
      if (offered == name) introduce(farm, name, *desk);
    }
    all.farms.insert(entry_);
  }
  ~LocalFinder() override {
    const std::scoped_lock lock(local_services().mutex);
    local_services().farms.erase(entry_);
  }
  LocalFinder(const LocalFinder&) = delete;
  LocalFinder& operator=(const LocalFinder&) = delete;

 private:
  std::pair<std::string, Farm*> entry_;
};

}  // namespace

LocalListing::LocalListing(std::string name, std::shared_ptr<Desk> desk)
    : name_(std::move(name)), desk_(std::move(desk)) {
  LocalServices& all = local_services();
  const std::scoped_lock lock(all.mutex);
  all.desks.emplace(name_, desk_);
  for (const auto& [called, farm] : all.farms) {
    if (called == name_) introduce(*farm, name_, *desk_);
  }
}

LocalListing::~LocalListing() {
  const std::scoped_lock lock(local_services().mutex);
  std::erase_if(local_services().desks, [this](const auto& each) { return each.second == desk_; });
}

std::shared_ptr<Farm> local_farm(const std::string& name) {
  return Farm::obtain(name, [&](Farm& farm) { return std::make_unique<LocalFinder>(name, farm); });
}

}  // namespace jit::service
