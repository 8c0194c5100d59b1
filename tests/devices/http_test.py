# SPDX-License-Identifier: LGPL-2.1-or-later
"""MJPEG cameras and files on a real HTTP server."""

import http.server
import itertools
import os
import threading
import time
import unittest

from devices.playing import Gst, Playing, bytes_of
from support import rtsp_camera
from support.processes import ProcessTest

LOST = "jit-source-lost"
FRAMES = 20
SLOW = "jitfilter ! identity sleep-time=100000 ! fakesink name=sink"
CAMERA_TYPE = "multipart/x-mixed-replace; boundary=part"


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if status := {"/missing": 404, "/locked": 401}.get(self.path):
            self.send_error(status)
            return
        self.send_response(200)
        self.send_header("Content-Type", "video/x-motion-jpeg" if self.path == "/unsized-file"
                         else CAMERA_TYPE)
        if self.path == "/file":
            self.send_header("Content-Length", str(FRAMES * len(self.server.part)))
        self.end_headers()
        try:
            for _ in itertools.count() if self.path == "/camera" else range(FRAMES):
                self.wfile.write(self.server.part)
                time.sleep(0 if self.path.endswith("file") else 0.02)
        except OSError:
            pass


class Http(ProcessTest):
    def setUp(self):
        super().setUp()
        os.environ.pop("http_proxy", None)
        jpeg = bytes_of(rtsp_camera.samples_of("videotestsrc num-buffers=1 ! jpegenc")[0]
                        .get_buffer())
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler, False)
        self.server.part = (b"--part\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                            b"%b\r\n" % (len(jpeg), jpeg))
        self.server.server_bind()
        self.addCleanup(self.server.server_close)

    def listen(self):
        self.server.server_activate()
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        self.addCleanup(self.server.shutdown)

    def source(self, path, login=""):
        return f"souphttpsrc location=http://{login}127.0.0.1:{self.server.server_port}{path}"

    def test_camera_is_live_before_a_gate_and_a_broker(self):
        self.listen()
        camera = self.source("/camera") + " ! multipartdemux"
        for decoder in "identity", "jpegdec":
            player = Playing(self, f"{camera} ! {decoder} ! jitsrc name=gate ! {SLOW}")
            player.until(lambda: player.count("gate", "skipped") > 0)
            player.stop()
        player = Playing(self, f"{camera} ! typebroker ! video/x-raw,framerate=10/1 "
                               "! fakesink name=sink")
        player.until(lambda: player.count("sink", "rendered") > 3)

    def test_file_loses_nothing_and_ends(self):
        self.listen()
        for path in "/file", "/unsized-file":
            player = Playing(self, f'jitsrc source="{self.source(path)} ! multipartdemux" '
                                   "! jitfilter ! identity sleep-time=10000 ! fakesink name=sink")
            player.until(lambda: player.ended)
            self.assertEqual((player.count("sink", "rendered"), player.warnings), (FRAMES, []))

    def test_missing_file_is_an_error_without_the_password(self):
        self.listen()
        player = Playing(self, f'jitsrc source="{self.source("/missing", "me:hunter2@")} '
                               '! decodebin" ! fakesink')
        with self.assertRaisesRegex(AssertionError, r"Not Found.*http://\*\*\*@127") as caught:
            player.until(lambda: False)
        self.assertNotIn("hunter2", str(caught.exception))

    def test_camera_that_is_late_and_hangs_up_is_recorded_on(self):
        file = self.folder / "camera.mkv"
        for parser in "multipartdemux ! jpegdec", "decodebin":
            player = Playing(self, f'jitsrc name=gate source="{self.source("/brief")} ! {parser}" '
                                   f"! jpegenc ! matroskamux ! filesink location={file}")
            if parser != "decodebin":
                player.until(lambda: player.notices(LOST))
                self.assertRegex(player.notices(LOST)[0], "be reached|establish connection")
                self.listen()
            player.until(lambda: player.count("gate", "admitted") > FRAMES + 5)
            player.finish()
            player.stop()
            self.assertIn("has ended", player.notices(LOST)[-1])
            times = [each.get_buffer().pts for each in
                     rtsp_camera.samples_of(f"filesrc location={file} ! matroskademux")]
            self.assertGreater(len(times), FRAMES + 5)
            self.assertEqual(times, sorted(times))
            self.assertGreater(times[-1] - times[0], Gst.SECOND // 10)

    def test_no_log_of_ours_shows_the_password(self):
        self.listen()
        for path, sign in ("/locked", "login was refused"), ("/camera", "admitting"):
            launch = self.start(
                "gst-launch-1.0", "-m", "jitsrc",
                f"source={self.source(path, 'me:hunter2@')} user-id=me user-pw=hunter2 "
                "! multipartdemux", "!", "jitfilter", "!", "fakesink",
                GST_DEBUG="jit*:6", GST_DEBUG_FILE="-")
            launch.expect(sign)
            launch.kill()
            self.assertIn("***@127.0.0.1", launch.output)
            self.assertNotIn("hunter2", launch.output)


if __name__ == "__main__":
    unittest.main()
