// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// What tests of links share.

#include <filesystem>
#include <string>

#include "tests/support/pipeline.hpp"

namespace jit::test {

/// A directory of streams that no other test sees, and a place for files.
struct OwnDirectory {
  OwnDirectory() { g_setenv("GST_JIT_DIRECTORY", (path / "streams").c_str(), TRUE); }
  ~OwnDirectory() { std::filesystem::remove_all(path); }
  OwnDirectory(const OwnDirectory&) = delete;
  OwnDirectory& operator=(const OwnDirectory&) = delete;

  std::filesystem::path path = StringPtr(g_dir_make_tmp("jit-XXXXXX", nullptr)).get();
};

/// Of the element messages that have been read.
inline std::size_t count_posted(const Pipeline& pipeline, const char* name) {
  std::size_t count = 0;
  for (GstMessage* each : pipeline.messages(GST_MESSAGE_ELEMENT))
    count += gst_message_has_name(each, name) ? 1 : 0;
  return count;
}

/// These wait in real time, as connections and silences take that.
inline void await_posted(Pipeline& pipeline, const char* name, std::size_t count = 1) {
  while (count_posted(pipeline, name) < count) pipeline.serve_bus(10 * GST_MSECOND);
}

inline void await_text(Pipeline& pipeline, GstMessageType type, const std::string& part) {
  for (std::size_t seen = 0;; pipeline.serve_bus(10 * GST_MSECOND)) {
    for (const auto all = pipeline.messages(type); seen < all.size(); ++seen) {
      if (text_of(all[seen]).find(part) != std::string::npos) return;
    }
  }
}

}  // namespace jit::test
