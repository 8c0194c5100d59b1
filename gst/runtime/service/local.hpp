// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// Services with a plain name, which only this process can call.

#include <memory>
#include <string>

#include "gst/runtime/service/desk.hpp"
#include "gst/runtime/service/farm.hpp"

namespace jit::service {

/// Offers a desk under a name for as long as it lasts. Any number may share a name.
class LocalListing {
 public:
  LocalListing(std::string name, std::shared_ptr<Desk> desk);
  ~LocalListing();
  LocalListing(const LocalListing&) = delete;
  LocalListing& operator=(const LocalListing&) = delete;

 private:
  std::string name_;
  std::shared_ptr<Desk> desk_;
};

std::shared_ptr<Farm> local_farm(const std::string& name);

}  // namespace jit::service
