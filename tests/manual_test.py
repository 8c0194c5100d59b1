# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs the manual's lines and programs, and checks its links and its lists of properties.

Cameras, screens, the detector and other hosts have stand-ins.
"""

import itertools
import os
import re
import socket
import sys
import unittest
import urllib.request

from support import rtsp_camera
from support.processes import EXAMPLES, PATIENCE, ProcessTest, eventually

ROOT = EXAMPLES.parent
DOCS = ROOT / "docs"
# It ends in an element, so that a line can follow it with caps.
CAMERA = "videotestsrc is-live=true pattern=ball ! video/x-raw,format=I420 ! capsfilter"
# As facedetect does, it takes only RGB.
DETECTOR = "capsfilter caps=video/x-raw,format=RGB ! identity sleep-time=100000"
# It posts a message for each frame. What `gst-launch-1.0 -v` prints can miss some when two
# threads notify at once.
SINK = "multifilesink name=end{0} location=end{0}-%d max-files=1 post-messages=true"
FRAME = r'"end(\d)" \(element\): GstMultiFileSink'


def commands(page):
    """The page's indented lines that run gst-launch-1.0 or the tool."""
    text = (DOCS / page).read_text().replace("\\\n", "")
    return re.findall(r"^    ((?:\w+=\S+ )?gst-(?:launch|jit)-1\.0 .*)", text, re.M)


