# SPDX-License-Identifier: LGPL-2.1-or-later
"""The demo plays every scene, and its sentences say what its tables show, whoever wins."""

import os
import re
import unittest

from support.processes import ProcessTest

ROW = re.compile(r"^  (\S.*?) +(\d+) ms +(\d+) ms +(\d+) ms +[\d.]+ fps +\d+%$", re.MULTILINE)
SENTENCE = re.compile(r'gst-jit is (?:(\d+)% (fresher|staler) than|about as fresh as) "(.*)"')


class Demo(ProcessTest):
    def test_short_file_is_looped_through_three_scenes(self):
        self.need_element("theoraenc")
        self.launch("videotestsrc pattern=ball num-buffers=5 ! video/x-raw,framerate=10/1 ! "
                    "theoraenc ! oggmux ! filesink location=clip.ogg").finish()
        output = self.start(os.environ["DEMO"], "--seconds=3", "clip.ogg").finish()
        self.assertIn("at 10 fps", output)
        scenes = output.split("\n\n")[1:]
        self.assertEqual([len(ROW.findall(scene)) for scene in scenes], [3, 3, 2], output)
        for scene in scenes:
            staleness = {name: int(mean) for name, mean, _, _ in ROW.findall(scene)}
            ours = staleness.pop("gst-jit")
            [(percent, word, rival)] = SENTENCE.findall(scene)
            self.assertEqual(staleness[rival], min(staleness.values()), scene)
            # At 10 fps, even a result that took no time is 50 ms old on average.
            self.assertGreaterEqual(min(ours, staleness[rival]), 49, scene)
            said = int(percent or 0) * (-1 if word == "fresher" else 1)
            self.assertAlmostEqual(100 * (ours / staleness[rival] - 1), said,
                                   delta=5 + abs(said) / 50, msg=scene)

    def test_file_without_video_is_refused(self):
        (self.folder / "notes.txt").write_text("This is no video.\n" * 100)
        self.assertIn("demo: ", self.start(os.environ["DEMO"], "notes.txt").finish(1))


if __name__ == "__main__":
    unittest.main()
