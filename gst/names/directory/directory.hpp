// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "gst/names/address.hpp"

namespace jit::net {

/// What a publisher says of one stream, or a server of itself.
struct Entry {
  Address address;   ///< With no host, it is at the directory's socket_path().
  std::string caps;  ///< The types on offer. Empty until they are known.
  std::string key;   ///< The publisher's public key. Empty if it has none.
  /// Empty for a stream. A service's servers share this, and each has a name of its own.
  std::string service = {};

  /// What to ask for there. On a port that is the service, as it is in a direct URI.
  [[nodiscard]] Address public_address() const {
    return service.empty() || address.host.empty() ? address
                                                   : Address{address.host, address.port, service};
  }

  bool operator==(const Entry&) const = default;
};

/// Where streams are found by name. Any thread may call. What fails throws NetError.
class Directory {
 public:
  /// Keeps an entry listed for as long as it lasts, and its process lives.
  class Registration {
   public:
    virtual ~Registration() = default;
    /// The name stays. It neither waits for a server nor throws.
    virtual void update(const Entry& entry) = 0;
  };
  /// Its end waits for a call in progress, and no other follows.
  class Watch {
   public:
    virtual ~Watch() = default;
  };
  enum class Change : std::uint8_t { kAdded, kUpdated, kRemoved };
  /// Both are called on a thread of the directory's. A trouble is a sentence for the user.
  /// They must not end the registration or watch that calls them.
  using Listener = std::function<void(Change, const Entry&)>;
  using Trouble = std::function<void(const std::string&)>;
  /// Makes a socket at that path, whenever a folder has given the name: first within add(), and
  /// later on a thread of the directory's if the files have been removed. It may throw.
  using Listen = std::function<void(const std::string&)>;

  /// `where` is empty for the user's default folder, or with a `group` for that group's; or the
  /// absolute path of a folder; or a nats:// URL. It does not wait for a server. If it is set,
  /// GST_JIT_DIRECTORY stands in for an empty `where`. Registrations and watches may outlive it.
  static std::shared_ptr<Directory> open(const std::string& where, const std::string& group = "");
  virtual ~Directory() = default;

  /// Throws if the name is taken. If a server is out of reach it tells `trouble`, and registers
  /// when it can. `listen` is for an address with no host.
  [[nodiscard]] virtual std::unique_ptr<Registration> add(const Entry& entry, Trouble trouble,
                                                          Listen listen = {}) = 0;
  /// These two wait for a server for at most a few seconds. If none answers, they find nothing and
  /// put the cause in `outage`, or throw it if that is null. `stop` ends the wait for a connection,
  /// with no result and no outage.
  [[nodiscard]] std::optional<Entry> look_up(const std::string& name,
                                             const std::stop_token& stop = {},
                                             std::string* outage = nullptr);
  /// Sorted by name.
  [[nodiscard]] std::vector<Entry> list(std::string* outage = nullptr);
  /// The entries that there are come first, as added. It outlasts an outage, and tells `trouble`.
  [[nodiscard]] virtual std::unique_ptr<Watch> watch(Listener listener, Trouble trouble = {}) = 0;

  /// Whether other hosts read it.
  [[nodiscard]] virtual bool spans_hosts() const = 0;
  /// Where the holder of that name listens on this host. Nothing in a fleet's directory.
  /// Throws if the folder's path is too long for a socket.
  [[nodiscard]] virtual std::optional<std::string> socket_path(const std::string& name) const = 0;

 private:
  /// These return the cause of an outage, or an empty text.
  virtual std::string find(const std::string& name, const std::stop_token& stop,
                           std::optional<Entry>& found) = 0;
  virtual std::string find_all(std::vector<Entry>& found) = 0;
};

}  // namespace jit::net
