# SPDX-License-Identifier: LGPL-2.1-or-later
"""A type map and a trace that release 0.1.0 wrote still open, and mean what they did."""

import json
import os
import unittest
from pathlib import Path

from support.processes import ProcessTest

TOOL = os.path.abspath(os.environ["JIT_TOOL"])
DATA = Path(__file__).resolve().parent / "0.1.0"


class Released(ProcessTest):
    def assert_has(self, now, then, place="run"):
        """Fields may have been added since."""
        if isinstance(then, dict):
            for key, value in then.items():
                self.assert_has(now[key], value, f"{place}.{key}")
        elif isinstance(then, list):
            self.assertEqual(len(now), len(then), place)
            for index, value in enumerate(then):
                self.assert_has(now[index], value, f"{place}[{index}]")
        else:
            self.assertAlmostEqual(now, then, msg=place)

    def test_trace_gives_the_figures_that_it_gave_then(self):
        output = self.start(TOOL, "report", "--json", "--output", "page.html",
                            DATA / "trace.json").finish()
        [now], [then] = (json.JSONDecoder().raw_decode(text, text.index("{"))[0]["runs"]
                         for text in (output, (DATA / "report.json").read_text()))
        del then["advice"]  # It is not stored, and may get better.
        self.assert_has(now, then)
        self.assertIn("detector", (self.folder / "page.html").read_text(encoding="utf-8"))

    def test_map_has_all_its_rows(self):
        output = self.start(TOOL, "types", "check", "--json", DATA / "map.toml").finish()
        self.assert_has(json.loads(output)["maps"],
                        [{"error": None, "types": 3, "scales": 3, "transforms": 7}], "maps")

    def test_broker_converts_by_the_map(self):
        # Its edge to grey turns black into white, as none of a shipped map does.
        self.start("gst-launch-1.0", *"videotestsrc pattern=black num-buffers=1".split(),
                   "!", "video/x-raw,format=BGR,width=16,height=8",
                   "!", "typebroker", f"typemap={DATA / 'map.toml'}",
                   "!", "video/x-raw,format=GRAY8,width=8,height=4",
                   "!", "filesink", "location=frame").finish()
        self.assertEqual((self.folder / "frame").read_bytes(), b"\xff" * 8 * 4)


if __name__ == "__main__":
    unittest.main()
