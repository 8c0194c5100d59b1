# SPDX-License-Identifier: LGPL-2.1-or-later
"""H.264 from a real RTSP server, into a stage that is too slow for it."""

import hashlib
import os
import pty
import re
import select
import subprocess
import sys
import unittest

from devices.playing import Gst, Playing, bytes_of
from support import rtsp_camera
from support.processes import PATIENCE, ProcessTest

DECODER = "avdec_h264 max-threads=1"


def digest(buffer):
    return hashlib.sha256(bytes_of(buffer)).digest()


class Viewer(Playing):
    """Notes which frame of the clip each picture is, or None for one that is damaged."""

    def __init__(self, test, description):
        super().__init__(test, description + " ! jitfilter ! identity sleep-time=100000 ! "
                                             "fakesink name=sink signal-handoffs=true")
        self.frames = []
        self.times = []
        self.streams = []
        self["sink"].connect("handoff", self.note, test.numbers)

    def note(self, _, picture, pad, numbers):
        segment = pad.get_sticky_event(Gst.EventType.SEGMENT, 0).parse_segment()
        self.times.append(segment.to_running_time(Gst.Format.TIME, picture.pts))
        self.frames.append(numbers.get(digest(picture)))
        self.streams.append(pad.get_sticky_event(Gst.EventType.STREAM_START, 0).get_seqnum())

    def watch(self, count):
        """Until that many pictures have come over connections that were not seen before."""
        known = set(self.streams)
        self.until(lambda: sum(each not in known for each in self.streams) >= count)

    def restarts(self):
        return sum("will be restarted" in each for each in self.warnings)


class Rtsp(ProcessTest):
    @classmethod
    def setUpClass(cls):
        whole = rtsp_camera.samples_of(f"{rtsp_camera.CLIP} ! {DECODER}")
        cls.numbers = {digest(each.get_buffer()): number for number, each in enumerate(whole)}
        assert len(cls.numbers) == rtsp_camera.FRAMES, "each picture must be unlike the others"

    def setUp(self):
        super().setUp()
        self.need_binding("GstRtspServer")
        self.port = 0

    def serve(self, *options):
        # It runs none of our code, so it needs no sanitizer.
        self.server = self.start(sys.executable, rtsp_camera.__file__, f"--port={self.port}",
                                 *options, LD_PRELOAD="")
        self.port = int(self.server.expect(r"127\.0\.0\.1:(\d+)")[1])
        return f"rtsp://127.0.0.1:{self.port}/stream"

    def source(self, *options, depayloader=""):
        return (f"rtspsrc location={self.serve(*options)} latency=100 protocols=tcp ! "
                f"rtph264depay {depayloader} ! h264parse ! video/x-h264,alignment=au")

    def check_restart(self, description):
        viewer = Viewer(self, description)
        viewer.watch(12)
        viewer.until(lambda: viewer.count("gate", "skipped") > 0)
        self.server.kill()
        viewer.until(viewer.restarts)
        self.serve(f"--first={rtsp_camera.GOP + 4}")
        viewer.watch(12)
        viewer.finish()
        self.assertNotIn(None, viewer.frames)
        self.assertEqual(viewer.restarts(), 1)
        self.assertEqual(viewer.times, sorted(viewer.times))

    def test_gate_after_the_decoder_across_a_restart(self):
        source = self.source("--first=4", depayloader="wait-for-keyframe=true")
        self.check_restart(f'jitsrc name=gate source="{source} ! {DECODER}"')

    def test_gate_before_the_decoder_across_a_restart(self):
        source = self.source("--first=4")
        self.check_restart(f'jitsrc name=gate source="{source}" ! {DECODER}')

    def test_camera_that_says_goodbye_is_called_again(self):
        viewer = Viewer(self, f'jitsrc source="{self.source("--frames=15")} ! {DECODER}"')
        viewer.watch(1)
        viewer.watch(1)
        viewer.until(viewer.restarts)
        self.assertNotIn(None, viewer.frames)

    def test_recording_ends(self):
        source = self.source("--frames=15", "--recording")
        viewer = Viewer(self, f'jitsrc source="{source} ! {DECODER}"')
        viewer.until(lambda: viewer.ended)
        self.assertEqual(viewer.restarts(), 0)
        self.assertTrue(viewer.frames)

    def test_skipping_any_frame_does_damage_which_shows_that_it_is_seen(self):
        viewer = Viewer(self, f"{self.source()} ! jitsrc skip=any ! {DECODER}")
        viewer.until(lambda: None in viewer.frames)

    def test_demo_plays_it(self):
        # On a terminal it reports as it goes, so no run has to end in time.
        ours, its = pty.openpty()
        self.addCleanup(os.close, ours)
        demo = self.enterContext(subprocess.Popen(
            [os.environ["DEMO"], "--seconds=3600", self.serve().replace("//", "//me:secret@")],
            stdout=its, stderr=its))
        self.addCleanup(demo.kill)
        os.close(its)
        output = b""
        while not re.search(rb" [1-9]\d* results", output):
            self.assertTrue(select.select([ours], [], [], PATIENCE)[0], output)
            self.assertLess(output.count(b"results"), 4 * PATIENCE, output[-200:])
            output += os.read(ours, 4096)
        self.assertIn(f"127.0.0.1:{self.port}/stream".encode(), output)
        self.assertNotIn(b"secret", output)

    def test_demo_takes_an_address_as_text(self):
        rest = "!filesink(location=made)"
        output = self.start(os.environ["DEMO"], self.serve() + rest).finish(1)
        self.server.expect(re.escape("asked for /stream" + rest))
        self.assertRegex(output, "demo: .*[Nn]ot found")


if __name__ == "__main__":
    unittest.main()
