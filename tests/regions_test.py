# SPDX-License-Identifier: LGPL-2.1-or-later
"""Regions and a detector in Python, and the door camera."""

import contextlib
import runpy
import tempfile
import threading
import unittest
from pathlib import Path
from unittest import mock

import gi
from PIL import Image

gi.require_versions({"Gst": "1.0", "GstJit": "1.0"})
from gi.repository import GLib, Gst, GstJit  # noqa: E402 (the versions must be chosen first)

Gst.init(None)
PATIENCE = 60 * Gst.SECOND
VIDEO = ("videotestsrc num-buffers=6 ! "
         "video/x-raw,format=I420,width=1280,height=720,framerate=30/1")
DETECTOR = "appsink name=frames appsrc name=results"


def detect(pipeline):
    """Finds a face at the same place in every frame."""
    worker = GstJit.Worker.new(pipeline.get_by_name("frames"))
    worker.set_output(pipeline.get_by_name("results"))

    def work():
        while frame := worker.pull(PATIENCE):
            worker.push_results(frame, [GstJit.Region.new("face", 10, 20, 30, 40, 0.5)])
    thread = threading.Thread(target=work)
    pipeline.get_by_name("frames").get_static_pad("sink").add_probe(
        Gst.PadProbeType.BUFFER, lambda *_: thread.start() or Gst.PadProbeReturn.REMOVE)
    return thread


def described(region):
    return region.label, region.x, region.y, region.width, region.height, region.confidence


class Regions(unittest.TestCase):
    def test_all_regions_of_a_buffer_are_read(self):
        buffer, first = Gst.Buffer.new(), GstJit.Region.new("cat", 1, 2, 3, 4, 0.25)
        first.add_param(Gst.Structure.new_from_string("coat, colour=black"))
        for region in first, GstJit.Region.new("dog", 5, 6, 7, 8, -1):
            self.assertTrue(GstJit.buffer_add_region(buffer, region))
        cat, dog = GstJit.buffer_get_regions(buffer)
        self.assertEqual([described(cat), described(dog)],
                         [("cat", 1, 2, 3, 4, 0.25), ("dog", 5, 6, 7, 8, -1)])
        self.assertEqual(cat.params[0].get_value("colour"), "black")

    def test_a_workers_results_land_on_their_frames(self):
        pipeline = Gst.parse_launch(
            f'{VIDEO} ! jitattach mode=delayed element="video/x-raw,width=320 ! {DETECTOR}" ! '
            "appsink name=out async=false")
        self.addCleanup(pipeline.set_state, Gst.State.NULL)
        thread, out = detect(pipeline), GstJit.Worker.new(pipeline.get_by_name("out"))
        pipeline.set_state(Gst.State.PLAYING)
        found = [[described(each) for each in GstJit.buffer_get_regions(frame.get_buffer())]
                 for frame in iter(lambda: out.pull(PATIENCE), None)]
        thread.join()
        self.assertEqual(found, [[("face", 40, 80, 120, 160, 0.5)]] * 6)

    def test_an_output_must_be_an_appsrc(self):
        worker = GstJit.Worker.new(Gst.ElementFactory.make("appsink"))
        with self.assertRaisesRegex(GLib.Error, "is not an appsrc"):
            worker.set_output(Gst.ElementFactory.make("fakesrc"))

    def test_door_camera_records_and_saves_full_size_crops(self):
        parse, threads = Gst.parse_launch, []

        def stand_in(text):
            for real, other in (("v4l2src", VIDEO), ("autovideosink", "fakesink async=false"),
                                ("facedetect display=false updates=none", DETECTOR),
                                ("name=crops", "name=crops async=false"),
                                ("filesink", "filesink async=false")):
                self.assertIn(real, text)
                text = text.replace(real, other)
            pipeline = parse(text)
            threads.append(detect(pipeline))
            return pipeline
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), \
                mock.patch.object(Gst, "parse_launch", stand_in):
            runpy.run_path(str(Path(__file__).parents[1] / "examples/door_camera.py"))
            threads[0].join()
            crops = sorted(Path(folder).glob("door-1-*.jpg"))
            self.assertEqual(len(crops), 6)
            with Image.open(crops[0]) as crop:
                self.assertEqual(crop.size, (60, 80))
            self.assertGreater(Path("door.mkv").stat().st_size, 10000)


if __name__ == "__main__":
    unittest.main()
