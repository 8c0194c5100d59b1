// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <gst/gst.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "gst/base/thread.hpp"
#include "gst/runtime/service/desk.hpp"
#include "gst/runtime/subgraph/convert/packer.hpp"

namespace jit::service {

/// One copy of a jitserve's description, which works on a desk's calls in a thread of its own.
class Replica {
 public:
  /// `bin` is a child of `owner`.
  Replica(GstElement* owner, GstElement* bin);
  ~Replica() { finish(); }
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;

  /// The caps that it takes. Ask once it has left the NULL state.
  [[nodiscard]] CapsPtr wish() const;
  void start(std::shared_ptr<Desk> desk, Rota::Lane lane);
  /// Waits for its thread, once the desk has been closed.
  void finish() { join(std::move(thread_)); }
  /// Takes an error or an element message that it has posted during a call, and returns any other.
  MessagePtr take_message(MessagePtr message);

 private:
  /// What has been posted during the call that runs.
  struct Posted {
    std::vector<StructurePtr> messages;
    std::string error;
  };

  void serve(Desk& desk, Rota::Lane lane);
  Answer work_on(Call& call);
  void restart();

  GstElement* owner_;
  ObjectPtr<GstElement> bin_;
  Subgraph subgraph_;
  Packer packer_;
  bool has_warned_ = false;

  std::mutex mutex_;
  std::optional<Posted> posted_;

  ThreadPtr thread_;
};

}  // namespace jit::service
