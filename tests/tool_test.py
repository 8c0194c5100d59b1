# SPDX-License-Identifier: LGPL-2.1-or-later
"""gst-jit-1.0, as a user runs it."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

MAP = '''version = 1
type = [{ name = 'a"&', caps = "test/x-a" }, { name = "b", caps = "test/x-b" }]
edge = [{ kind = "child", from = 'a"&', to = "b", element = "%s" }]
'''


def tool(*words, **variables):
    done = subprocess.run([os.environ["JIT_TOOL"], *words], env={**os.environ, **variables},
                          text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    return done.returncode, done.stdout


class Types(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_shipped_maps_are_sound(self):
        code, output = tool("types", "check", "video", "audio", "text", "sensor")
        self.assertEqual((code, len(output.splitlines())), (0, 4), output)

    def test_check_builds_the_elements(self):
        path = self.folder / "own.toml"
        path.write_text(MAP % "identity nosuch=1")
        code, output = tool("types", "check", path)
        self.assertEqual(code, 1)
        self.assertRegex(output, r"own.toml:3: .*nosuch")

    def test_map_on_the_search_path_is_drawn_and_used(self):
        (self.folder / "own.toml").write_text(MAP % "identity")
        _, drawing = tool("types", "dot", "own", GST_JIT_TYPEMAP_PATH=self.folder)
        self.assertIn('t0 [label="a\\"&amp;\ntest/x-a"]', drawing)
        self.assertIn('t0 -> t1 [label="identity"]', drawing)
        _, plan = tool("types", "explain", "test/x-b", "test/x-a", GST_JIT_TYPEMAP_PATH=self.folder)
        self.assertEqual(plan, "least upper bound: test/x-a\nsource: test/x-a -> src_1\n"
                               "  identity: test/x-b -> src_0\n")

    def test_impossible_wish_and_bad_usage_have_their_exit_codes(self):
        code, output = tool("types", "explain", "--source", "test/x-c", "test/x-c", "audio/x-raw")
        self.assertEqual(code, 1)
        self.assertIn("src_1 is refused", output)
        for words in ([], ["types"], ["types", "explain", "a,,="], ["types", "explain", "--map"]):
            self.assertEqual(tool(*words)[0], 2, words)


if __name__ == "__main__":
    unittest.main()
