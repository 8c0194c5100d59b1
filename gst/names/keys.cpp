// SPDX-License-Identifier: LGPL-2.1-or-later

#include "gst/names/keys.hpp"

#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <sstream>
#include <string_view>

#include "gst/base/handles.hpp"
#include "gst/base/text_file.hpp"
#include "gst/names/address.hpp"

namespace jit::net {
namespace {

constexpr std::string_view kSecretTag = "gst-jit-secret-key-1";
constexpr std::string_view kPublicTag = "gst-jit-public-key-1";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::size_t kKeyBytes = 32;
constexpr std::size_t kKeyLetters = 40;
constexpr std::size_t kLargestFile = 4 << 20;

constexpr mode_t kPrivate = S_IRUSR | S_IWUSR;

using KeyText = std::array<char, kKeyLetters + 1>;

NetError fault(const std::string& path, const std::string& what) {
  return NetError{std::string(StringPtr(g_filename_display_name(path.c_str())).get()) + what + "."};
}

void create(const std::string& path, const std::string& text, mode_t mode) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (file < 0) throw fault(path, std::string(" cannot be created: ") + g_strerror(errno));
  const bool written =
      write(file, text.data(), text.size()) == std::ssize(text) && fsync(file) == 0;
  const int error = errno;
  close(file);
  if (written) return;
  unlink(path.c_str());
  throw fault(path, std::string(" cannot be written: ") + g_strerror(error));
}

std::string contents_of(const std::string& path) try {
  std::string bytes = read_bytes(path, kLargestFile);
  if (bytes.size() > kLargestFile) throw fault(path, " is larger than 4 MiB");
  std::optional<std::string> text = from_utf16(std::move(bytes));
  if (!text) throw fault(path, " begins as UTF-16 and is not. Save it as UTF-8");
  return std::move(*text);
} catch (const std::system_error& error) {
  throw fault(path, " cannot be read: " + error.code().message());
}

bool is_key(const std::string& text) {
  std::array<std::uint8_t, kKeyBytes> bytes{};
  return text.size() == kKeyLetters && text.find('\0') == std::string::npos &&
         std::ranges::all_of(text, [](char each) { return g_ascii_isgraph(each); }) &&
         zmq_z85_decode(bytes.data(), text.c_str()) != nullptr;
}

std::vector<std::string> read_keys(const std::string& path, std::string_view tag) {
  std::istringstream text(contents_of(path));
  std::vector<std::string> keys;
  int number = 0;
  for (std::string line; std::getline(text, line);) {
    const std::string place = ", line " + std::to_string(++number) + ": ";
    // Files are joined with cat, so any line may begin with one.
    if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
    std::string kind;
    std::string key;
    std::istringstream(line) >> kind >> key;
    if (kind.empty() || kind.starts_with('#')) continue;
    if (kind == kSecretTag && tag != kind)
      throw fault(path, place + "this is a secret key. Use the public one, from the .pub file");
    if (kind == kPublicTag && tag != kind)
      throw fault(path,
                  place + "this is a public key. Use the secret one, from the file without .pub");
    if (kind != tag) throw fault(path, place + "expected " + std::string(tag) + " and a key");
    if (!is_key(key)) throw fault(path, place + "the key is damaged");
    // It would pass for a comment, as when lines end in a bare CR.
    if (line.find(tag) != line.rfind(tag))
      throw fault(path, place + "there is a second key. Give each a line of its own");
    keys.push_back(key);
  }
  if (keys.empty()) throw fault(path, " has no key. Make one with gst-jit-1.0 keygen");
  return keys;
}

}  // namespace

KeyPair make_key_files(const std::string& path) {
  KeyText public_key{};
  KeyText secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0)
    throw NetError("This ZeroMQ was built without CURVE.");
  create(path, std::string(kSecretTag) + " " + secret_key.data() + "\n", kPrivate);
  try {
    create(path + ".pub", std::string(kPublicTag) + " " + public_key.data() + "\n",
           kPrivate | S_IRGRP | S_IROTH);
  } catch (const NetError&) {
    unlink(path.c_str());
    throw;
  }
  return {public_key.data(), secret_key.data()};
}

KeyPair read_secret_key(const std::string& path) {
  const std::vector<std::string> keys = read_keys(path, kSecretTag);
  if (keys.size() > 1) throw fault(path, " has more than one secret key");
  KeyText public_key{};
  if (zmq_curve_public(public_key.data(), keys[0].c_str()) != 0)
    throw NetError("This ZeroMQ was built without CURVE.");
  return {public_key.data(), keys[0]};
}

std::vector<std::string> read_public_keys(const std::string& path) {
  return read_keys(path, kPublicTag);
}

}  // namespace jit::net
