// SPDX-License-Identifier: LGPL-2.1-or-later

// prometheus::Exposer wraps this same server, but tells of a port in use by an exception.
// gst/unwind cannot reach its library, so that would end a process that has loaded OpenCV.

#include "gst/runtime/metrics/server.hpp"

#include <arpa/inet.h>
#include <civetweb.h>

#include <array>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "gst/base/guard.hpp"
#include "gst/base/text.hpp"

namespace jit {
namespace {

constexpr guint kDecimal = 10;
constexpr int kHttpOk = 200;
constexpr int kHttpFailure = 500;

using PageMaker = std::function<std::string()>;

// CivetWeb would take more: a bare port for all interfaces, lists, and names that it looks up.
std::string listening_port(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  if (host == "localhost") host = "127.0.0.1";
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string bare = bracketed ? host.substr(1, host.size() - 2) : host;
  in6_addr parsed{};
  guint64 port = 0;
  if (colon == std::string::npos ||
      inet_pton(bracketed ? AF_INET6 : AF_INET, bare.c_str(), &parsed) != 1 ||
      !g_ascii_string_to_unsigned(&address[colon + 1], kDecimal, 1, G_MAXUINT16, &port, nullptr)) {
    throw std::runtime_error('"' + printable(address) +
                             "\" is not an IP address and a port, such as 127.0.0.1:9464.");
  }
  return host + ":" + std::to_string(port);
}

int answer(mg_connection* connection, void* make_page) {
  const int status = guarded(nullptr, kHttpFailure, [&] {
    const std::string page = (*static_cast<PageMaker*>(make_page))();
    mg_send_http_ok(connection, "text/plain; version=0.0.4; charset=utf-8", std::ssize(page));
    if (std::string_view(mg_get_request_info(connection)->request_method) != "HEAD")
      mg_write(connection, page.data(), page.size());
    return kHttpOk;
  });
  if (status != kHttpOk) mg_send_http_error(connection, status, "See the program's log.");
  return status;
}

// Null but on the thread that starts the server.
std::string*& complaint_of_start() {
  thread_local std::string* complaint = nullptr;
  return complaint;
}

int note_complaint(const mg_connection* /*connection*/, const char* message) {
  std::string* first = complaint_of_start();
  if (first != nullptr && first->empty()) guarded(nullptr, [&] { *first = printable(message); });
  return 1;
}

}  // namespace

void serve_metrics(const std::string& address, std::function<std::string()> page) {
  const std::string port = listening_port(address);
  // A client that says nothing holds one of the threads for 2 s.
  auto options = std::to_array<const char*>(
      {"listening_ports", port.c_str(), "num_threads", "4", "request_timeout_ms", "2000", nullptr});
  mg_callbacks callbacks{};
  callbacks.log_message = note_complaint;

  std::string complaint;
  complaint_of_start() = &complaint;
  mg_init_library(0);
  mg_context* server = mg_start(&callbacks, nullptr, options.data());
  complaint_of_start() = nullptr;
  if (server == nullptr)
    throw std::runtime_error("Cannot listen on " + port + " (" + complaint + ").");
  mg_set_request_handler(server, "/metrics$", answer, new PageMaker(std::move(page)));
}

}  // namespace jit
