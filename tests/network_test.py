# SPDX-License-Identifier: LGPL-2.1-or-later
"""Publishers and subscribers as processes that stall, die and are cut off."""

import grp
import os
import pwd
import queue
import re
import resource
import select
import shlex
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

PATIENCE = 60
# Its gate rides out a busy machine, but overflows in less time than it takes to drop a silent peer.
CAMERA = ("videotestsrc is-live=true ! video/x-raw,format=I420,width=320,height=240,framerate=10/1"
          " ! jitsrc skip=never")
TINY = "video/x-raw,format=GRAY8,width=16,height=16,framerate=1/1"
PERIOD = 1 / 10
FRAME = re.compile(r"chain .*\((\d+) bytes, dts: .*?, pts: (\d+):(\d+):([\d.]+),")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_greeted(peer):
    """Whether a ZMTP handshake is completed, before which no message is read."""
    command = b"\5READY\13Socket-Type\0\0\0\6DEALER"
    heard = b""
    try:
        peer.sendall(b"\xff" + bytes(8) + b"\x7f\3\0NULL" + bytes(48))
        peer.sendall(bytes([4, len(command)]) + command)
        while b"READY" not in heard and (more := peer.recv(100)):
            heard += more
    except ConnectionError:
        pass
    return b"READY" in heard


class Process:
    def __init__(self, words):
        self.process = subprocess.Popen(words, text=True, stdout=subprocess.PIPE,
                                        stderr=subprocess.STDOUT)
        self.lines = queue.Queue()
        self.seen = []
        self.reader = threading.Thread(target=lambda: [*map(self.lines.put, self.process.stdout)])
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.reader.join()
        self.process.stdout.close()

    def await_line(self, pattern):
        while True:
            try:
                self.seen.append(self.lines.get(timeout=PATIENCE))
            except queue.Empty:
                raise AssertionError(f"no {pattern} after:\n{''.join(self.seen[-9:])}") from None
            if found := re.search(pattern, self.seen[-1]):
                return found

    def await_frames(self, count):
        """Frames that come from now on."""
        while not self.lines.empty():
            self.seen.append(self.lines.get())
        for _ in range(count):
            self.await_line(FRAME)

    def frames(self):
        """The size and the timestamp of each that has been awaited."""
        return [(int(found[1]), 3600 * int(found[2]) + 60 * int(found[3]) + float(found[4]))
                for found in map(FRAME.search, self.seen) if found]


class Cable:
    """Forwards connections to a port while it is plugged in. Out, it loses them without a word."""

    def __init__(self, target):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.plugged = self.needed = True
        self.thread = threading.Thread(target=self.serve, args=[target])
        self.thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.needed = False
        self.thread.join()

    def serve(self, target):
        ends, every = {}, [self.listener]
        while self.needed:
            if not self.plugged:
                ends.clear()
            for ready in select.select([self.listener, *ends], [], [], 0.05)[0]:
                if ready is self.listener:
                    near, far = ready.accept()[0], socket.socket()
                    every += [near, far]
                    if self.plugged and far.connect_ex(("127.0.0.1", target)) == 0:
                        ends |= {near: far, far: near}
                    continue
                try:
                    ends[ready].sendall(data := ready.recv(1 << 16))
                except OSError:
                    data = b""
                if not data:
                    del ends[ready]
        for each in every:
            each.close()


