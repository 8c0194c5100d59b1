# SPDX-License-Identifier: LGPL-2.1-or-later
"""Servers in other processes that come, go, die and freeze, and callers in this one."""

import collections
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import unittest
from pathlib import Path

import gi
from support.processes import PATIENCE, ProcessTest, eventually

gi.require_versions({"Gst": "1.0", "GstJit": "1.0"})
from gi.repository import Gst, GstJit  # noqa: E402 (the versions must be chosen first)

Gst.init(None)
TOOL = os.environ["JIT_TOOL"]
GRAY = "video/x-raw,format=GRAY8,width=320,height=180,framerate=10/1"
CAMERA = f"videotestsrc is-live=true pattern=black ! {GRAY} ! jitsrc"
FILE = f"appsrc name=feed format=time block=true max-bytes=1 caps={GRAY}"
Result = collections.namedtuple("Result", "pts regions buffer")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Stream:
    """A pipeline whose jitcall's frames, results and messages are recorded."""

    def __init__(self, source, settings, name="call"):
        self.pipeline = Gst.parse_launch(
            f"{source} ! jitcall name={name} {settings} ! fakesink name=sink async=false")
        self.taken, self.results, self.warnings, self.errors, self.notices = [], [], [], [], []
        self.ended = threading.Event()
        self.fed = 0
        self.pad(name).add_probe(Gst.PadProbeType.BUFFER, self.take)
        self.pad("sink").add_probe(Gst.PadProbeType.BUFFER, self.show)
        self.pipeline.get_bus().set_sync_handler(self.hear)
        self.pipeline.set_state(Gst.State.PLAYING)

    def pad(self, element):
        return self.pipeline.get_by_name(element).get_static_pad("sink")

    def take(self, _, info):
        self.taken.append(info.get_buffer().pts)
        return Gst.PadProbeReturn.OK

    def show(self, _, info):
        buffer = info.get_buffer()
        self.results.append(Result(buffer.pts, GstJit.buffer_get_regions(buffer), buffer.copy()))
        return Gst.PadProbeReturn.OK

    def hear(self, _, message):
        if message.type == Gst.MessageType.WARNING:
            self.warnings.append(message.parse_warning()[0].message)
        elif message.type == Gst.MessageType.ERROR:
            self.errors.append(message.parse_error()[0].message)
        elif message.type == Gst.MessageType.ELEMENT:
            self.notices.append(message.get_structure().copy())
        elif message.type == Gst.MessageType.EOS:
            self.ended.set()
        return Gst.BusSyncReply.DROP

    def feed(self, until):
        """Plays a file whose frames are filled with their numbers."""
        def push():
            source, number = self.pipeline.get_by_name("feed"), 0
            while not until.is_set():
                frame = Gst.Buffer.new_wrapped(bytes([number % 200]) * 320 * 180)
                frame.pts = number
                if source.emit("push-buffer", frame) != Gst.FlowReturn.OK:
                    return
                number = self.fed = number + 1
            source.emit("end-of-stream")
        threading.Thread(target=push, daemon=True).start()

    def await_results(self, *servers):
        """One more from each."""
        known = len(self.results)
        eventually(lambda: set(servers) - {region.label for result in self.results[known:]
                                           for region in result.regions}, set())

    def await_warning(self, text):
        eventually(lambda: any(text in each for each in self.warnings) or self.warnings, True)

    def peers(self, event):
        return [each for each in self.notices if each.get_name() == f"jit-peer-{event}"]


