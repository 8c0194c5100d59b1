// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/wire/protocol.hpp"

#include <utility>

#include "plugins/jitnet/wire/fields.hpp"

namespace jit::net {
namespace {

constexpr std::string_view kMagic = "JIT";
// Fields and kinds may be added within a version. It changes only if one changes its meaning.
constexpr std::uint8_t kVersion = 1;

std::string write_message(const Message& message) {
  Writer out;
  for (const char letter : kMagic) out.take(letter);
  out.take(kVersion);
  out.take(static_cast<std::uint8_t>(message.index()));
  std::visit(fields::Fields(out), message);
  return out.bytes();
}

template <std::size_t... kKinds>
Message of_kind(std::size_t kind, std::index_sequence<kKinds...> /*all*/) {
  Message message;
  ((kind == kKinds ? void(message.emplace<kKinds>()) : void()), ...);
  return message;
}

}  // namespace

std::string encode(const Message& message) {
  std::string bytes = write_message(message);
  if (bytes.size() > kLargestHeader) throw NetError("A frame's meta is too large to send.");
  return bytes;
}

bool fits(const Message& message) { return write_message(message).size() <= kLargestHeader; }

Message decode(std::string_view bytes) {
  Reader::require(bytes.starts_with(kMagic), "something that is not gst-jit's protocol");
  Reader::require(bytes.size() <= kLargestHeader, "a message that is too large");
  Reader in(bytes.substr(kMagic.size()));
  const auto version = in.get<std::uint8_t>();
  Message message =
      of_kind(in.get<std::uint8_t>(), std::make_index_sequence<std::variant_size_v<Message>>());
  if (version != kVersion && !std::holds_alternative<Bye>(message)) {
    throw NetError("Version " + std::to_string(version) + " of the protocol is not known, only " +
                   std::to_string(kVersion) + ".");
  }
  std::visit(fields::Fields(in), message);
  return message;
}

}  // namespace jit::net