class Network(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "run").mkdir(0o700)
        os.environ.update(XDG_RUNTIME_DIR=str(self.folder / "run"), TMPDIR=str(self.folder))
        os.environ.pop("GST_JIT_DIRECTORY", None)
        self.addCleanup(os.environ.pop, "TMPDIR")

    def launch(self, description, descriptors=1024):
        words = ["prlimit", f"--nofile={descriptors}", "gst-launch-1.0", "-emv", "--no-fault",
                 *shlex.split(description)]
        return self.enterContext(Process(words))

    def publish(self, settings):
        return self.launch(f"{CAMERA} ! brokersink {settings}")

    def subscribe(self, settings, rest="identity"):
        return self.launch(f"brokersrc {settings} ! {rest} ! fakesink silent=false")

    def assert_undisturbed(self, subscriber):
        subscriber.await_frames(5)
        times = [time for _, time in subscriber.frames()][1:]
        self.assertLess(max(b - a for a, b in zip(times, times[1:])), 1.5 * PERIOD)
        self.assertNotIn("jit-peer-lost", "".join(subscriber.seen))

    def test_processes_share_a_camera_while_one_is_slow_frozen_or_killed(self):
        steady = self.subscribe("uri=jit:///door skip=never",
                                "video/x-raw,format=RGB,width=160,height=120")
        steady.await_line("Waiting for jit:///door. Nobody publishes it")
        camera = self.publish("uri=jit:///door")
        small = "video/x-raw,format=GRAY8,width=64,height=48 ! identity sleep-time=300000"
        slow = self.subscribe("uri=jit:///door", small)
        doomed = self.subscribe("uri=jit:///door")
        for each in (steady, slow, doomed):
            each.await_frames(3)

        doomed.process.kill()
        slow.process.send_signal(signal.SIGSTOP)
        lost = {camera.await_line(r"Dropped the subscriber process (\d+)")[1] for _ in range(2)}
        self.assertEqual(lost, {str(doomed.process.pid), str(slow.process.pid)})
        slow.process.send_signal(signal.SIGCONT)
        slow.await_line("jit-peer-lost")
        slow.await_line("jit-peer-connected")
        slow.await_frames(2)
        self.assert_undisturbed(steady)
        self.assertEqual({size for size, _ in steady.frames()}, {160 * 120 * 3})
        self.assertEqual({size for size, _ in slow.frames()}, {64 * 48})

        camera.process.send_signal(signal.SIGINT)
        for each in (camera, steady, slow):
            self.assertEqual(each.process.wait(PATIENCE), 0)

    def test_subscriber_outlives_a_publisher_that_is_killed_or_frozen(self):
        camera = self.publish("uri=jit:///door")
        viewer = self.subscribe("uri=jit:///door")
        viewer.await_frames(3)
        camera.process.kill()
        viewer.await_line("Lost the publisher of jit:///door. The connection has broken")
        camera.process.wait()
        camera = self.publish("uri=jit:///door")
        viewer.await_frames(3)
        camera.process.send_signal(signal.SIGSTOP)
        viewer.await_line("Lost the publisher of jit:///door. It has fallen silent")
        camera.process.send_signal(signal.SIGCONT)
        viewer.await_line("jit-peer-connected")
        viewer.await_frames(3)

    def test_service_and_shell_meet_and_again_after_their_folder_is_removed(self):
        # So many that some share a socket.
        names = [f"uri=jit:///{number}" for number in range(34)]
        shell = self.launch(f"{CAMERA} ! brokersink uri=jit:///door " + " ".join(
            f"videotestsrc is-live=true ! {TINY} ! brokersink {name}" for name in names))
        del os.environ["XDG_RUNTIME_DIR"]
        steady = self.subscribe("uri=jit:///door skip=never")
        steady.await_frames(3)
        shell.await_line("New clock")
        [folder] = self.folder.glob("gst-jit-*")
        folder.rename(self.folder / "gone")
        late = self.launch(" ".join(f"brokersrc {name} ! fakesink"
                                    for name in [*names, "uri=jit:///door"]))
        for _ in range(len(names) + 1):
            late.await_line("jit-peer-connected")
        self.assert_undisturbed(steady)

    def test_partition_is_noticed_at_both_ends_and_heals(self):
        port = free_port()
        camera = self.publish(f"uri=jit://127.0.0.1:{port}/door")
        near = self.subscribe(f"uri=jit://localhost:{port}/door skip=never")
        near.await_frames(3)
        stalled = self.subscribe(f"uri=jit://127.0.0.1:{port}/door", "identity sleep-time=60000000")
        stalled.await_line("jit-peer-connected")
        cable = self.enterContext(Cable(port))
        far = self.subscribe(f"uri=jit://127.0.0.1:{cable.port}/door")
        far.await_frames(3)
        cable.plugged = False
        far.await_line("Lost the publisher .* fallen silent")
        camera.await_line("Dropped the subscriber 127.0.0.1.* fallen silent")
        cable.plugged = True
        far.await_line("jit-peer-connected")
        far.await_frames(3)
        self.assert_undisturbed(near)
        # For all that time its pipeline has taken no frame, as when a disk stalls.
        stalled.await_frames(0)
        self.assertNotIn("jit-peer-lost", "".join(stalled.seen))

    def test_local_stream_is_the_users_or_the_groups(self):
        group = grp.getgrgid(os.getegid()).gr_name
        self.folder.chmod(0o1777)
        for setting, mode in (("", 0o600), (f"group={group}", 0o660)):
            before = set(self.folder.rglob("*"))
            self.publish(f"uri=jit:///door {setting}")
            self.subscribe(f"uri=jit:///door {setting}").await_frames(1)
            made = [each for each in set(self.folder.rglob("*")) - before if each.is_socket()]
            self.assertEqual({stat.S_IMODE(each.stat().st_mode) for each in made}, {mode})

    def test_file_ends_in_an_error_at_both_ends_when_its_link_is_cut(self):
        port = free_port()
        file = self.launch(f"videotestsrc ! {TINY} ! brokersink uri=jit://127.0.0.1:{port}/file")
        cable = self.enterContext(Cable(port))
        reader = self.subscribe(f"uri=jit://127.0.0.1:{cable.port}/file",
                                "identity sleep-time=20000")
        reader.await_frames(3)
        cable.plugged = False
        for each in (file, reader):
            each.await_line("ERROR.*not live.*lost before the end")

    def test_hundred_links_fit_in_1024_descriptors_at_each_end(self):
        names = [f"uri=jit:///{number}" for number in range(100)]
        lines = f"videotestsrc is-live=true ! {TINY} ! brokersink {{}}", "brokersrc {} ! fakesink"
        for each in [self.launch(" ".join(map(line.format, names))) for line in lines]:
            for _ in names:
                self.assertEqual(each.await_line("jit-peer-connected|ERROR")[0],
                                 "jit-peer-connected")

    def test_links_past_the_limit_of_descriptors_are_an_error(self):
        self.publish("uri=jit:///door").await_line("PLAYING")
        for line in ("fakesrc ! brokersink uri=jit:///{}", "brokersrc uri=jit:///door ! fakesink"):
            crowded = self.launch(" ".join(map(line.format, range(20))), descriptors=80)
            crowded.await_line("ERROR.*limit of 80 file descriptors")
            crowded.await_line("Setting pipeline to NULL|An error happened")

    @unittest.skipIf("UBSAN_OPTIONS" in os.environ, "the sanitizer needs a descriptor itself")
    def test_publisher_without_descriptors_turns_subscribers_away_and_recovers(self):
        camera = self.publish("uri=jit:///door")
        steady = self.subscribe("uri=jit:///door")
        steady.await_frames(1)
        resource.prlimit(camera.process.pid, resource.RLIMIT_NOFILE, (20, 1024))
        late = self.subscribe("uri=jit:///door")
        camera.await_line("Turned away.*Too many open files")
        steady.await_frames(3)
        resource.prlimit(camera.process.pid, resource.RLIMIT_NOFILE, (1024, 1024))
        late.await_frames(1)

    @unittest.skipUnless(os.geteuid() == 0, "only root can be another user")
    def test_loopback_port_is_the_users_or_the_groups_unless_it_is_insecure(self):
        other = pwd.getpwnam("nobody")
        for setting, admitted in (("", False), (f"group={other.pw_gid}", True),
                                  (f"group={other.pw_gid - 1}", False), ("insecure=true", True)):
            port = free_port()
            camera = self.publish(f"uri=jit://127.0.0.1:{port}/door {setting}")
            self.subscribe(f"uri=jit://127.0.0.1:{port}/door").await_frames(1)
            os.seteuid(other.pw_uid)
            try:
                peer = self.enterContext(socket.create_connection(("127.0.0.1", port), PATIENCE))
            finally:
                os.seteuid(0)
            self.assertEqual(is_greeted(peer), admitted, setting)
            if not admitted:
                camera.await_line(f"Turned away.*user {other.pw_uid}")

    @unittest.skipUnless(os.geteuid() == 0, "only root can rename the host")
    def test_own_name_means_every_interface_even_if_it_resolves_to_loopback(self):
        hosts = self.folder / "hosts"
        hosts.write_text("127.0.1.1 cam7\n")
        for setting, address in (("insecure=true", "0.0.0.0"), ("", "127.0.1.1")):
            camera = self.enterContext(Process([
                "unshare", "--mount", "--net", "--uts", "sh", "-c",
                f"mount --bind {hosts} /etc/hosts && hostname cam7 && ip link set lo up && exec "
                f"gst-launch-1.0 {CAMERA} ! brokersink uri=jit://cam7:7000/door {setting}"]))
            camera.await_line("PLAYING")
            listener = Path(f"/proc/{camera.process.pid}/net/tcp").read_text().splitlines()[1]
            number = int(listener.split()[1].partition(":")[0], 16)
            self.assertEqual(socket.inet_ntoa(number.to_bytes(4, sys.byteorder)), address)

    @unittest.skipUnless(os.environ.get("JIT_HAS_NATS") == "true", "built without libnats")
    def test_fleet_finds_a_stream_with_keys_and_keeps_it_through_an_outage(self):
        for name in ("camera", "viewer"):
            subprocess.run([os.environ["JIT_TOOL"], "keygen", self.folder / name], check=True,
                           stdout=subprocess.DEVNULL)
        port = free_port()
        # With a sanitizer's runtime preloaded, the server now and then hangs.
        server = self.enterContext(Process(
            ["env", "-u", "LD_PRELOAD", os.environ["NATS_SERVER"], "-js", "-a", "127.0.0.1",
             "-p", str(port), "-sd", self.folder / "store"]))
        server.await_line("Server is ready")

        def settings(own, trusted):
            return (f"directory=nats://127.0.0.1:{port} key-file={self.folder / own} "
                    f"trusted-keys={self.folder / trusted}.pub")

        viewer = self.subscribe(f"uri=jit:///door skip=never {settings('viewer', 'camera')}")
        camera = self.publish(
            f"uri=jit://127.0.0.1:{free_port()}/door {settings('camera', 'viewer')}")
        viewer.await_frames(3)
        server.process.kill()
        camera.await_line("WARNING.*directory")
        self.assert_undisturbed(viewer)


if __name__ == "__main__":
    unittest.main()