class Farm(ProcessTest):
    def setUp(self):
        super().setUp()
        self.directory = self.folder / "names"

    def settings(self, uri="jit:///people", own=None, trusted=None):
        keys = f"key-file={self.folder / own} trusted-keys={self.folder / trusted}" if own else ""
        return f"service={uri} directory={self.directory} {keys}"

    def make_keys(self, *names):
        for name in names:
            subprocess.run([TOOL, "keygen", self.folder / name], check=True,
                           stdout=subprocess.DEVNULL)

    def serve(self, name, settings):
        return self.start(sys.executable, Path(__file__).with_name("farm_server.py"), name,
                          f"jitserve {settings}")

    def serve_element(self, element, settings):
        return self.start("gst-launch-1.0", "jitserve", f"element={element}", *settings.split())

    def call(self, *arguments):
        stream = Stream(*arguments)
        self.addCleanup(lambda: self.assertEqual(stream.errors, []))
        self.addCleanup(stream.pipeline.set_state, Gst.State.NULL)
        return stream

    def start_nats(self):
        port = free_port()
        # With a sanitizer's runtime preloaded, the server now and then hangs.
        nats = self.start("env", "-u", "LD_PRELOAD", os.environ["NATS_SERVER"], "-js", "-a",
                          "127.0.0.1", "-p", str(port), "-sd", self.folder / "store")
        nats.expect("Server is ready")
        self.directory = f"nats://127.0.0.1:{port}"
        return nats

    @unittest.skipUnless(os.environ.get("JIT_HAS_NATS") == "true", "built without libnats")
    def test_fleet_outlives_a_killed_server_a_frozen_one_and_its_directory(self):
        nats = self.start_nats()
        self.make_keys("box", "camera")
        calling = self.settings(own="camera", trusted="box.pub")
        camera, file = self.call(CAMERA, calling, "door"), self.call(FILE, calling, "file")
        enough = threading.Event()
        file.feed(enough)
        servers = {name: self.serve(name, self.settings(f"jit://127.0.0.1:{free_port()}/people",
                                                        "box", "camera.pub")) for name in "abc"}
        file.await_results(*servers)

        def hold(server, caller):
            """Returns the frame of that caller's which the server now keeps."""
            servers[server].say(caller)
            return int(servers[server].expect(r"holding (\d+)")[1])

        lost = hold("a", "door")
        servers["a"].kill()
        camera.await_warning("Lost the server jit://127.0.0.1")
        # A frame that two servers fail with would go without results.
        fed = file.fed
        eventually(lambda: len(file.results) > fed, True)
        eventually(lambda: any(each.pts > lost for each in camera.results), True)

        number = hold("b", "file")
        servers["b"].popen.send_signal(signal.SIGSTOP)
        shown = len(camera.results)
        camera.await_warning("It has fallen silent.")
        self.assertGreater(len(camera.results), shown + 3)
        eventually(lambda: len(file.results) > number, True)
        self.assertEqual(file.results[number].regions[0].label, "c")
        servers["b"].popen.send_signal(signal.SIGCONT)
        servers["b"].say("")
        file.await_results("b")

        nats.kill()
        time.sleep(1)
        file.await_results("b", "c")
        enough.set()
        self.assertTrue(file.ended.wait(PATIENCE))
        self.assertEqual([(each.pts, [region.x for region in each.regions])
                          for each in file.results],
                         [(number, [number % 200]) for number in range(file.fed)])
        shown = [each.pts for each in camera.results]
        self.assertEqual(shown, sorted(set(shown)))
        missing = [pts for pts in camera.taken if lost <= pts < shown[-1] and pts not in shown]
        self.assertIn(lost, missing)
        # Each of the two can have had a few before it was seen not to answer.
        self.assertLessEqual(len(missing), 12)

    def test_servers_and_callers_come_and_go_in_any_order(self):
        early = self.call(CAMERA, self.settings())
        early.await_warning("Waiting for a server of jit:///people. No jitserve offers it.")
        first = self.serve_element("identity", self.settings())
        eventually(lambda: len(early.results) > 3, True)
        self.serve("second", self.settings())
        late = self.call(CAMERA, self.settings())
        eventually(lambda: len(late.peers("connected")), 2)
        self.assertEqual(subprocess.check_output([TOOL, "ls", f"--directory={self.directory}"]),
                         b"jit:///people  (service)\n" * 2)
        first.interrupt()
        eventually(lambda: [each.get_value("reason") for each in late.peers("lost")], [""])
        early.await_results("second")
        early.pipeline.set_state(Gst.State.NULL)
        late.await_results("second")
        late.pipeline.set_state(Gst.State.NULL)
        self.call(CAMERA, self.settings()).await_results("second")
        self.assertEqual(len(early.warnings), 1)

    def test_keys_admit_and_refuse(self):
        self.make_keys("box", "camera", "stranger")
        uri = f"jit://127.0.0.1:{free_port()}/people"
        server = self.serve_element("identity", self.settings(uri, "box", "camera.pub"))
        server.expect("PLAYING")
        refused = {cause: self.call(CAMERA, self.settings(*settings)) for cause, settings in {
            "It does not trust this key.": (uri, "stranger", "box.pub"),
            "It needs key-file and trusted-keys": (uri,),
            "not have a key that is trusted here": ("jit:///people", "camera", "stranger.pub"),
        }.items()}
        admitted = self.call(CAMERA, self.settings(uri, "camera", "box.pub"))
        for cause, stream in refused.items():
            stream.await_warning(cause)
        server.expect("WARNING.*Its key .* is not trusted")
        eventually(lambda: len(admitted.results) > 3, True)
        self.assertEqual([each.results for each in refused.values()], [[], [], []])

    def test_a_stream_and_a_service_are_not_taken_for_one_another(self):
        door, people = (f"jit://127.0.0.1:{free_port()}/{name}" for name in ("door", "people"))
        place = f"directory={self.directory}"
        for publisher in (self.launch(f"{CAMERA} ! brokersink uri={door} {place}"),
                          self.serve_element("identity", self.settings(people))):
            publisher.expect("PLAYING")
        callers = [self.call(CAMERA, self.settings(uri)) for uri in (door, "jit:///door")]
        viewers = [self.launch(f"brokersrc uri={uri} {place} ! fakesink")
                   for uri in (people, "jit:///people")]
        for caller in callers:
            caller.await_warning("is a stream's, which takes a brokersrc")
        for viewer in viewers:
            viewer.expect("is a service's, which takes a jitcall")

    def test_large_frames_come_back_whole_with_their_messages(self):
        source = ("videotestsrc num-buffers=6 pattern=zone-plate kx2=20 ky=3 kt=9 ! "
                  "video/x-raw,format=I420,width=1920,height=1080")
        work = "videoanalyse ! videocrop top=8"
        self.serve_element(work, self.settings())
        remote = self.call(source, self.settings() + " reply=frame")
        local = self.call(f"jitserve service=here element=\"{work}\" {source}",
                          "service=here reply=frame")
        seen = []
        for stream in remote, local:
            self.assertTrue(stream.ended.wait(PATIENCE))
            size = stream.pad("sink").get_current_caps().to_string()
            self.assertIn("height=(int)1072", size)
            seen.append((
                [(each.pts, hash(each.buffer.extract_dup(0, each.buffer.get_size())))
                 for each in stream.results],
                [each.get_value("luma-variance") for each in stream.notices
                 if each.get_name() == "GstVideoAnalyse"]))
        self.assertEqual(seen[0], seen[1])
        self.assertEqual([len(set(each)) for each in seen[0]], [6, 6])

    def test_boxes_are_moved_to_the_callers_picture(self):
        self.serve("cat", self.settings())
        stream = self.call(
            "videotestsrc num-buffers=1 ! video/x-raw,format=RGB,width=1920,height=1080",
            self.settings())
        self.assertTrue(stream.ended.wait(PATIENCE))
        [box] = stream.results[0].regions
        self.assertEqual((box.label, box.y, box.width, box.height, box.confidence),
                         ("cat", 60, 120, 180, 0.5))


if __name__ == "__main__":
    unittest.main()
