// SPDX-License-Identifier: LGPL-2.1-or-later

// Credentials and TLS. Every key is made here.

#include <algorithm>
#include <cstdlib>

#include "tests/directory/fixture.hpp"
#include "tests/directory/nats_server.hpp"

namespace jit::test {
namespace {

class NatsAccess : public DirectoryTest {
 protected:
  static void expect_access(const std::string& url) {
    Heard heard;
    const auto directory = Directory::open(url);
    const auto door = directory->add(stream("door"), heard.trouble());
    const auto watch = directory->watch(heard.listener(), heard.trouble());
    EXPECT_EQ(heard.next(), "added door");
    EXPECT_EQ(directory->list(), std::vector{stream("door")});
  }

  static std::string refusal(const std::string& url) {
    std::string error = error_of([&] { std::ignore = Directory::open(url)->list(); });
    EXPECT_FALSE(has(error, "hunter2"));
    return error;
  }

  static void openssl(std::vector<std::string> words) {
    words.insert(words.begin(), "openssl");
    Child child(words);
    const std::string output = child.read_all();
    if (child.wait() != 0) throw std::runtime_error(output);
  }

  /// Makes NAME.pem and NAME.key.
  void certify(const std::string& name, const std::string& issuer = "",
               const std::string& host = "IP:127.0.0.1") {
    std::vector<std::string> words{"req",
                                   "-x509",
                                   "-newkey",
                                   "ed25519",
                                   "-nodes",
                                   "-subj",
                                   "/CN=" + name,
                                   "-out",
                                   runtime_ / (name + ".pem"),
                                   "-keyout",
                                   runtime_ / (name + ".key")};
    if (!issuer.empty()) {
      words.insert(words.end(),
                   {"-CA", runtime_ / (issuer + ".pem"), "-CAkey", runtime_ / (issuer + ".key"),
                    "-addext", "subjectAltName=" + host});
    }
    openssl(words);
  }

  [[nodiscard]] std::string tls(const std::string& name, const std::string& more = "") const {
    return "tls { cert_file: \"" + runtime_ / name + ".pem\", key_file: \"" + runtime_ / name +
           ".key\", timeout: 30\n" + more + " }";
  }

  struct Nkey {
    std::string seed;
    std::string id;
  };

  // NATS' text for an Ed25519 key: base 32 of a prefix, the key and their CRC-16.
  static std::string nkey_text(std::string bytes) {
    std::uint16_t crc = 0;
    for (const unsigned char each : bytes) {
      crc ^= each << 8;
      for (int i = 0; i < 8; ++i) crc = (crc << 1) ^ ((crc & 0x8000) != 0 ? 0x1021 : 0);
    }
    bytes += {static_cast<char>(crc), static_cast<char>(crc >> 8)};
    std::string text;
    for (std::size_t start = 0; start < 8 * bytes.size(); start += 5) {
      int digit = 0;
      for (std::size_t bit = start; bit < start + 5; ++bit)
        digit = 2 * digit + ((bytes[bit / 8] >> (7 - bit % 8)) & 1);
      text += static_cast<char>(digit < 26 ? 'A' + digit : '2' + digit - 26);
    }
    return text;
  }

  /// `kind` is O for an operator, A for an account and U for a user.
  Nkey make_nkey(char kind) {
    openssl({"genpkey", "-algorithm", "ed25519", "-outform", "DER", "-out", runtime_ / "secret"});
    openssl({"pkey", "-inform", "DER", "-in", runtime_ / "secret", "-pubout", "-outform", "DER",
             "-out", runtime_ / "public"});
    const auto raw = [&](const char* file) {
      const std::string der = read_file(runtime_ / file);
      return der.substr(der.size() - 32);
    };
    const int letter = kind - 'A';
    // libnats signs only with some kinds of seed, so each is marked as a user's.
    const std::string seed_prefix("\x95\x00", 2);
    return {nkey_text(seed_prefix + raw("secret")),
            nkey_text(static_cast<char>(letter << 3) + raw("public"))};
  }

