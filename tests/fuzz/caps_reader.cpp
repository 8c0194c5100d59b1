// SPDX-License-Identifier: LGPL-2.1-or-later

// The reader of the caps in type maps and in a directory's entries.

#include "gst/runtime/stream/untrusted_caps.hpp"
#include "tests/fuzz/reader.hpp"

namespace jit::fuzz {

std::vector<std::string> seeds() {
  return {
      "video/x-raw(memory:DMABuf, meta:Own), format=(string){ I420, NV12 }, "
      "width=(int)[ 2, 64, 2 ], framerate=(fraction)[ 0/1, 2147483647/1 ]; "
      "image/jpeg(ANY), rate=(fraction){ 30/1, 15/2 }",
      "audio/x-raw, channel-mask=(bitmask)0x3, gain=(double)[ 0.5, 2 ], mix=< < 1, 2 >, < > >",
      R"caps(a/a, data=(buffer)01ff, name=(string)"b\ \303\251", c="d", e=1/2, f=[1,9], g=(b)true;)caps",
      "video/x-raw, multiview-flags=(GstVideoMultiviewFlagsSet)0:ffffffff:/left-flipped, "
      "h=(uint)7"};
}

bool feed(std::string_view bytes) {
  tolerate_old_caps();
  const CapsPtr caps = untrusted::parse_caps(std::string(bytes), untrusted::Author::kUser);
  if (!caps) return false;
  // As a device monitor does.
  gst_caps_can_intersect(caps.get(), CapsPtr(gst_caps_copy(caps.get())).get());
  FUZZ_REQUIRE(StringPtr(gst_caps_to_string(caps.get())) != nullptr);
  return true;
}

}  // namespace jit::fuzz