def programs(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


def count(output, element, field):
    """From the element's last statistics."""
    return int(re.findall(rf'"{element}".*jit-stats.*? {field}=\(guint64\)(\d+)', output)[-1])


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return "%s:%d" % free.getsockname()


class Lines(ProcessTest):
    def run_line(self, command):
        numbers = itertools.count()
        for real, stand_in in (
                (r"v4l2src ! image/jpeg", f"{CAMERA} ! jpegenc ! image/jpeg"),
                (r"v4l2src( device=\S+)?|libcamerasrc", CAMERA),
                (r"element=facedetect", 'element="facedetect"'),
                (r"facedetect", DETECTOR),
                (r"autovideosink|fakesink", lambda _: SINK.format(next(numbers))),
                (r"gst-launch-1.0( -e)?", "gst-launch-1.0 -e -m"),
                (r"^gst-jit-1.0", '"$JIT_TOOL"')):
            command = re.sub(real, stand_in, command)
        self.assertNotIn(".example", command)
        return self.start("sh", "-c", "exec env " + command)

    def last_frame_size(self, sink=0):
        return next(self.folder.glob(f"end{sink}-*")).stat().st_size

    def await_frames(self, process, sinks=1, least=20):
        """A sink that writes files gets every frame until it proves too slow, some 12 frames in."""
        frames = [0] * sinks
        while min(frames) < least:
            frames[int(process.expect(FRAME)[1])] += 1
        return process

    def play(self, command, **options):
        return self.await_frames(self.run_line(command), **options).interrupt()

    def check_paced(self, output, gate="jitsrc0", sink=0):
        self.assertGreater(count(output, gate, "skipped"), 0)
        shown = re.findall(FRAME, output).count(str(sink))
        self.assertEqual(shown, count(output, gate, "admitted"))

    def check_attached(self, command, least=2):
        """The video goes on at its own rate, beside the detector's."""
        process = self.run_line(command.replace("jitattach", "jitattach stats-interval=100000000"))
        while int(process.expect(r"jit-stats.* results=\(guint64\)(\d+)")[1]) < least:
            pass
        output = process.interrupt()
        frames = count(output, "jitattach0", "processed")
        self.assertGreater(frames, count(output, "jitattach0", "results"))
        return frames

    def recorded(self, name, pad="video_0"):
        return rtsp_camera.samples_of(
            f"filesrc location={self.folder / name} ! matroskademux name=d d.{pad}")

    def with_rtsp_camera(self, command, *options):
        self.need_binding("GstRtspServer")
        server = self.start(sys.executable, rtsp_camera.__file__, *options)
        return command.replace("camera.example", server.expect(r"127\.0\.0\.1:\d+")[0])

    def test_every_guide_has_a_test(self):
        for guide in (DOCS / "guides").iterdir():
            prefix = "test_" + guide.stem.replace("-", "_")
            self.assertTrue(any(name.startswith(prefix) for name in dir(self)), guide)

    def test_readme(self):
        self.check_attached(*commands("../README.md"))

    def test_lag(self):
        top, paced = commands("guides/lag.md")
        output = self.run_line(top).finish()
        self.assertIn("Bottleneck: detector", output)
        self.assertIn("Put jitsrc in place of queue0", output)
        self.check_paced(self.play(paced))

    def test_boxes(self):
        shown, recorded = commands("guides/boxes.md")
        self.check_attached(shown)
        frames = self.check_attached(recorded, least=4)
        self.assertEqual(len(self.recorded("boxes.mkv")), frames)

    def test_rtsp_with_a_recording(self):
        command, _ = commands("guides/rtsp.md")
        output = self.play(self.with_rtsp_camera(command, "--audio"), least=3)
        self.assertEqual(self.last_frame_size(), 320 * 240 * 3)
        self.assertLess(count(output, "b", "decoded"), count(output, "b", "received") / 2)
        self.assertEqual(len(self.recorded("cam-00000.mkv")), count(output, "b", "received"))
        audio = self.recorded("cam-00000.mkv", "audio_0")
        self.assertEqual(audio[0].get_caps().get_structure(0).get_name(), "audio/x-alaw")

    def test_rtsp_without_a_recording(self):
        _, command = commands("guides/rtsp.md")
        self.check_paced(self.play(self.with_rtsp_camera(command)))

    def test_one_model(self):
        together, server, caller = commands("guides/one-model.md")
        output = self.play(together, sinks=2)
        self.check_paced(output, sink=1)
        self.assertGreater(count(output, "jitattach0", "results"), 0)
        self.run_line(server)
        self.check_paced(self.play(caller))

    def start_program(self, text):
        self.need_module("cv2")
        return self.start(sys.executable, "-c", text)

    def test_python_with_a_worker(self):
        self.need_binding("GstJit")
        text, _ = programs("guides/python.md")
        self.start_program(text.replace("v4l2src", CAMERA).replace(
            "autovideosink", "video/x-raw,format=RGB ! multifilesink location=shown.rgb"))
        shown = self.folder / "shown.rgb"

        def has_colour():
            """The camera's own picture is grey."""
            pixels = shown.read_bytes() if shown.exists() else b""
            return any(abs(red - blue) > 50 for red, blue in zip(pixels[::3], pixels[2::3]))
        eventually(has_colour, True)

    def test_python_with_videocapture_and_videowriter(self):
        _, text = programs("guides/python.md")
        program = self.start_program(text)
        camera = self.run_line(commands("guides/processes.md")[0])
        viewer = self.await_frames(
            self.run_line("gst-launch-1.0 brokersrc uri=jit:///edges ! fakesink"))
        camera.interrupt()
        program.finish()
        viewer.finish()
        self.assertEqual(self.last_frame_size(), 640 * 480)

    def start_link(self, publish, subscribe):
        """Returns both ends once the detector paces the camera."""
        camera = self.run_line(publish.replace("jitsrc", "jitsrc stats-interval=100000000"))
        detector = self.await_frames(self.run_line(subscribe))
        camera.expect(r'"jitsrc0".*bottleneck=\(string\)\S*identity0')
        camera.expect(r'"jitsrc0".* skipped=\(guint64\)[1-9]')
        return camera, detector

    def check_link(self, camera, detector):
        camera.interrupt()
        detector.finish()
        self.assertEqual(self.last_frame_size(), 320 * 240 * 3)

    def test_processes_on_one_host(self):
        publish, subscribe, ls = commands("guides/processes.md")[:3]
        camera, detector = self.start_link(publish, subscribe)
        self.assertIn("jit:///door", self.run_line(ls).finish())
        self.check_link(camera, detector)

    def test_processes_on_two_hosts(self):
        address = "jit://" + free_address()
        *keygens, publish, subscribe = (re.sub(r"jit://[^/]+", address, each)
                                        for each in commands("guides/processes.md")[3:])
        for command in keygens:
            self.run_line(command).finish()
        self.check_link(*self.start_link(publish, subscribe))

    @unittest.skipIf(os.environ.get("JIT_HAS_METRICS") == "false", "built without metrics")
    def test_systemd_metrics(self):
        """deploy_test.py runs the unit's own line."""
        command, = commands("guides/systemd.md")
        address = free_address()
        self.await_frames(self.run_line(command.replace("127.0.0.1:9464", address)))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{address}/metrics", timeout=PATIENCE) as page:
            self.assertRegex(page.read().decode(), r'gst_jit_staleness_seconds{.*element="door"')

    def test_stall(self):
        self.assertRegex(self.run_line(*commands("guides/stall.md")).finish(),
                         "detector has not returned")

    def test_hardware(self):
        self.play(*commands("guides/hardware.md"), sinks=2, least=3)
        self.assertEqual([self.last_frame_size(n) for n in (0, 1)],
                         [1280 * 720 * 3 // 2, 320 * 180 * 3])

    def test_hardware_map_is_well_formed(self):
        text, = programs("guides/hardware.md", "toml")
        (self.folder / "va.toml").write_text(text.replace("vapostproc", "identity"))
        self.assertIn("types", self.run_line("gst-jit-1.0 types check va.toml").finish())

    def test_queue_and_tee(self):
        output = self.play(*commands("guides/queue-and-tee.md"), sinks=2)
        self.assertEqual([self.last_frame_size(n) for n in (0, 1)],
                         [640 * 480 * 3 // 2, 320 * 240 * 3])
        frames = re.findall(FRAME, output)
        self.assertGreater(frames.count("0"), frames.count("1"))
        self.assertGreater(len(self.recorded("door.mkv")), frames.count("1"))

    def test_a_stereo_pair(self):
        output = self.play(*commands("elements/jitfuse.md"))
        self.assertEqual(self.last_frame_size(), 1280 * 480 * 3 // 2)
        self.assertGreater(count(output, "join", "complete-sets"), 0)

    def test_a_pool(self):
        output = self.play(*commands("pools.md"), sinks=2)
        for n in range(2):
            self.check_paced(output, f"jitsrc{n}", n)

    def test_type_maps(self):
        check, dot, explain = (self.run_line(each).finish() for each in commands("typemaps.md"))
        self.assertIn("types", check)
        self.assertIn("digraph", dot)
        self.assertIn("RGB", explain)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


class Pages(unittest.TestCase):
    def test_links_lead_somewhere_and_every_page_has_one(self):
        pages = [*ROOT.glob("*.md"), *EXAMPLES.glob("*.md"), *DOCS.rglob("*.md")]
        reached = set()
        for page in pages:
            for link in re.findall(r'(?:\]\(|src=")([^)":]+)[)"]', page.read_text()):
                name, _, anchor = link.partition("#")
                target = (page.parent / name).resolve() if name else page.resolve()
                reached.add(target)
                with self.subTest(page=page.name, link=link):
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))
        self.assertEqual({each.resolve() for each in DOCS.rglob("*.*")} - reached, set())

    def test_each_element_has_a_page_with_all_its_properties(self):
        gst = rtsp_camera.Gst
        gst.init(None)
        inherited = {each.name for each in gst.Bin.list_properties()}
        factories = [each for plugin in ("jit", "jitnet")
                     for each in gst.Registry.get().get_feature_list_by_plugin(plugin)
                     if isinstance(each, gst.ElementFactory)]
        self.assertEqual({each.get_name() for each in factories},
                         {each.stem for each in (DOCS / "elements").iterdir()})
        for factory in factories:
            text = (DOCS / f"elements/{factory.get_name()}.md").read_text()
            own = {each.name for each in factory.create().list_properties()} - inherited
            self.assertEqual({name for name in own if f"`{name}`" not in text}, set(),
                             factory.get_name())


if __name__ == "__main__":
    unittest.main()
