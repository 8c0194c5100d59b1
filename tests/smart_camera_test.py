# SPDX-License-Identifier: LGPL-2.1-or-later
"""The smart camera in both languages."""

import os
import re
import sys
import unittest

from support.processes import EXAMPLES, ProcessTest

CLIP = 'a "b" ! c.mkv'
RECORDING = "out ! fakesink.webm"
SCREEN = "capsfilter caps=video/x-raw,format=GRAY8 ! filesink location=screen"
PICTURE = 640 * 480
MOTION = r"motion from x=\d+ to \d+, \d+ ms"
# A WebM file that has been completed has an index, and an entry that points to it.
CUES = bytes.fromhex("1c53bb6b")


class InCpp(ProcessTest):
    program = [os.environ["SMART_CAMERA_EXAMPLE"]]

    def film(self, frames, pattern):
        self.launch(f"videotestsrc num-buffers={frames} pattern={pattern} ! video/x-raw,"
                    "format=I420,width=640,height=480,framerate=10/1 ! jpegenc ! "
                    "matroskamux ! filesink location=clip").finish()
        (self.folder / "clip").rename(self.folder / CLIP)

    def recorded_frames(self):
        (self.folder / RECORDING).rename(self.folder / "recording")
        output = self.launch("-v filesrc location=recording ! matroskademux ! vp8dec ! "
                             "fakesink silent=false").finish()
        return output.count("chain   ***")

    def test_a_file_is_shown_recorded_and_searched(self):
        for pattern, moves in (("ball", True), ("smpte75", False)):
            self.film(8, pattern)
            output = self.start(*self.program, CLIP, RECORDING, SINK=SCREEN).finish()
            # The file plays in real time. On a slow machine, all but the recording skip.
            seen = int(re.search(r"has seen ([1-8]) frames", output)[1])
            self.assertEqual(len(re.findall(MOTION, output)), seen - 1 if moves else 0)
            self.assertIn((self.folder / "screen").stat().st_size / PICTURE, range(1, 9))
            self.assertEqual(self.recorded_frames(), 8)

    def test_ctrl_c_completes_the_recording(self):
        self.film(300, "ball")
        camera = self.start(*self.program, CLIP, RECORDING, SINK="fakesink")
        for _ in range(7):
            camera.expect(MOTION)
        seen = int(re.search(r"has seen (\d+)", camera.interrupt())[1])
        self.assertGreaterEqual((self.folder / RECORDING).read_bytes().count(CUES), 2)
        self.assertIn(self.recorded_frames(), range(seen, 300))

    def test_a_missing_source_is_an_error(self):
        for source, cause in (("absent.avi", "not found"), ("/dev/absent", "/dev/absent")):
            self.assertIn(cause,
                          self.start(*self.program, source, RECORDING, SINK="fakesink").finish(1))


class InPython(InCpp):
    program = [sys.executable, EXAMPLES / "smart_camera.py"]


if __name__ == "__main__":
    unittest.main()