  static std::string base64url(const std::string& bytes) {
    std::string text =
        StringPtr(g_base64_encode(reinterpret_cast<const guchar*>(bytes.data()), bytes.size()))
            .get();
    std::ranges::replace(text, '+', '-');
    std::ranges::replace(text, '/', '_');
    return text.substr(0, text.find('='));
  }

  static std::string jwt(const Nkey& issuer, const Nkey& subject, const std::string& claims) {
    const std::string body = base64url(R"({"typ":"JWT","alg":"ed25519-nkey"})") + "." +
                             base64url(R"({"iat":1,"iss":")" + issuer.id + R"(","sub":")" +
                                       subject.id + R"(","nats":{"version":2,)" + claims + "}}");
    unsigned char* signature = nullptr;
    int size = 0;
    require(nats_Sign(issuer.seed.c_str(), body.c_str(), &signature, &size));
    const std::unique_ptr<unsigned char, Releaser<free>> owned(signature);
    return body + "." + base64url({signature, signature + size});
  }

  std::string creds_file(const Nkey& account) {
    const Nkey user = make_nkey('U');
    write_file(runtime_ / user.id,
               "-----BEGIN NATS USER JWT-----\n" +
                   jwt(account, user, R"("type":"user","subs":-1,"data":-1,"payload":-1)") +
                   "\n------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n" +
                   user.seed + "\n------END USER NKEY SEED------\n");
    return runtime_ / user.id;
  }
};

TEST_F(NatsAccess, UserAndPassword) {
  const NatsServer server(R"(authorization { user: me, password: 'hunter2@/,"\x', timeout: 30 })");
  expect_access(R"(nats://me:hunter2%40%2F%2C"\x@)" + server.address());
  EXPECT_TRUE(has(refusal(server.url()), "does not accept our credentials"));
  // A server that is down does not hide what the other says.
  const Port down;
  const std::string wrong = "nats://me:hunter2@" + server.address() + "," + down.address();
  EXPECT_TRUE(has(refusal(wrong), "does not accept our credentials"));
  EXPECT_TRUE(has(error_of([&] { std::ignore = Directory::open(wrong)->add(stream("door"), {}); }),
                  "does not accept our credentials"));
  EXPECT_TRUE(has(refusal("nats://me:hunter2@" + down.address()), "out of reach"));
}

TEST_F(NatsAccess, Token) {
  const NatsServer server("authorization { token: hunter2, timeout: 30 }");
  expect_access("nats://hunter2@" + server.address());
  EXPECT_TRUE(has(refusal("nats://hunter22@" + server.address()), "does not accept"));
}

// These are the permissions that the manual gives.
TEST_F(NatsAccess, ReaderCannotPublish) {
  const NatsServer server(R"(authorization { timeout: 30, users: [
    { user: camera, password: hunter2, permissions: {
      publish: ["$JS.API.STREAM.CREATE.KV_gst-jit", "$JS.API.STREAM.INFO.KV_gst-jit",
                "$JS.API.STREAM.MSG.GET.KV_gst-jit", "$KV.gst-jit.>", "gst-jit.publisher.*"]
      subscribe: ["_INBOX.>", "gst-jit.publisher.*"] } }
    { user: viewer, password: hunter2, permissions: {
      publish: ["$JS.API.STREAM.INFO.KV_gst-jit", "$JS.API.STREAM.MSG.GET.KV_gst-jit",
                "$JS.API.STREAM.NAMES", "$JS.API.CONSUMER.*.KV_gst-jit",
                "$JS.API.CONSUMER.*.KV_gst-jit.>", "$JS.FC.KV_gst-jit.>"]
      subscribe: ["_INBOX.>"] } } ] })");
  const auto door =
      Directory::open("nats://camera:hunter2@" + server.address())->add(stream("door"), {});
  const auto viewer = Directory::open("nats://viewer:hunter2@" + server.address());
  EXPECT_EQ(viewer->look_up("door"), stream("door"));
  EXPECT_EQ(viewer->list(), std::vector{stream("door")});
  Heard troubles;
  const auto yard = viewer->add(stream("yard"), troubles.trouble());
  EXPECT_TRUE(has(troubles.next(), "denied this user a permission"));
  EXPECT_EQ(viewer->look_up("yard"), std::nullopt);
}

