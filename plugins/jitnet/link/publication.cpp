// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/publication.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <utility>

#include "gst/base/text.hpp"
#include "gst/names/directory/entry_files.hpp"
#include "gst/runtime/stream/caps_types.hpp"
#include "gst/runtime/stream/control_events.hpp"
#include "plugins/jitnet/wire/caps_codec.hpp"

namespace jit::net {
namespace {

constexpr const char* kEverywhere = "0.0.0.0";

// ZeroMQ binds only to numbers, and only they tell whether an address is loopback's.
std::string resolve(const std::string& host) {
  addrinfo hints{};
  hints.ai_family = host.find(':') != std::string::npos ? AF_INET6 : AF_INET;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  int result = getaddrinfo(host.c_str(), nullptr, &hints, &found);
  const std::unique_ptr<addrinfo, Releaser<freeaddrinfo>> owned(found);
  std::array<char, NI_MAXHOST> number{};
  if (result == 0) {
    result = getnameinfo(found->ai_addr, found->ai_addrlen, number.data(), number.size(), nullptr,
                         0, NI_NUMERICHOST);
  }
  if (result != 0) throw NetError("Cannot listen at " + host + ": " + gai_strerror(result) + ".");
  return number.data();
}

bool is_loopback(const std::string& number) {
  return number.starts_with("127.") || number == "::1";
}

// Debian gives the host's name the address 127.0.1.1, which is not what the name means to others.
bool is_own_name(const std::string& host) {
  const auto first_label = [](const std::string& name) { return name.substr(0, name.find('.')); };
  const std::string label = first_label(host);
  return g_ascii_strcasecmp(label.c_str(), "localhost") != 0 &&
         g_ascii_strcasecmp(label.c_str(), first_label(g_get_host_name()).c_str()) == 0;
}

// It begins with the service's, so that a list has them side by side.
std::string server_name(const std::string& service) {
  const StringPtr suffix(g_strdup_printf("@%016" G_GINT64_MODIFIER "x", guint64{new_unit_id()}));
  return truncated(service, kLongestName - std::strlen(suffix.get())) + suffix.get();
}

}  // namespace

Publication::Publication(const LinkPlace& place, bool insecure, Server::Stream& stream)
    : entry_{Address::parse(place.uri), "", ""} {
  // A name in a folder has up to four, which is more than a key's file or a server's connection.
  const DescriptorClaim claim = DescriptorClaim::require(4);
  if (!place.key_file.empty()) {
    const std::vector<std::string> trusted = read_public_keys(place.trusted_keys);
    trusted_ = {trusted.begin(), trusted.end()};
    access_.keys = read_secret_key(place.key_file);
    entry_.key = access_.keys->public_key;
  }
  if (stream.is_service())
    entry_.service = std::exchange(entry_.address.name, server_name(entry_.address.name));
  const bool direct = !entry_.address.host.empty();
  if (!direct || !place.directory.empty() || g_getenv("GST_JIT_DIRECTORY") != nullptr)
    directory_ = Directory::open(place.directory, place.group);
  is_local_ = !direct && directory_->socket_path(entry_.address.name);
  if (is_local_) {
    enlist(stream, [this, group = place.group, &stream](const std::string& socket) {
      listen_locally(socket, group, stream);
    });
  } else {
    listen_on_port(place.group, insecure, stream);
  }
}

Publication::~Publication() {
  if (is_local_) registration_.reset();  // Until then it may call listen_locally().
}

// Only the holder of the name may make files at the path, and they go with the name.
void Publication::listen_locally(const std::string& socket, const std::string& group,
                                 Server::Stream& stream) {
  if (!listings_.empty()) listings_.back().retire();
  listings_.remove_if([](const Server::Listing& each) { return !each.has_subscribers(); });
  listings_.emplace_back(std::string(kLocalScheme) + socket, entry_.address.name, access_, trusted_,
                         stream);
  for (const std::string& path : {door_beside(socket), socket}) {
    struct stat folder{};
    const bool shared =
        group.empty() || (stat(std::filesystem::path(path).parent_path().c_str(), &folder) == 0 &&
                          lchown(path.c_str(), -1, folder.st_gid) == 0);
    if (!shared ||
        chmod(path.c_str(), S_IRUSR | S_IWUSR | (group.empty() ? 0 : S_IRGRP | S_IWGRP)) != 0)
      throw NetError("Cannot set who may use " + path + ": " + g_strerror(errno) + ".");
  }
}

void Publication::listen_on_port(const std::string& group, bool insecure, Server::Stream& stream) {
  Address& address = entry_.address;
  std::string number = resolve(address.host.empty() ? kEverywhere : address.host);
  const bool is_unnamed = number == kEverywhere || number == "::";
  const bool for_other_hosts =
      access_.keys || insecure || (directory_ && directory_->spans_hosts());
  if (for_other_hosts && is_loopback(number) && is_own_name(address.host)) number = kEverywhere;
  access_.checks_user = !access_.keys && !insecure;
  if (access_.checks_user && !group.empty()) access_.group = find_group(group);
  if (access_.checks_user && !is_loopback(number)) {
    throw NetError(
        "Listening beyond loopback needs key-file and trusted-keys (see gst-jit-1.0 keygen), or "
        "insecure=true to let anyone in.");
  }
  const std::string host = bracketed(number);
  listings_.emplace_back(
      "tcp://" + host + ":" + (address.port > 0 ? std::to_string(address.port) : "*"),
      entry_.service.empty() ? address.name : entry_.service, access_, trusted_, stream);
  const std::string& endpoint = listings_.back().endpoint();
  address.port = static_cast<std::uint16_t>(std::stoi(endpoint.substr(endpoint.rfind(':') + 1)));
  if (is_unnamed) address.host = g_get_host_name();
  if (directory_) enlist(stream);
}

void Publication::enlist(Server::Stream& stream, Directory::Listen listen) {
  registration_ = directory_->add(
      entry_, [&stream](const std::string& text) { stream.warn(text); }, std::move(listen));
}

void Publication::offer(const GstCaps* caps) {
  if (!registration_) return;
  const CapsPtr listed(gst_caps_copy(caps));
  std::string text;
  while ((text = to_text(listed.get())).size() > kLargestCaps)
    gst_caps_remove_structure(listed.get(), gst_caps_get_size(listed.get()) - 1);
  if (std::exchange(entry_.caps, text) != text) registration_->update(entry_);
}

}  // namespace jit::net
