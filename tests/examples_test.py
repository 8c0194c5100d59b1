# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs the examples to their ends."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(*command, **variables):
    return subprocess.run(command, env={**os.environ, **variables}, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


class Examples(unittest.TestCase):
    def test_python_reads_sets(self):
        output = run(sys.executable, EXAMPLES / "read_sets.py")
        self.assertRegex(output, r"sink_0 320 wide, \d+ bytes.*sink_1 160 wide, \d+ bytes")
        self.assertIn("sink_1 missing", output)

    def test_sensor_is_shared_through_its_own_transforms(self):
        self.assertCountEqual(run(os.environ["SENSOR_EXAMPLE"]).splitlines(),
                              ["log 10", "log 0", "alarm -5",
                               "display 50", "display 41", "display 32", "display 23"])

    def test_side_by_side_makes_one_picture_of_each_frame(self):
        with tempfile.TemporaryDirectory() as folder:
            run(EXAMPLES / "side_by_side.sh", SOURCE="videotestsrc num-buffers=5",
                SINK=f"video/x-raw,format=GRAY8 ! filesink location={folder}/out")
            self.assertEqual(Path(folder, "out").stat().st_size, 5 * 640 * 240)


if __name__ == "__main__":
    unittest.main()
