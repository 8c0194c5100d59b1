// SPDX-License-Identifier: LGPL-2.1-or-later

#include "plugins/jitnet/link/socket_ends.hpp"

#include <arpa/inet.h>
#include <grp.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <vector>

#include "gst/names/address.hpp"
#include "gst/names/directory/descriptor.hpp"

namespace jit::net {
namespace {

// TCP_ESTABLISHED of <netinet/tcp.h>, which clashes with the <linux/tcp.h> that links need.
constexpr std::uint8_t kEstablished = 1;

struct SocketEnd {
  sa_family_t family = AF_UNSPEC;
  in_port_t port = 0;  ///< In the network's order, as is the address.
  std::array<std::uint32_t, 4> address{};
  std::string path;

  [[nodiscard]] std::string host() const {
    std::array<char, INET6_ADDRSTRLEN> text{};
    inet_ntop(family, address.data(), text.data(), text.size());
    return text.data();
  }
};

SocketEnd end_of(int descriptor, decltype(getsockname) get) {
  sockaddr_storage any{};
  socklen_t size = sizeof any;
  SocketEnd end;
  if (get(descriptor, reinterpret_cast<sockaddr*>(&any), &size) != 0) return end;
  end.family = any.ss_family;
  if (end.family == AF_INET) {
    const auto& ipv4 = reinterpret_cast<const sockaddr_in&>(any);
    end.port = ipv4.sin_port;
    end.address[0] = ipv4.sin_addr.s_addr;
  } else if (end.family == AF_INET6) {
    const auto& ipv6 = reinterpret_cast<const sockaddr_in6&>(any);
    end.port = ipv6.sin6_port;
    std::memcpy(end.address.data(), &ipv6.sin6_addr, sizeof ipv6.sin6_addr);
  } else if (end.family == AF_UNIX) {
    end.path = reinterpret_cast<const sockaddr_un&>(any).sun_path;
  }
  return end;
}

}  // namespace

std::string local_endpoint(int descriptor) {
  int listens = 1;
  socklen_t size = sizeof listens;
  getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
  if (listens != 0) return "";
  const SocketEnd end = end_of(descriptor, getsockname);
  if (end.family == AF_UNIX) return "ipc://" + end.path;
  return "tcp://" + bracketed(end.host()) + ":" + std::to_string(ntohs(end.port));
}

std::string peer_address(int descriptor) { return end_of(descriptor, getpeername).host(); }

// sock_diag(7) looks up the socket whose ends are those of ours, swapped.
std::optional<uid_t> peer_user(int descriptor) {
  const SocketEnd ours = end_of(descriptor, getsockname);
  const SocketEnd theirs = end_of(descriptor, getpeername);
  struct {
    nlmsghdr header;
    inet_diag_req_v2 request;
  } question{};
  question.header = {sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0};
  question.request.sdiag_family = static_cast<std::uint8_t>(theirs.family);
  question.request.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = question.request.id;
  id.idiag_sport = theirs.port;
  id.idiag_dport = ours.port;
  std::ranges::copy(theirs.address, id.idiag_src);
  std::ranges::copy(ours.address, id.idiag_dst);
  std::ranges::fill(id.idiag_cookie, INET_DIAG_NOCOOKIE);

  struct {
    nlmsghdr header;
    inet_diag_msg socket;
  } answer{};
  const Descriptor kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (kernel.get() < 0 || send(kernel.get(), &question, sizeof question, 0) != sizeof question ||
      recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer ||
      answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
    return std::nullopt;
  // A socket that its process has closed is said to be root's.
  if (answer.socket.idiag_state != kEstablished || answer.socket.idiag_inode == 0)
    return std::nullopt;
  return answer.socket.idiag_uid;
}

bool is_in_group(uid_t user, gid_t group) {
  constexpr std::size_t kFirstGuess = 4096;
  std::vector<char> texts(kFirstGuess);
  passwd record{};
  passwd* found = nullptr;
  while (getpwuid_r(user, &record, texts.data(), texts.size(), &found) == ERANGE)
    texts.resize(2 * texts.size());
  if (found == nullptr) return false;
  std::vector<gid_t> groups(1);
  int count = 1;
  while (getgrouplist(record.pw_name, record.pw_gid, groups.data(), &count) < 0)
    groups.resize(count);
  groups.resize(count);
  return std::ranges::count(groups, group) > 0;
}

}  // namespace jit::net
