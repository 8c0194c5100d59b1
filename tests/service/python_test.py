# SPDX-License-Identifier: LGPL-2.1-or-later
"""A service in Python, and the example that serves OpenCV's people detector."""

import sys
import threading
import unittest

import gi

from support.processes import EXAMPLES, ProcessTest

gi.require_versions({"Gst": "1.0", "GstJit": "1.0"})
from gi.repository import GLib, Gst, GstJit  # noqa: E402 (the versions must be chosen first)

Gst.init(None)
PATIENCE = 60 * Gst.SECOND


def video(colour, frames):
    return (f"videotestsrc num-buffers={frames} pattern=solid-color foreground-color={colour} "
            "! video/x-raw,format=RGBx,width=100,height=60")


def regions_at(sink):
    buffers = (each.get_buffer() for each in iter(lambda: sink.emit("pull-sample"), None))
    return [[(box.label, box.x, box.y, box.width, box.height)
             for box in GstJit.buffer_get_regions(each)] for each in buffers]


def serve(name, caps="video/x-raw,format=BGR,width=25"):
    return GstJit.Service.new(Gst.parse_launch(f"jitserve service={name}"),
                              Gst.Caps.from_string(caps))


class Service(unittest.TestCase):
    def test_batches_have_each_callers_pixels_and_results_go_back_to_it(self):
        service, seen = serve("colours"), []
        pipeline = Gst.parse_launch(" ".join(
            f"{video(colour, 10)} ! jitcall name={name} service=colours "
            f"! appsink name={name}-end sync=false async=false"
            for name, colour in (("red", 0xffff0000), ("blue", 0xff0000ff))))

        def work():
            while len(seen) < 20:
                for frame in service.pull(4, PATIENCE):
                    seen.append((frame.get_caller(), tuple(frame.get_shape()), frame.get_pixels()))
                    frame.add_region(GstJit.Region.new(frame.get_caller(), 5, 5, 10, 5, 1))
            service.finish()
        thread = threading.Thread(target=work)
        thread.start()
        pipeline.set_state(Gst.State.PLAYING)
        self.addCleanup(pipeline.set_state, Gst.State.NULL)
        for name in ("red", "blue"):
            self.assertEqual(regions_at(pipeline.get_by_name(f"{name}-end")),
                             [[(name, 20, 20, 40, 20)]] * 10)
        thread.join()
        # A row of 75 bytes is padded to 76 in the buffer.
        self.assertEqual(set(seen), {("red", (15, 25, 3), b"\0\0\xff" * 15 * 25),
                                     ("blue", (15, 25, 3), b"\xff\0\0" * 15 * 25)})
        self.assertEqual(service.pull(4, 0), [])

    def test_what_will_not_do_is_an_error(self):
        caps = Gst.Caps.new_any()
        for element, cause in (("fakesink", "is not a jitserve"), ("jitserve", "Set service"),
                               ("jitserve service=s element=identity", "Either set element")):
            with self.assertRaisesRegex(GLib.Error, cause):
                GstJit.Service.new(Gst.parse_launch(element), caps)
        element = Gst.parse_launch("jitserve service=once")
        self.first = GstJit.Service.new(element, caps)
        with self.assertRaisesRegex(GLib.Error, "serves already"):
            GstJit.Service.new(element, caps)


class Example(ProcessTest):
    def test_people_service_answers_another_process(self):
        self.need_module("cv2")
        self.start(sys.executable, EXAMPLES / "people_service.py")
        caller = self.start("gst-launch-1.0", "-m", *(
            f"{video(0xff808080, 3)} ! jitcall service=jit:///people ! fakesink").split())
        output = caller.finish()
        self.assertRegex(output, r"jit-stats, processed=\(guint64\)3,.* dropped=\(guint64\)0")
        self.assertNotIn("has failed", output)


if __name__ == "__main__":
    unittest.main()
