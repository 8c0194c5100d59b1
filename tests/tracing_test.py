# SPDX-License-Identifier: LGPL-2.1-or-later
"""GST_TRACERS=jit, gst-jit-1.0 top and gst-jit-1.0 report, as a user runs them."""

import fcntl
import json
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import time
import unittest
from html.parser import HTMLParser
from pathlib import Path

from support import rtsp_camera
from support.processes import ProcessTest

TOOL = os.path.abspath(os.environ["JIT_TOOL"])
CAPS = "video/x-raw,width=64,height=48"
SLOW = "identity name=slow sleep-time=20000"
FINITE = f"videotestsrc num-buffers=10 ! {CAPS} ! {SLOW} ! fakesink"
ENDLESS = f"videotestsrc is-live=true ! {CAPS} ! {SLOW} ! fakesink"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data + "\n"


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, *words, stdout=subprocess.PIPE, **variables):
        process = self.enterContext(subprocess.Popen(
            words, cwd=self.folder, env={**os.environ, **variables}, encoding="utf-8",
            stdout=stdout, stderr=subprocess.PIPE))
        self.addCleanup(process.kill)
        return process

    def finish(self, process, code=0):
        output, errors = process.communicate()
        self.assertEqual(process.returncode, code, errors)
        return output, errors

    def tool(self, *words, code=0):
        return self.finish(self.start(TOOL, *words), code)

    def runs(self, *words):
        report = json.loads(self.tool("report", "--json", *words)[0])
        self.assertEqual(report["version"], 1)
        return report["runs"]


def has_content(path):
    try:
        return path.stat().st_size > 0
    except FileNotFoundError:
        return False


def element(run, name):
    [found] = [each for each in run["elements"] if each["name"] == name]
    return found


class Tracer(InFolder):
    def launch(self, tracer, pipeline=FINITE):
        tracers = ";".join(filter(None, [os.environ.get("GST_TRACERS"), tracer]))
        return self.start("gst-launch-1.0", "-q", *pipeline.split(), GST_TRACERS=tracers)

    def test_table_comes_once_when_the_pipeline_stops(self):
        output, errors = self.finish(self.launch("jit"))
        self.assertEqual(output, "")
        self.assertEqual(len(re.findall(r"(?m)^[> ] slow( +[0-9.]+){4} +\d+% +0$", errors)), 1)

    def test_file_is_in_chromes_format_and_report_reads_it(self):
        # A live source starts last, so no frame's work begins before its element plays.
        live = FINITE.replace("videotestsrc", "videotestsrc is-live=true")
        self.assertEqual(self.finish(self.launch('jit(file="a b.json")', live)), ("", ""))
        events = json.loads((self.folder / "a b.json").read_text())["traceEvents"]
        self.assertTrue(all({"name", "ph", "pid", "tid"} <= set(each) and each["ts"] >= 0
                            for each in events))
        [track] = [each["tid"] for each in events if each.get("args") == {"name": "slow"}]
        work = [each["dur"] for each in events if each["ph"] == "X" and each["tid"] == track]
        self.assertEqual(len(work), 10)
        self.assertGreaterEqual(min(work), 20000)
        [run] = self.runs("a b.json")
        self.assertGreaterEqual(element(run, "slow")["work_ms"], sum(work) / 10000)

    def test_tool_and_tracer_both_see_a_run(self):
        output, _ = self.finish(self.start(os.environ["JIT_TOOL"], "report", "--json", FINITE,
                                           GST_TRACERS="jit(file=t.json)"))
        for [run] in (json.loads(output)["runs"], self.runs("t.json")):
            self.assertEqual(element(run, "slow")["out"], 10)

    def test_interval_keeps_a_file_for_a_process_that_is_killed(self):
        process = self.launch("jit(file=t.json,interval=0.1)", ENDLESS)
        # The tracer first makes and removes an empty file, to see whether it can.
        while process.poll() is None and not has_content(self.folder / "t.json"):
            time.sleep(0.02)
        process.kill()
        self.assertTrue(self.runs("t.json")[0]["elements"])

    def test_program_that_never_stops_its_pipeline_is_reported_on(self):
        program = ("import ctypes, gi\n"
                   "gi.require_version('Gst', '1.0')\n"
                   "from gi.repository import Gst\n"
                   "Gst.init(None)\n"
                   f"p = Gst.parse_launch('{FINITE}')\n"
                   "p.set_state(Gst.State.PLAYING)\n"
                   "p.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, Gst.MessageType.EOS)\n"
                   "ctypes.CDLL(None).exit(0)")
        _, errors = self.finish(self.start(sys.executable, "-c", program, GST_TRACERS="jit"))
        self.assertIn("after capture", errors)

    def test_bad_parameters_are_named_and_the_table_still_comes(self):
        for parameters, message in {"fiel=a": '"fiel"', "interval=0": "0.1 to 86400",
                                    "file=none/t.json": "cannot be written to none/t.json",
                                    "file": "cannot be read"}.items():
            _, errors = self.finish(self.launch(f"jit({parameters})"))
            self.assertIn(message, errors)
            self.assertIn("after capture", errors)


