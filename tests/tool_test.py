# SPDX-License-Identifier: LGPL-2.1-or-later
"""gst-jit-1.0, as a user runs it."""

import json
import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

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

    def test_json_has_the_same_figures(self):
        path = self.folder / "own.toml"
        path.write_text(MAP % "identity")
        code, output = tool("types", "check", "--json", path, "nosuch")
        good, bad = json.loads(output)["maps"]
        self.assertEqual((code, good["error"], good["types"], good["highest"]), (1, None, 2, 'a"&'))
        self.assertIn("nosuch", bad["error"])
        _, output = tool("types", "explain", "--json", f"--map={path}", "test/x-b", "test/x-a")
        plan = json.loads(output)
        self.assertEqual((plan["version"], plan["source"]), (1, "test/x-a"))
        self.assertEqual([wish["steps"] for wish in plan["wishes"]],
                         [[{"transform": "identity", "caps": "test/x-b"}], []])

    def test_impossible_wish_and_bad_usage_have_their_exit_codes(self):
        code, output = tool("types", "explain", "--source", "test/x-c", "test/x-c", "audio/x-raw")
        self.assertEqual(code, 1)
        self.assertIn("src_1 is refused", output)
        for words in ([], ["types"], ["types", "explain", "a,,="], ["types", "explain", "--map"]):
            self.assertEqual(tool(*words)[0], 2, words)


FRAMES = "videotestsrc ! video/x-raw,width=64,height=48"
ONE_STEP = ["--step-time", "0.1", "--min-rate", "50", "--max-rate=50"]


def sweep(*words):
    return subprocess.run([os.environ["JIT_TOOL"], "sweep", *words], encoding="utf-8",
                          capture_output=True, check=False)


def strict_json(text):
    def refuse(constant):
        raise ValueError(constant)
    return json.loads(text, parse_constant=refuse)


class Sweep(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_json_and_plot_keep_the_users_text(self):
        name = "<a>&'\u00e9\x01"
        pipeline = f'{FRAMES} ! identity sleep-time=40000 ! fakesink name="{name}"'
        plot = self.folder / "plot.svg"
        done = sweep("--json", "--plot", plot, *ONE_STEP, pipeline)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr, r"Step +1: +50.0 fps in")
        report = strict_json(done.stdout)
        self.assertEqual([report[key] for key in ("version", "pipeline", "complete", "sinks")],
                         [1, pipeline, True, [name]])
        # No machine makes a sleep shorter.
        [step] = report["steps"]
        self.assertEqual((step["input_fps"], step["range"]), (50, "overload"))
        self.assertGreaterEqual(step["processing_ms"], 40)
        self.assertAlmostEqual(step["latency_ms"] / (step["queuing_ms"] + step["processing_ms"]),
                               1, 4)
        self.assertGreaterEqual(step["staleness_ms"], 40 + 40 / 2)
        self.assertGreater(step["staleness_p99_ms"], step["staleness_ms"])
        self.assertEqual(report["peak_throughput_fps"], step["throughput_fps"])
        self.assertIsNone(report["trough_latency_ms"])
        self.assertIn("<a>&'\u00e9", "".join(ElementTree.parse(plot).getroot().itertext()))

    def test_file_is_replayed_from_behind_its_decoder(self):
        path = self.folder / "clip.avi"
        subprocess.run(["gst-launch-1.0", "-q", "videotestsrc", "num-buffers=5", "!", "jpegenc",
                        "!", "avimux", "!", "filesink", f"location={path}"], check=True)
        for rest in ("videoconvert name=first", "videoconvert ! jitsrc name=first"):
            done = sweep("--json", *ONE_STEP,
                         f'filesrc location="{path}" ! decodebin ! {rest} ! fakesink')
            self.assertEqual(done.returncode, 0, done.stderr)
            [source] = strict_json(done.stdout)["inputs"]
            self.assertEqual(source["element"], "first")
            self.assertIn(source["frames"], range(1, 6))
            self.assertRegex(source["caps"], "^video/x-raw")

    def test_interrupt_reports_the_steps_so_far(self):
        with subprocess.Popen([os.environ["JIT_TOOL"], "sweep", f"{FRAMES} ! fakesink"], text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            next(line for line in process.stderr if "fps out" in line)
            process.send_signal(signal.SIGINT)
            table, _ = process.communicate()
        self.assertEqual(process.returncode, 130)
        self.assertRegex(table, r"(?m)^ +10.0( +[0-9.]+){6}  (idling|working|overload)$")
        for label in ("cut short", "Peak throughput", "Trough latency", "Overload"):
            self.assertIn(label, table)

    def test_failures_are_explained(self):
        plot = self.folder / "plot.svg"
        for pipeline, message in {
            "nosuch ! fakesink": "nosuch",
            "identity ! fakesink": "no source",
            "videotestsrc": "no sink",
            "videotestsrc fakesink": "videotestsrc0 is linked to nothing",
            "videotestsrc num-buffers=0 ! fakesink": "no frame",
            'jitsrc source="nosuch" ! fakesink': "nosuch",
            f'filesrc location="{self.folder}/none" ! decodebin ! fakesink': "filesrc0 has failed",
            f"{FRAMES} ! identity error-after=3 ! fakesink": "identity0 has failed",
            f"{FRAMES} ! fakesink num-buffers=3": "ended",
        }.items():
            done = sweep("--plot", plot, *ONE_STEP, pipeline)
            self.assertEqual((done.returncode, done.stdout), (1, ""), pipeline)
            self.assertFalse(plot.exists())
            self.assertIn(message, done.stderr)

    def test_unwritable_plot_fails_before_the_sweep(self):
        done = sweep("--plot", self.folder / "none" / "plot.svg", f"{FRAMES} ! fakesink")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, "^The plot cannot be written to .*plot.svg")

    def test_usage(self):
        for words in ([], ["--json"], ["--fast", "a"], ["a", "--plot"], ["--max-rate", "nan", "a"],
                      ["--step-time=0", "a"], ["--min-rate", "9", "--max-rate", "3", "a"]):
            self.assertEqual(sweep(*words).returncode, 2, words)
        code, output = tool("--help")
        self.assertEqual(code, 0)
        self.assertRegex(output, "(?s)gst-jit-1.0 sweep .*gst-jit-1.0 types ")


if __name__ == "__main__":
    unittest.main()
