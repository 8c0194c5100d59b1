// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/subscription.hpp"

#include <algorithm>

namespace jit::net {
namespace {

// Programs that are started together should not warn of one another.
constexpr Duration kPatience = 2s;

}  // namespace

bool Subscription::is_warning_due() const { return !warned_ && waited() > kPatience; }

std::variant<Target, Bye> Subscription::find(const std::stop_token& stop, std::size_t misses) {
  Directory* directory = route_.directory();
  if (directory == nullptr) return route_.target_of(route_.direct_entry(misses));
  // Without descriptors a look-up would find nothing, whatever is there.
  DescriptorClaim::require(2);
  const std::string& name = route_.address().name;
  std::string outage;
  if (const auto found = directory->look_up(name, stop, &outage)) return route_.target_of(*found);
  if (!outage.empty()) return Bye{false, outage};
  // To read a fleet's whole directory is worth it only for the one warning.
  const bool is_service = is_warning_due() && !stop.stop_requested() &&
                          std::ranges::count(directory->list(&outage), name, &Entry::service) > 0;
  return Bye{false, is_service ? kIsService : "Nobody publishes it."};
}

void Subscription::report(Bye& bye, bool was_connected) {
  const std::string uri = route_.address().uri();
  if (was_connected) post_lost(owner(), uri, bye.reason);
  if (bye.final) {
    GST_ELEMENT_ERROR(owner(), RESOURCE, OPEN_READ,
                      ("Cannot have %s. %s", uri.c_str(), bye.reason.c_str()), (nullptr));
  } else if (was_connected || is_warning_due()) {
    warned_ = true;
    GST_ELEMENT_WARNING(owner(), RESOURCE, READ,
                        ("%s %s. %s", was_connected ? "Lost the publisher of" : "Waiting for",
                         uri.c_str(), bye.reason.c_str()),
                        ("It is tried again until it answers."));
  }
}

}  // namespace jit::net
