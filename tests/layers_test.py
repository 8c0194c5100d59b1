# SPDX-License-Identifier: LGPL-2.1-or-later
"""The sources' includes point one way, as docs/architecture.md says."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAYERS = ["gst/core", "gst/jit", "gst/runtime", "gst/tracer"]
TOPS = ["gst/tool", "plugins/jit", "plugins/jitnet"]
SHARED_WITH_TOOL = ("plugins/jitnet/directory/", "plugins/jitnet/keys/", "plugins/jitnet/address.")


def includes(folder):
    for file in sorted((ROOT / folder).rglob("*.[ch]*")):
        for header in re.findall(r'^#include (["<].*)[">]', file.read_text(), re.M):
            yield str(file.relative_to(ROOT)), header[1:], header[0] == '"'


class Layers(unittest.TestCase):
    def test_each_includes_only_itself_and_those_below(self):
        for index, folder in enumerate(LAYERS + TOPS):
            allowed = tuple(each + "/" for each in LAYERS[:index] + [folder])
            allowed += SHARED_WITH_TOOL if folder == "gst/tool" else ()
            own = [(file, header) for file, header, is_own in includes(folder) if is_own]
            self.assertTrue(own, folder)
            self.assertEqual([each for each in own if not each[1].startswith(allowed)], [])

    def test_the_core_has_no_gstreamer_and_no_threads(self):
        foreign = re.compile(r"gst/|glib|thread|mutex|atomic|condition_variable|semaphore|ctime")
        self.assertEqual([(file, header) for file, header, is_own in includes("gst/core")
                          if not is_own and foreign.match(header)], [])


if __name__ == "__main__":
    unittest.main()
