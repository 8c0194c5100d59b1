# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs the cookbook's lines, with stand-ins for cameras, screens and other hosts."""

import itertools
import os
import re
import socket
import sys
import unittest

from support import rtsp_camera
from support.processes import EXAMPLES, ProcessTest

# It ends in an element, so that a recipe can follow it with caps.
CAMERA = "videotestsrc is-live=true pattern=ball ! video/x-raw,format=I420 ! capsfilter"
SINK = "multifilesink name=end{0} location=end{0}-%d max-files=1 post-messages=true"
FRAME = r'"end(\d)" \(element\): GstMultiFileSink'


def read_recipes():
    """The commands under each heading."""
    sections = re.split(r"^#+ (.*)\n", (EXAMPLES / "cookbook.md").read_text(), flags=re.M)[1:]
    return {title: re.findall(r"^    (\S.*)", text.replace("\\\n", ""), re.M)
            for title, text in zip(sections[::2], sections[1::2])}


RECIPES = read_recipes()
SETTINGS, = RECIPES.pop("A gst-launch cookbook")


def count(output, element, field):
    """From the element's last statistics."""
    return int(re.findall(rf'"{element}".*jit-stats.*? {field}=\(guint64\)(\d+)', output)[-1])


class Cookbook(ProcessTest):
    def cook(self, command):
        numbers = itertools.count()
        for hardware, stand_in in (
                (r"v4l2src device=\S+ ! image/jpeg", f"{CAMERA} ! jpegenc ! image/jpeg"),
                (r"v4l2src device=\S+", CAMERA),
                (r"autovideosink|fakesink", lambda _: SINK.format(next(numbers))),
                (r"^gst-launch-1.0", "exec gst-launch-1.0 -m")):
            command = re.sub(hardware, stand_in, command)
        return self.start("sh", "-c", f"{SETTINGS}\n{command}")

    def await_frames(self, process, sinks=1):
        frames = [0] * sinks
        # A sink that writes files gets every frame until it proves too slow, some 12 frames in.
        while min(frames) < 20:
            frames[int(process.expect(FRAME)[1])] += 1
        return frames

    def run_recipe(self, command, sinks=1):
        process = self.cook(command)
        self.await_frames(process, sinks)
        return process.interrupt()

    def check_paced(self, output, gate="jitsrc0", sink=0):
        self.assertGreater(count(output, gate, "skipped"), 0)
        shown = re.findall(FRAME, output).count(str(sink))
        self.assertEqual(shown, count(output, gate, "admitted"))

    def last_frame_size(self, sink=0):
        return next(self.folder.glob(f"end{sink}-*")).stat().st_size

    def test_every_recipe_has_a_test(self):
        for title in RECIPES:
            self.assertTrue(hasattr(self, "test_" + title.lower().replace(" ", "_")), title)

    def test_a_usb_camera(self):
        self.check_paced(self.run_recipe(*RECIPES["A USB camera"]))

    def test_a_display_beside_the_detector(self):
        process = self.cook(*RECIPES["A display beside the detector"])
        display, detector = self.await_frames(process, 2)
        self.assertGreater(display, detector)
        process.interrupt()
        self.assertEqual([self.last_frame_size(n) for n in (0, 1)],
                         [640 * 480 * 3 // 2, 320 * 240 * 3])

    def test_rtsp(self):
        self.need_binding("GstRtspServer")
        server = self.start(sys.executable, rtsp_camera.__file__)
        host = server.expect(r"127\.0\.0\.1:\d+")[0]
        command, = RECIPES["RTSP"]
        self.assertIn("camera.example", command)
        self.check_paced(self.run_recipe(command.replace("camera.example", host)))

    def test_record_and_detect(self):
        self.need_binding("GstRtspServer")
        server = self.start(sys.executable, rtsp_camera.__file__, "--audio")
        host = server.expect(r"127\.0\.0\.1:\d+")[0]
        command, = RECIPES["Record and detect"]
        process = self.cook(command.replace("camera.example", host))
        for _ in range(4):
            process.expect(FRAME)
        output = process.interrupt()
        self.assertEqual(self.last_frame_size(), 160 * 120 * 3)
        self.assertLess(count(output, "b", "decoded"), count(output, "b", "received") / 2)
        video, audio = (rtsp_camera.samples_of(f"filesrc location={self.folder}/cam-00000.mkv "
                                               f"! matroskademux name=d d.{pad}_0")
                        for pad in ("video", "audio"))
        self.assertEqual(len(video), count(output, "b", "received"))
        self.assertEqual(audio[0].get_caps().get_structure(0).get_name(), "audio/x-alaw")

    def test_a_stereo_pair(self):
        output = self.run_recipe(*RECIPES["A stereo pair"])
        self.assertEqual(self.last_frame_size(), 1280 * 480 * 3 // 2)
        self.assertGreaterEqual(count(output, "join", "complete-sets"), 8)
        for gate in ("jitsrc0", "jitsrc1"):
            self.assertGreater(count(output, gate, "skipped"), 0)

    def test_many_cameras(self):
        output = self.run_recipe(*RECIPES["Many cameras"], sinks=4)
        for n in range(4):
            self.check_paced(output, f"jitsrc{n}", n)

    def check_link(self, publish, subscribe, frame_size):
        camera = self.cook(publish)
        detector = self.cook(subscribe)
        self.await_frames(detector)
        at_camera = camera.interrupt()
        detector.finish()
        self.assertEqual(self.last_frame_size(), frame_size)
        self.assertGreater(count(at_camera, "jitsrc0", "skipped"), 0)
        self.assertRegex(at_camera, r'"jitsrc0".*bottleneck=\(string\)\S*identity0')

    def test_two_programs(self):
        self.check_link(*RECIPES["Two programs"], 160 * 120)

    def test_two_hosts(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = "jit://%s:%d" % free.getsockname()
        *keygens, publish, subscribe = RECIPES["Two hosts"]
        for command in keygens:
            self.start(os.environ["JIT_TOOL"], *command.split()[1:]).finish()
        self.check_link(*(re.sub(r"jit://[^/]+", address, each) for each in (publish, subscribe)),
                        320 * 240 * 3 // 2)


if __name__ == "__main__":
    unittest.main()
