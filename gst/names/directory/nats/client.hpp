// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "gst/names/directory/nats/bucket.hpp"
#include "gst/names/directory/nats/url.hpp"

namespace jit::net::nats {

/// Connects when there is need, to any server that answers. Any thread may call.
class Client {
 public:
  explicit Client(Url url);
  ~Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  /// Runs `action`, and for a few seconds runs it again if it throws Outage. Returns the cause of
  /// an outage that has not passed, or else an empty text. Throws NetError if we are refused.
  [[nodiscard]] std::string run(const std::function<void(const std::shared_ptr<Bucket>&)>& action,
                                const std::stop_token& stop = {});
  [[nodiscard]] const std::string& shown() const { return shown_; }

 private:
  using Clock = std::chrono::steady_clock;
  struct Shared;

  /// If it is null, `outage` says why.
  std::shared_ptr<Bucket> connection(Clock::time_point deadline, const std::stop_token& stop,
                                     std::string& outage);

  std::string shown_;
  std::shared_ptr<Shared> shared_;
};

/// How long to wait after a failure. It varies, so that a fleet does not come back all at once.
std::chrono::milliseconds retry_time();

}  // namespace jit::net::nats
