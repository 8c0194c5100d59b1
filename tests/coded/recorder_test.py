# SPDX-License-Identifier: LGPL-2.1-or-later
"""The recorder example, with real RTSP servers: one is late and one freezes."""

import socket
import sys
import unittest

from support import rtsp_camera
from support.processes import EXAMPLES, ProcessTest, eventually

# It has short segments and clips, and finds a face in each frame while a file "face" exists.
STAND_INS = """
import os, sys, gi
gi.require_versions({"Gst": "1.0", "GstJit": "1.0"})
from gi.repository import GstJit
GstJit.buffer_get_regions = lambda _: os.path.exists("face") and print("face", flush=True) is None
text = open(sys.argv.pop(1)).read()
for real, other in (("facedetect updates=none", "identity"), ("MARGIN = 5", "MARGIN = 2"),
                    ("max-size-time=60000000000", "max-size-time=2000000000")):
    assert real in text, real
    text = text.replace(real, other)
exec(text)
"""


def pictures_of(description):
    buffers = (each.get_buffer() for each in rtsp_camera.samples_of(f"{description} ! avdec_h264"))
    return [hash(each.extract_dup(0, each.get_size())) for each in buffers]


class Recorder(ProcessTest):
    def serve(self, *options):
        # It runs none of our code, so it needs no sanitizer.
        server = self.start(sys.executable, rtsp_camera.__file__, *options, LD_PRELOAD="")
        return int(server.expect(r"127\.0\.0\.1:(\d+)")[1])

    def write_list(self, ports):
        draft = self.folder / "draft"
        draft.write_text("".join(f"{name} rtsp://127.0.0.1:{port}/stream\r\n\r\n"
                                 for name, port in ports.items()), "utf-8-sig")
        draft.replace(self.folder / "list")

    def files(self, name, kind="[0-9]*"):
        return sorted(self.folder.glob(f"{name}-*-{kind}.mkv"))

    def await_files(self, name, count, kind="[0-9]*"):
        eventually(lambda: len(self.files(name, kind)) >= count, True)

    def frames_in(self, *files):
        """Their numbers in the camera's loop. Each must be one of its pictures."""
        return [self.pictures.index(picture) for file in files
                for picture in pictures_of(f"filesrc location={file} ! matroskademux")]

    def check_unbroken(self, frames):
        self.assertEqual(frames[0] % rtsp_camera.GOP, 0)
        self.assertEqual(frames, [(frames[0] + n) % rtsp_camera.FRAMES for n in range(len(frames))])

    def test_records_cameras_that_come_go_and_fail_and_saves_clips(self):
        self.need_binding("GstRtspServer")
        self.pictures = pictures_of(rtsp_camera.CLIP)
        absent = self.enterContext(socket.socket())
        absent.bind(("127.0.0.1", 0))
        ports = {"door": self.serve(), "late": absent.getsockname()[1],
                 "frozen": self.serve("--freeze=20")}
        self.write_list(ports)
        recorder = self.start(sys.executable, "-c", STAND_INS, EXAMPLES / "recorder.py", "list")
        recorder.expect("^late .*will be restarted")
        absent.close()
        self.serve(f"--port={ports['late']}")
        self.await_files("door", 3)

        (self.folder / "face").touch()
        self.await_files("door", 1, "clip")
        (self.folder / "face").unlink()
        self.write_list({**ports, "../new one": ports["door"]})
        self.await_files("..%2Fnew%20one", 2)
        self.write_list(ports)
        recorder.expect("^frozen .*will be restarted")
        self.await_files("frozen", 3)
        self.await_files("late", 2)
        # These two are complete while the recorder runs.
        clip = self.frames_in(*self.files("door", "clip"))
        removed = self.frames_in(*self.files("..%2Fnew%20one"))
        self.assertNotIn("Traceback", recorder.interrupt())

        self.assertEqual(self.frames_in(*self.files("..%2Fnew%20one")), removed)
        self.assertEqual(self.frames_in(*self.files("door", "clip")), clip)
        self.assertGreaterEqual(len(clip), (2 + 2) * rtsp_camera.RATE)
        for frames in (clip, removed, *(self.frames_in(*self.files(n)) for n in ("door", "late"))):
            self.check_unbroken(frames)
        self.assertGreater(len(self.frames_in(*self.files("frozen"))), 20 + rtsp_camera.RATE)


if __name__ == "__main__":
    unittest.main()
