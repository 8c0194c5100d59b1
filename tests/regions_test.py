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
FACE = ("face", 40, 80, 120, 160, 0.5)
DETECTOR = "appsink name=frames appsrc name=results"


def detect(pipeline, batch=1):
    """Finds a face at the same place in every frame, and answers each batch backwards."""
    worker = GstJit.Worker.new(pipeline.get_by_name("frames"))
    worker.set_output(pipeline.get_by_name("results"))
    threads = []

    def work():
        while frames := [frame for _ in range(batch) if (frame := worker.pull(PATIENCE))]:
            for frame in reversed(frames):
                worker.push_results(frame, [GstJit.Region.new("face", 10, 20, 30, 40, 0.5)])

    def start(_, info):
        if info.get_event().type == Gst.EventType.SEGMENT and not any(
                each.is_alive() for each in threads):
            threads.append(threading.Thread(target=work))
            threads[-1].start()
        return Gst.PadProbeReturn.OK
    pipeline.get_by_name("frames").get_static_pad("sink").add_probe(
        Gst.PadProbeType.EVENT_DOWNSTREAM, start)
    return lambda: threads[-1].join()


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

    def attach(self, mode, before="video/x-raw,width=320", video=VIDEO, batch=1):
        """Returns what reads the boxes of each frame until the end."""
        self.pipeline = Gst.parse_launch(
            f'{video} ! jitattach mode={mode} element="{before} ! {DETECTOR}" ! appsink name=out')
        self.addCleanup(self.pipeline.set_state, Gst.State.NULL)
        join, out = detect(self.pipeline, batch), self.pipeline.get_by_name("out")
        out.set_property("sync", False)
        self.pipeline.set_state(Gst.State.PLAYING)

        def read():
            found = [[described(each) for each in GstJit.buffer_get_regions(frame.get_buffer())]
                     for frame in iter(lambda: out.emit("try-pull-sample", PATIENCE), None)]
            self.assertTrue(self.pipeline.get_bus().timed_pop_filtered(PATIENCE,
                                                                       Gst.MessageType.EOS))
            join()
            return found
        return read

    def test_a_workers_results_land_on_their_frames_in_any_order(self):
        for batch in 1, 4:
            self.assertEqual(self.attach("matched", batch=batch)(), [[FACE]] * 6)

    def test_a_crop_before_the_worker_is_followed(self):
        self.assertEqual(self.attach("delayed", "videocrop left=100 top=8")(),
                         [[("face", 110, 28, 30, 40, 0.5)]] * 6)

    def test_a_camera_starts_though_its_sink_needs_a_result_to_preroll(self):
        found = self.attach("matched", video=VIDEO.replace("!", "is-live=true !"))()
        self.assertEqual(found[0], [FACE])

    def test_results_come_again_after_the_end_and_a_seek(self):
        clip = Path(self.enterContext(tempfile.TemporaryDirectory()), "clip.avi")
        writer = Gst.parse_launch(f"{VIDEO} ! jpegenc ! avimux ! filesink location={clip}")
        writer.set_state(Gst.State.PLAYING)
        writer.get_bus().timed_pop_filtered(PATIENCE, Gst.MessageType.EOS)
        writer.set_state(Gst.State.NULL)
        read = self.attach("delayed", video=f"filesrc location={clip} ! avidemux ! jpegdec")
        self.assertEqual(read(), [[FACE]] * 6)
        self.assertTrue(self.pipeline.seek_simple(Gst.Format.TIME, Gst.SeekFlags.FLUSH, 0))
        self.assertEqual(read(), [[FACE]] * 6)

    def test_an_output_must_be_an_appsrc(self):
        worker = GstJit.Worker.new(Gst.ElementFactory.make("appsink"))
        with self.assertRaisesRegex(GLib.Error, "is not an appsrc"):
            worker.set_output(Gst.ElementFactory.make("fakesrc"))

    def test_door_camera_records_and_saves_full_size_crops(self):
        parse, threads = Gst.parse_launch, []

        def stand_in(text):
            for real, other in (("v4l2src", VIDEO), ("autovideosink", "fakesink"),
                                ("facedetect display=false updates=none", DETECTOR)):
                self.assertIn(real, text)
                text = text.replace(real, other)
            pipeline = parse(text)
            threads.append(detect(pipeline))
            return pipeline
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), \
                mock.patch.object(Gst, "parse_launch", stand_in):
            runpy.run_path(str(Path(__file__).parents[1] / "examples/door_camera.py"))
            threads[0]()
            crops = sorted(Path(folder).glob("door-1-*.jpg"))
            self.assertEqual(len(crops), 6)
            with Image.open(crops[0]) as crop:
                self.assertEqual(crop.size, (60, 80))
            self.assertGreater(Path("door.mkv").stat().st_size, 10000)


if __name__ == "__main__":
    unittest.main()
