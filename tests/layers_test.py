# SPDX-License-Identifier: LGPL-2.1-or-later
"""The sources' includes point one way, as docs/architecture.md says."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RUNTIME = ["stream", "graph", "exec", "metrics", "stage", "subgraph", "source", "broker",
           "fuse", "attach",
           "service"]
LAYERS = ["gst/core", "gst/base", *(f"gst/runtime/{name}" for name in RUNTIME), "gst/jit",
          "gst/names", "gst/tracer"]
TOPS = ["gst/tool", "gst/unwind", "plugins/jit", "plugins/jitnet", "plugins/jittracer"]
# The runtime defines these public types.
PUBLIC_TYPES = ("gst/jit/gstjitevent.h", "gst/jit/gstjitmeta.h", "gst/jit/gstjittransform.h")
USERS_OF_ANALYSIS = ("gst/core/analysis/", "gst/tracer/", "gst/tool/", "plugins/jittracer/")


def sources(folder):
    return sorted(str(file.relative_to(ROOT)) for file in (ROOT / folder).rglob("*.[ch]*"))


def includes(folder, quote):
    return [(file, header) for file in sources(folder) for header in
            re.findall(f'^#include {quote}(.*)[">]', (ROOT / file).read_text(), re.M)]


class Layers(unittest.TestCase):
    def test_every_source_is_in_a_layer(self):
        folders = tuple(each + "/" for each in LAYERS + TOPS)
        self.assertEqual([file for file in sources("gst") + sources("plugins")
                          if not file.startswith(folders)], [])

    def test_each_includes_only_itself_and_those_below(self):
        for index, folder in enumerate(LAYERS + TOPS):
            allowed = tuple(each + "/" for each in LAYERS[:index] + [folder])
            allowed += PUBLIC_TYPES if folder.startswith("gst/runtime") else ()
            self.assertTrue(sources(folder), folder)
            self.assertEqual([each for each in includes(folder, '"')
                              if not each[1].startswith(allowed)], [])

    def test_cameras_load_no_analysis_of_traces(self):
        self.assertEqual([(file, header)
                          for file, header in includes("gst", '"') + includes("plugins", '"')
                          if header.startswith("gst/core/analysis/")
                          and not file.startswith(USERS_OF_ANALYSIS)], [])

    def test_the_core_has_no_gstreamer_and_no_threads(self):
        foreign = re.compile(r"gst/|glib|thread|mutex|atomic|condition_variable|semaphore|ctime")
        self.assertEqual([each for each in includes("gst/core", "<") if foreign.match(each[1])], [])


if __name__ == "__main__":
    unittest.main()
