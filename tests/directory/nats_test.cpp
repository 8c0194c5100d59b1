// SPDX-License-Identifier: LGPL-2.1-or-later

#include <sys/socket.h>

#include <csignal>
#include <thread>

#include "gst/names/directory/entry_format.hpp"
#include "gst/names/directory/nats/url.hpp"
#include "tests/directory/contract.hpp"
#include "tests/directory/nats_server.hpp"

namespace jit::test {
namespace {

using namespace std::chrono_literals;
using Nats = DirectoryTest;
using Texts = std::vector<std::string>;

constexpr auto kShortLifetime = 2s;

Site one_server(bool expires_soon) {
  const auto server = std::make_shared<NatsServer>();
  if (expires_soon) NatsAdmin(server->url()).make_bucket(kShortLifetime);
  return {server->url(), "", server};
}

// It is slow to form, and each test leaves it empty.
Site shared_cluster(bool /*expires_soon*/) {
  static const std::shared_ptr<NatsCluster> cluster = [] {
    auto made = std::make_shared<NatsCluster>();
    NatsAdmin(made->at(0).url()).make_bucket(8s, 3);
    return made;
  }();
  return {cluster->url(), "", cluster};
}

INSTANTIATE_TEST_SUITE_P(Nats, Contract, testing::Values(Kind{"server", one_server}),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Cluster, Contract, testing::Values(Kind{"three", shared_cluster}),
                         testing::PrintToStringParamName());

TEST_F(Nats, UrlGivesServersCredentialsAndFiles) {
  using net::nats::Url;
  const Url url = Url::parse("nats://m%40e:a:b%2Fc@one,nats://two:5/,[::1],[::1]:6?ca=/a%26b");
  EXPECT_EQ(url.shown(), "nats://one:4222,two:5,[::1]:4222,[::1]:6");
  EXPECT_EQ((Texts{url.user, url.password, url.token, url.ca}),
            (Texts{"m@e", "a:b/c", "", "/a&b"}));
  EXPECT_TRUE(url.needs_tls);
  EXPECT_TRUE(Url::parse("tls://one").needs_tls);
  EXPECT_FALSE(Url::parse("nats://one").needs_tls);
  EXPECT_EQ(Url::parse("nats://secret@one").token, "secret");
}

TEST_F(Nats, BadUrlIsExplainedAndNeverQuoted) {
  for (const auto& [url, cause] : std::vector<std::pair<std::string, std::string>>{
           {"nats://", "1 to 16 servers"},
           {"nats://a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a", "1 to 16 servers"},
           {"nats://me:hunter2", "not HOST or HOST:PORT"},
           {"nats://me:hunter2@", "1 to 16 servers"},
           {"nats://me:hunter2@a:99999", "not HOST or HOST:PORT"},
           {"nats://me:hunter2@a,,b", "not HOST or HOST:PORT"},
           {"nats://me:hunter2@a:1/bucket", "not HOST or HOST:PORT"},
           {"nats://me:hunter2@a,me:hunter2@b", "credentials once"},
           {"nats://me:1?hunter2@a", "%3F"},
           {"nats://me:hunter2%@a", "%25"},
           {"nats://me:hunter2%0A@a", "control character"},
           {"nats://:hunter2@a", "USER:PASSWORD"},
           {"nats://a?password=hunter2", "option other than"},
           {"nats://a?ca=/a&ca=/b", "twice"},
           {"nats://a?ca", "option other than"},
           {"nats://a?ca=/hunter2%", "%25"},
           {"nats://a?cert=/a", "both cert and key"},
           {"nats://hunter2@a?creds=/a", "as well as"},
           {"nats://hunter2@a?ca=" + runtime_ / "none", "none cannot be read"}}) {
    const std::string error = error_of_opening(url);
    EXPECT_TRUE(has(error, cause));
    EXPECT_FALSE(has(error, "hunter2"));
  }
  EXPECT_TRUE(has(error_of_opening("nats://a", own_group()), "only to a folder"));
}

TEST_F(Nats, EntriesNeedAHost) {
  const NatsServer server;
  const auto directory = Directory::open(server.url());
  const Entry local{{"", 0, "door"}, "", ""};
  EXPECT_EQ(directory->socket_path("door"), std::nullopt);
  EXPECT_TRUE(has(error_of([&] { std::ignore = directory->add(local, {}); }), "jit://HOST:PORT"));
  Heard troubles;
  const auto door = directory->add(stream("door"), troubles.trouble());
  door->update(local);
  EXPECT_TRUE(has(troubles.next(), "jit://HOST:PORT"));
  EXPECT_EQ(directory->look_up("door"), stream("door"));
}

TEST_F(Nats, BucketIsAnOrdinaryOneAndItsBadValuesAreSkipped) {
  const NatsServer server;
  const auto directory = Directory::open(server.url());
  auto door = directory->add(stream("door", "a/a"), {});
  const NatsAdmin admin(server.url());
  EXPECT_EQ(admin.get(net::entry_id("door")),
            "[jit-stream]\nversion=1\nuri=jit://127.0.0.1:1/door\ncaps=a/a\nkey=\n");

  admin.put("junk", "junk");
  admin.put(net::entry_id("local"), net::encode_entry({{"", 0, "local"}, "", ""}));
  admin.put(net::entry_id("misfiled"), net::encode_entry(stream("door")));
  admin.put(net::entry_id("newer"), net::encode_entry(stream("newer")) + "version=2\n");
  EXPECT_EQ(directory->list(), std::vector{stream("door", "a/a")});
  for (const char* name : {"local", "misfiled", "newer"})
    EXPECT_EQ(directory->look_up(name), std::nullopt) << name;
  // A publisher of a later version holds its name all the same.
  EXPECT_TRUE(has(error_of([&] { std::ignore = directory->add(stream("newer"), {}); }), "taken"));

  door.reset();
  EXPECT_EQ(admin.get(net::entry_id("door")), std::nullopt);
}

// nats-server 2.9 crashes on such a request while it makes the bucket.
TEST_F(Nats, NoEntryIsAskedOfABucketThatHasHadNoWrite) {
  const NatsServer server;
  const NatsAdmin admin(server.url());
  natsSubscription* requests = nullptr;
  require(natsConnection_SubscribeSync(&requests, admin.connection(), "$JS.API.STREAM.MSG.GET.*"));
  const std::unique_ptr<natsSubscription, Releaser<natsSubscription_Destroy>> owned(requests);
  const auto count_requests = [&] {
    require(natsConnection_Flush(admin.connection()));
    int count = 0;
    require(natsSubscription_GetPending(requests, &count, nullptr));
    return count;
  };
  EXPECT_EQ(count_requests(), 0);

  const auto directory = Directory::open(server.url());
  EXPECT_EQ(directory->look_up("door"), std::nullopt);
  admin.make_bucket(1min);
  EXPECT_EQ(directory->look_up("door"), std::nullopt);
  EXPECT_EQ(count_requests(), 0);

  admin.put(net::entry_id("door"), net::encode_entry(stream("door")));
  EXPECT_EQ(directory->look_up("door"), stream("door"));
  EXPECT_TRUE(eventually([&] { return count_requests() == 1; }));
}

TEST_F(Nats, UnfitServerIsExplained) {
  const NatsServer server;
  NatsAdmin(server.url()).make_bucket(0s);
  EXPECT_TRUE(
      has(error_of([&] { std::ignore = Directory::open(server.url())->add(stream("a"), {}); }),
          "needs a TTL"));
  const NatsServer plain("", false);
  EXPECT_TRUE(has(error_of([&] { std::ignore = Directory::open(plain.url())->list(); }),
                  "JetStream is not enabled"));
}

TEST_F(Nats, PublisherAndWatchMayStartBeforeTheServer) {
  NatsServer server;
  server.kill();
  const auto directory = Directory::open(server.url());
  Heard heard;
  Heard troubles;
  const auto watch = directory->watch(heard.listener(), heard.trouble());
  auto door = directory->add(stream("door"), troubles.trouble());
  door->update(stream("door", "a/a"));
  EXPECT_TRUE(has(troubles.next(), server.url() + " is out of reach"));
  EXPECT_TRUE(has(heard.next(), "out of reach"));
  EXPECT_TRUE(has(error_of([&] { std::ignore = directory->look_up("door"); }), "out of reach"));
  std::string outage;
  EXPECT_EQ(directory->look_up("door", {}, &outage), std::nullopt);
  EXPECT_TRUE(has(outage, "out of reach"));

  server.start();
  EXPECT_EQ(heard.next(), "added door a/a");
  door.reset();
  EXPECT_EQ(troubles.rest(), Texts{});
}

TEST_F(Nats, EntriesComeBackToAnEmptyStoreAndWatchersSeeNoGap) {
  NatsServer server;
  const auto directory = Directory::open(server.url());
  const auto door = Directory::open(server.url())->add(stream("door"), {});
  Heard heard;
  const auto watch = directory->watch(heard.listener());
  EXPECT_EQ(heard.next(), "added door");

  server.kill();
  server.erase_store();
  server.start();
  EXPECT_TRUE(comes_to_list(*directory, stream("door")));
  door->update(stream("door", "a/a"));
  EXPECT_EQ(heard.next(), "updated door a/a");

  NatsAdmin(server.url()).remove_bucket();
  door->update(stream("door", "b/b"));
  EXPECT_EQ(heard.next(), "updated door b/b");
}

TEST_F(Nats, WatcherHearsOfADeathDuringAnOutage) {
  NatsServer server;
  NatsAdmin(server.url()).make_bucket(kShortLifetime);
  Heard heard;
  const auto watch = Directory::open(server.url())->watch(heard.listener());
  auto publisher = spawn_publisher(server.url(), "", "door");
  EXPECT_EQ(heard.next(), "added door");
  server.kill();
  publisher.reset();
  server.erase_store();
  server.start();
  NatsAdmin(server.url()).make_bucket(kShortLifetime);
  EXPECT_EQ(heard.next(), "removed door");
}

TEST_F(Nats, PublisherThatLostItsNameLeavesTheRivalAloneAndWaits) {
  const NatsServer server;
  const auto directory = Directory::open(server.url());
  Heard troubles;
  const auto door = directory->add(stream("door"), troubles.trouble());
  auto yard = directory->add(stream("yard"), {});
  // As if they had expired, and others had taken the names.
  const NatsAdmin admin(server.url());
  for (const char* name : {"door", "yard"})
    admin.put(net::entry_id(name), net::encode_entry(stream(name, "", 2)));

  door->update(stream("door", "a/a"));
  EXPECT_TRUE(has(troubles.next(), "\"door\" is taken"));
  yard.reset();
  EXPECT_EQ(directory->list(), (std::vector{stream("door", "", 2), stream("yard", "", 2)}));

  admin.put(net::entry_id("door"), "");
  EXPECT_TRUE(comes_to_list(*directory, stream("door", "a/a")));
}

TEST_F(Nats, FrozenServerHoldsNoCallForEver) {
  const NatsServer server;
  const auto directory = Directory::open(server.url());
  Heard troubles;
  const auto door = directory->add(stream("door"), troubles.trouble());
  auto yard = directory->add(stream("yard"), {});
  Heard heard;
  auto watch = directory->watch(heard.listener());
  EXPECT_EQ(heard.next(), "added door");

  server.signal(SIGSTOP);
  door->update(stream("door", "a/a"));
  watch.reset();
  yard.reset();
  EXPECT_TRUE(has(error_of([&] { std::ignore = directory->list(); }), "out of reach"));
  EXPECT_TRUE(has(troubles.next(), "out of reach"));

  server.signal(SIGCONT);
  EXPECT_TRUE(comes_to_list(*directory, stream("door", "a/a")));
}

TEST_F(Nats, ServerThatStallsInTheTlsHandshakeHoldsNoCallForEver) {
  const Port port;
  ASSERT_EQ(listen(port.socket(), 1), 0);
  Heard troubles;
  const auto directory = Directory::open("tls://" + port.address());
  auto watch = directory->watch([](auto, const auto&) {}, troubles.trouble());
  const net::Descriptor client(accept(port.socket(), nullptr, nullptr));
  const std::string greeting = "INFO {\"tls_required\":true}\r\n";
  ASSERT_EQ(write(client.get(), greeting.data(), greeting.size()), greeting.size());
  EXPECT_TRUE(has(troubles.next(), "no server answers"));
}

TEST_F(Nats, LookUpAtASilentServerCanBeGivenUp) {
  const Port silent;
  ASSERT_EQ(listen(silent.socket(), 1), 0);
  const auto directory = Directory::open("nats://" + silent.address());
  net::Descriptor client;
  const std::jthread asker([&](const std::stop_token& stop) {
    EXPECT_EQ(error_of([&] { std::ignore = directory->look_up("door", stop); }), error_of([] {}));
  });
  client = net::Descriptor(accept(silent.socket(), nullptr, nullptr));
}

TEST_F(Nats, SilentServerIsPassedOver) {
  const NatsServer server;
  const Port silent;
  ASSERT_EQ(listen(silent.socket(), 8), 0);
  // Each starts at a server of its choice.
  std::vector<std::jthread> publishers(8);
  for (std::jthread& each : publishers) {
    each = std::jthread([&, entry = stream(std::to_string(&each - publishers.data()))] {
      const auto directory = Directory::open(server.url() + "," + silent.address());
      const auto registration = directory->add(entry, {});
      EXPECT_TRUE(comes_to_list(*directory, entry));
    });
  }
}

using Cluster = DirectoryTest;

TEST_F(Cluster, OutlivesTheLeaderWhichIsTheOnlyServerThatClientsWereGiven) {
  NatsCluster cluster;
  auto first = Directory::open(cluster.url())->add(stream("first"), {});
  std::string leader;
  ASSERT_TRUE(eventually([&] {
    int count = 0;
    std::tie(count, leader) = NatsAdmin(cluster.at(0).url()).replicas();
    return count == 3;
  }));
  first.reset();
  NatsServer& doomed = cluster.at(leader.back() - '0');
  const auto directory = Directory::open(doomed.url());
  auto door = Directory::open(doomed.url())->add(stream("door"), {});
  Heard heard;
  const auto watch = directory->watch(heard.listener());
  EXPECT_EQ(heard.next(), "added door");

  doomed.kill();
  door->update(stream("door", "a/a"));
  EXPECT_TRUE(heard.comes("door a/a"));
  EXPECT_TRUE(comes_to_list(*Directory::open(cluster.url()), stream("door", "a/a")));
  EXPECT_TRUE(
      has(error_of([&] { std::ignore = directory->add(stream("door", "", 2), {}); }), "taken"));
  door.reset();
  EXPECT_EQ(heard.next(), "removed door a/a");
}

}  // namespace
}  // namespace jit::test