class Top(InFolder):
    def test_plain_lines_when_output_is_not_a_terminal(self):
        output, _ = self.tool("top", "--interval=0.1", "--duration=0.3", ENDLESS)
        self.assertNotIn("\033", output)
        self.assertRegex(output, r"(?s)^At [0-9.]+ s\n.*\nOver all ")

    def test_terminal_is_redrawn_within_its_size(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 6, 30, 0, 0))
        process = self.start(TOOL, "top", "--interval=0.1", ENDLESS, stdout=theirs, TERM="xterm")
        os.close(theirs)
        shown = b""
        while not (drawn := re.search(rb"\033\[J([^\033]*more lines\r\n)\r\033\[5A", shown)):
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        self.finish(process, 130)
        lines = drawn[1].splitlines()
        self.assertEqual(len(lines), 5)
        self.assertLessEqual(max(map(len, lines)), 30)

    def test_interruption_keeps_the_figures_the_trace_and_the_recording(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            process = self.start(TOOL, "top", "--json", "--interval=0.1", "--trace=t.json",
                                 ENDLESS.replace("fakesink", "jpegenc ! qtmux ! filesink "
                                                             "location=a.mov"))
            next(line for line in process.stdout if json.loads(line)["sinks"])
            process.send_signal(number)
            last = json.loads(process.stdout.readlines()[-1])
            self.assertEqual(process.wait(), 128 + number)
            self.assertEqual((last["final"], last["complete"]), (True, False))
            self.assertEqual(self.runs("t.json")[0]["elements"], last["elements"])
            [played] = self.runs("filesrc location=a.mov ! qtdemux ! fakesink")
            self.assertGreater(element(played, "fakesink0")["in"], 0)
            self.assertEqual([link["from"] for link in played["links"]], ["filesrc0", "qtdemux0"])

    def test_failure_is_explained_after_the_figures(self):
        output, errors = self.tool("top", "videotestsrc ! identity error-after=3 ! fakesink",
                                   code=1)
        self.assertIn("cut short", output)
        self.assertIn("identity0 has failed", errors)
        for pipeline, message in {"nosuch ! fakesink": "nosuch",
                                  "filesrc location=none ! fakesink": "filesrc0 has failed",
                                  "videotestsrc num-buffers=0 ! fakesink": "No buffer"}.items():
            self.assertIn(message, self.tool("top", pipeline, code=1)[1])

    def test_warning_is_shown_once_and_kept(self):
        process = self.start(TOOL, "top", "--json", "--interval=0.1", "--trace=t.json",
                             "videotestsrc is-live=true ! decodebin name=d ! fakesink "
                             "d. ! fakesink async=false")
        warning = next(line for line in process.stderr if " warns: " in line).strip()
        self.assertRegex(warning, "^d warns: Delayed linking failed")
        next(line for line in process.stdout if json.loads(line)["sinks"])
        process.send_signal(signal.SIGINT)
        self.assertEqual(json.loads(process.stdout.readlines()[-1])["warnings"], [warning])
        self.assertNotIn(warning, process.stderr.read())
        self.assertIn(warning, self.tool("report", "t.json")[0])


class Rtsp(ProcessTest):
    def test_camera_is_one_live_source_and_a_slow_stage_behind_it_needs_a_gate(self):
        self.need_binding("GstRtspServer")
        server = self.start(sys.executable, rtsp_camera.__file__, LD_PRELOAD="")
        address = server.expect(r"127\.0\.0\.1:\d+")[0]
        pipeline = (f"rtspsrc name=camera location=rtsp://{address}/stream latency=100 "
                    "protocols=tcp ! rtph264depay ! avdec_h264 name=decoder max-threads=1 ! "
                    "identity name=slow sleep-time=100000 eos-after=20 ! fakesink name=sink")
        [run] = json.loads(subprocess.check_output(
            [TOOL, "report", "--json", "--duration=60", pipeline]))["runs"]
        self.assertEqual([each["name"] for each in run["elements"]],
                         ["camera", "rtph264depay0", "decoder", "slow", "sink"])
        # Each frame waits 67 ms longer than the one before.
        self.assertGreater(run["sinks"][0]["age_worst_ms"], 700)
        self.assertIn([{"put": "jitsrc", "place": "after", "element": "decoder"}],
                      [each["edits"] for each in run["advice"]])


class Report(InFolder):
    def test_page_is_self_contained_and_names_and_caps_stay_text(self):
        name = "<script>alert('&é')</script>"
        caps = "<img/src/onerror=a>"
        self.tool("report", f'videotestsrc num-buffers=5 ! {CAPS} ! capssetter '
                            f'caps="video/x-raw,a=(string)\\"{caps}\\"" ! '
                            f'identity sleep-time=20000 ! fakesink name="{name}"')
        page = Page(self.folder / "report.html")
        self.assertFalse(page.tags & {"script", "img", "link", "a"})
        self.assertFalse(page.attributes & {"src", "href", "onerror"})
        for text in (name, "onerror\\=a", "Age since capture", "Rate", "frame 5", "identity0"):
            self.assertIn(text, page.text)

    def test_two_runs_are_compared_under_the_names_that_each_has_alone(self):
        first, second = self.runs("--output=both.html", FINITE, FINITE.replace("20000", "30000"))
        self.assertEqual(*[[each["name"] for each in run["elements"]] for run in (first, second)])
        self.assertGreaterEqual(element(second, "slow")["work_ms"], 30)
        self.assertRegex(Page(self.folder / "both.html").text,
                         r"Mean age at fakesink0\n[0-9.]+ ms\n[0-9.]+ ms\n[+-]?\d+%")

    def test_files_are_read_as_saved_or_refused_with_the_cause(self):
        [run] = self.runs("--trace=t.json", *FINITE.split())
        text = (self.folder / "t.json").read_text()
        for encoding in ("utf-8-sig", "utf-16"):
            (self.folder / "u.json").write_text(text, encoding=encoding, newline="\r\n")
            self.assertEqual(self.runs("u.json"), [run])
        for content, cause in {text[:len(text) // 2]: "is truncated", "": "is empty",
                               '{"traceEvents": []}': "is a trace of another program",
                               "<html>": "is not a trace"}.items():
            (self.folder / "bad.json").write_text(content)
            self.assertIn(f"bad.json {cause}", self.tool("report", "t.json", "bad.json", code=1)[1])
        os.truncate(self.folder / "bad.json", 65 << 20)
        for name, cause in {"bad.json": "larger than 64 MiB", "none.json": "cannot be read",
                            ".": "cannot be read"}.items():
            self.assertIn(cause, self.tool("report", name, code=1)[1])
        self.assertFalse((self.folder / "report.html").exists())

    def test_no_output_has_a_password(self):
        url = "rtsp://me:hunter2@127.0.0.1/a"
        pipeline = f"{FINITE} fakesrc num-buffers=1 ! taginject tags=location={url} ! fakesink"
        shown = [*self.tool("report", "--trace=t.json", pipeline),
                 *self.tool("top", "--json", pipeline),
                 *self.tool("report", url, code=1),
                 *self.tool("top", f"filesrc location={url} ! fakesink", code=1),
                 *self.tool("top", "fakesrc user-pw=hunter2 ! ! fakesink", code=1),
                 *self.tool("top", "filesrc location=rtsp://me:a hunter2@host ! fakesink", code=1),
                 (self.folder / "report.html").read_text(), (self.folder / "t.json").read_text()]
        self.assertIn("rtsp://***@127.0.0.1/a", shown[-1])
        (self.folder / "old.json").write_text(shown[-1].replace("***", "me:hunter2"))
        shown += [*self.tool("report", "--json", "--output=old.html", "old.json"),
                  (self.folder / "old.html").read_text()]
        self.assertEqual([each for each in shown if "hunter2" in each], [])

    def test_usage_and_outputs_are_checked_before_the_run(self):
        for words in (["top"], ["top", "--interval=0", "a"], ["top", "--json=1", "a"], ["report"],
                      ["report", "a", "b", "c"], ["report", "--trace=t", "a.json"], ["nosuch"],
                      ["report", "--output=./a.json", "a.json"]):
            self.assertIn("usage:", self.tool(*words, code=2)[1])
        for words in (["report", "--output=none/a"], ["top", "--trace=none/a"]):
            self.assertIn("cannot be written to none/a", self.tool(*words, ENDLESS, code=1)[1])


class Manual(InFolder):
    def test_man_page_has_every_subcommand_and_option(self):
        manual = (Path(__file__).parents[1] / "gst/tool/gst-jit-1.0.1").read_text()
        usage, _ = self.tool("--help")
        words = set(re.findall(r"--[a-z-]+", usage) + re.findall(r"gst-jit-1.0 ([a-z]+)", usage))
        self.assertGreaterEqual(words, {"top", "report", "--json"})
        self.assertEqual([word for word in words if word not in manual.replace("\\-", "-")], [])
        self.assertRegex(self.tool("top", "--help")[0], "^usage: gst-jit-1.0 top")
        self.assertRegex(self.tool("--version")[0], r"^gst-jit-1.0 \d+\.\d+\.\d+\n$")


if __name__ == "__main__":
    unittest.main()