TEST_F(NatsAccess, CredsFile) {
  const Nkey owner = make_nkey('O');
  const Nkey system = make_nkey('A');
  const Nkey fleet = make_nkey('A');
  const std::string account = R"("type":"account","limits":{"subs":-1,"data":-1,"payload":-1,)"
                              R"("imports":-1,"exports":-1,"wildcards":true,"conn":-1)";
  write_file(runtime_ / "operator", jwt(owner, owner, R"("type":"operator")"));
  const NatsServer server(
      "operator: \"" + runtime_ / "operator" + "\"\nsystem_account: " + system.id +
      "\nresolver: MEMORY\nresolver_preload {\n" + system.id + ": \"" +
      jwt(owner, system, account + "}") + "\"\n" + fleet.id + ": \"" +
      jwt(owner, fleet, account + R"(,"disk_storage":-1,"streams":-1,"consumer":-1})") + "\"\n}");

  expect_access(server.url() + "?creds=" + creds_file(fleet));
  EXPECT_TRUE(
      has(refusal(server.url() + "?creds=" + creds_file(make_nkey('A'))), "does not accept"));
  write_file(runtime_ / "wrong", "hunter2\n");
  EXPECT_TRUE(
      has(refusal(server.url() + "?creds=" + runtime_ / "wrong"), "credentials cannot be used"));
}

TEST_F(NatsAccess, TlsChecksTheServer) {
  certify("ca");
  certify("other");
  certify("server", "ca");
  certify("misnamed", "ca", "DNS:elsewhere.invalid");
  const std::string trusting = "?ca=" + runtime_ / "ca.pem";

  const NatsServer server(tls("server"));
  expect_access(server.url() + trusting);
  EXPECT_TRUE(has(refusal(server.url() + "?ca=" + runtime_ / "other.pem"), "do not trust"));
  EXPECT_TRUE(has(refusal("tls://hunter2@" + server.address()), "do not trust"));
  EXPECT_TRUE(has(refusal(server.url()), "do not trust"));
  EXPECT_TRUE(has(refusal(NatsServer(tls("misnamed")).url() + trusting), "mismatch"));
  EXPECT_TRUE(has(refusal(NatsServer().url() + trusting), "does not offer TLS"));
  EXPECT_TRUE(has(refusal(server.url() + "?ca=" + runtime_ / "ca.key"), "CA file"));
}

TEST_F(NatsAccess, CaReplacesThoseOfTheSystem) {
  certify("public");
  certify("own");
  certify("server", "public");
  const NatsServer server(tls("server"));
  g_setenv("SSL_CERT_FILE", (runtime_ / "public.pem").c_str(), TRUE);
  expect_access("tls://" + server.address());
  EXPECT_TRUE(has(refusal(server.url() + "?ca=" + runtime_ / "own.pem"), "do not trust"));
  g_unsetenv("SSL_CERT_FILE");
}

TEST_F(NatsAccess, TlsChecksTheClient) {
  certify("ca");
  certify("server", "ca");
  certify("client", "ca");
  const NatsServer server(tls("server", "verify: true, ca_file: \"" + runtime_ / "ca.pem" + "\""));
  const std::string url = server.url() + "?ca=" + runtime_ / "ca.pem";
  const std::string with_certificate = url + "&cert=" + runtime_ / "client.pem" + "&key=";

  expect_access(with_certificate + runtime_ / "client.key");
  EXPECT_TRUE(has(refusal(url), "certificate"));
  EXPECT_TRUE(has(refusal(with_certificate + runtime_ / "server.key"), "with the key"));
}

}  // namespace
}  // namespace jit::test
