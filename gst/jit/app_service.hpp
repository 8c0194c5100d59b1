// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <memory>
#include <optional>
#include <vector>

#include "gst/base/clock.hpp"
#include "gst/runtime/service/host.hpp"

namespace jit {

/// What stands behind a GstJitRequest.
struct AppRequest {
  service::Desk::Job job;  ///< Its buffer gains the regions.
  SamplePtr sample;        ///< The frame as it has come.
};

/// What stands behind a GstJitService.
class AppService {
 public:
  using Batch = std::vector<std::shared_ptr<AppRequest>>;

  /// Throws a std::runtime_error whose text is a sentence for the application's author.
  AppService(GstElement* element, CapsPtr wish);
  ~AppService();
  AppService(const AppService&) = delete;
  AppService& operator=(const AppService&) = delete;

  [[nodiscard]] GstElement* element() const { return element_.get(); }
  Batch pull(std::size_t max, std::optional<Duration> timeout);
  void finish();

 private:
  void start_alone();
  void let_go();
  std::shared_ptr<service::Desk> await_desk(Time deadline);

  ObjectPtr<GstElement> element_;
  service::Host* host_;
  bool runs_alone_ = false;
  std::shared_ptr<service::Desk> desk_;  ///< That of the last batch.
  Batch batch_;
};

}  // namespace jit
