# SPDX-License-Identifier: LGPL-2.1-or-later
"""GST_JIT_METRICS, as Prometheus and its promtool see it."""

import json
import os
import re
import socket
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from support.processes import ProcessTest, eventually

DEPLOY = Path(__file__).parents[1] / "deploy"
# For programs that load nothing of ours, and so need no sanitizer.
UNCHECKED = {"LD_PRELOAD": ""}
CAMERA = "videotestsrc is-live=true ! video/x-raw,width=32,height=32"
# Runs each line that it reads. To the loader, libstdc++ stands for `import cv2`.
PROGRAM = f"""
import ctypes, sys, threading
ctypes.CDLL("libstdc++.so.6")
import gi
gi.require_version("Gst", "1.0")
from gi.repository import Gst
Gst.init(None)

def play(name, rest, prepare=lambda pipeline: None):
    pipeline = Gst.parse_launch("{CAMERA} ! " + rest)
    pipeline.set_name(name)
    prepare(pipeline)
    pipeline.set_state(Gst.State.PLAYING)
    pipeline.get_state(Gst.CLOCK_TIME_NONE)
    return pipeline

for line in sys.stdin:
    exec(line)
    print("done", flush=True)
"""


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return "127.0.0.1:%d" % server.getsockname()[1]


def get(address, path="/metrics"):
    """The empty text while nothing answers."""
    try:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{address}{path}", timeout=30) as answer:
            return answer.read().decode()
    except urllib.error.HTTPError as error:
        error.close()
    except urllib.error.URLError:
        pass
    return ""


class Metrics(ProcessTest):
    def setUp(self):
        super().setUp()
        self.address = free_address()

    def program(self, address=None):
        self.python = self.start(sys.executable, "-c", PROGRAM,
                                 GST_JIT_METRICS=self.address if address is None else address)

    def do(self, line):
        self.python.say(line)
        self.python.expect("^done")

    def series(self, name):
        return {labels: float(value) for labels, value in
                re.findall(rf"^gst_jit_{name}{{(.*)}} (\S+)$", get(self.address), re.M)}

    def elements(self):
        return sorted(re.search('element="(.*?)"', each)[1] for each in self.series("stuck"))

    def test_every_element_of_gst_launch_by_the_conventions(self):
        types = ["jitattach", "jitfilter", "jitfuse", "jitsrc", "typebroker"]
        line = (f"{CAMERA} ! jitsrc name=gate ! jitfilter ! typebroker name=b ! jitfuse ! fakesink "
                "b. ! jitattach element=identity ! fakesink")
        if subprocess.call(["gst-inspect-1.0", "--exists", "brokersink"]) == 0:
            types = ["brokersink", "brokersrc", *types]
            line += " b. ! brokersink uri=jit:///door brokersrc uri=jit:///door ! fakesink"
        launch = self.start("gst-launch-1.0", "-e", "-m", *line.split(),
                            GST_JIT_METRICS=self.address)
        eventually(lambda: sorted({re.search('type="(.*?)"', labels)[1] for labels, count in
                                   self.series("processed_frames_total").items() if count > 1}),
                   types)
        page = get(self.address)
        lint = subprocess.run(["promtool", "check", "metrics"], input=page, text=True,
                              capture_output=True, env={**os.environ, **UNCHECKED})
        self.assertEqual((lint.returncode, lint.stdout + lint.stderr), (0, ""))
        gate = 'pipeline="pipeline0",element="gate",type="jitsrc"'
        self.assertIn(gate + ',reason="busy"', self.series("skipped_frames_total"))
        self.assertIn('pipeline="pipeline0",element="b",type="typebroker",pad="src_1"',
                      self.series("frame_rate_hertz"))
        self.assertTrue(0 < self.series("staleness_seconds")[gate] < 60)
        self.assertEqual(get(self.address, "/"), "")

        # Each element posts its statistics at the end, and each of their numbers has a series.
        fields = set(re.findall(r"([a-z0-9-]+)=\((?:guint64|double|boolean)\)", "".join(
            re.findall("jit-stats.*", launch.interrupt().replace("\\", "")))))
        table = (DEPLOY.parent / "gst/runtime/metrics/series.cpp").read_text()
        self.assertGreater(len(fields), 30)
        self.assertEqual({each for each in fields if f'{{"{each}",' not in table}, set())

    def test_prometheus_reads_any_name_and_loads_the_rules(self):
        name = 'a"b\\c\n} 1\nfake_metric 1 é'
        self.program()
        self.do(f"a = play({name!r}, 'jitsrc name=gate ! fakesink')")
        self.do("b = play('bytes', 'jitsrc name=gate ! fakesink', lambda pipeline: "
                "ctypes.CDLL('libgstreamer-1.0.so.0').gst_object_set_name("
                "ctypes.c_void_p(hash(pipeline)), b'\\xff'))")
        settings = (DEPLOY / "prometheus.yml").read_text()
        (self.folder / "prometheus.yml").write_text(
            settings.replace("127.0.0.1:9464", self.address).replace("15s", "1s")
            .replace("alerts.yml", json.dumps(str(DEPLOY / "alerts.yml"))))
        server = free_address()
        self.start("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                   f"--web.listen-address={server}", **UNCHECKED)

        def ask(path):
            return json.loads(get(server, "/api/v1/" + path) or "{}").get("data", {})

        query = "query?query=" + urllib.parse.quote("gst_jit_admitted_frames_total > 0")
        eventually(lambda: {each["metric"]["pipeline"] for each in ask(query).get("result", [])},
                   {name, "\N{REPLACEMENT CHARACTER}"})
        self.assertEqual(len(ask("rules")["groups"][0]["rules"]), 5)

    def test_equal_names_differ_and_series_go_with_their_elements(self):
        self.program()
        self.do("a = play('p', 'jitsrc name=gate ! bin.( name=inner jitfilter name=gate2 ! "
                "fakesink )')")
        self.do("b = play('p', 'jitsrc name=gate ! fakesink')")
        self.assertEqual(self.elements(), ["gate", "gate#2", "inner/gate2"])
        self.do("a.set_state(Gst.State.NULL)")
        self.assertEqual(self.elements(), ["gate#2"])
        self.do("a.set_state(Gst.State.PLAYING); b.set_state(Gst.State.NULL); del b")
        self.assertEqual(self.elements(), ["gate", "inner/gate2"])

    def test_a_hung_stream_is_scraped(self):
        self.program()
        self.do("a = play('p', 'jitsrc ! typebroker ! jitfilter ! identity name=work ! fakesink')")
        self.do("hung = threading.Event(); a.get_by_name('work').connect('handoff', "
                "lambda *_: (hung.set(), threading.Event().wait())); hung.wait()")
        eventually(lambda: max(self.series("since_last_frame_seconds").values()) > 0.5, True)
        self.assertEqual(len(self.series("stuck")), 4)

    def test_a_bad_address_is_told_of_once(self):
        port = self.address.split(":")[1]
        for address in (port, "127.0.0.1", "127.0.0.1:65536", f"{self.address},{self.address}"):
            with self.subTest(address):
                output = self.start("gst-launch-1.0", "fakesrc", "num-buffers=1", "!", "jitsrc",
                                    "!", "jitfilter", "!", "fakesink", G_DEBUG="fatal-warnings",
                                    GST_JIT_METRICS=address).finish()
                self.assertEqual(output.count(f'"{address}" is not an IP address and a port'), 1)

    def test_a_port_in_use_is_told_of_and_tried_again(self):
        with socket.create_server(("127.0.0.1", int(self.address.split(":")[1]))):
            # Programs that run no stream do not ask for it.
            self.assertNotIn("GST_JIT_METRICS", self.start(
                "gst-inspect-1.0", "jitsrc", GST_JIT_METRICS=self.address).finish())
            self.program()
            self.do("a = play('p', 'jitsrc name=first ! fakesink')")
        self.assertRegex(self.python.output, f"Cannot listen on {self.address} .*already in use")
        self.do("b = play('p', 'jitsrc name=second ! fakesink')")
        self.assertEqual(self.elements(), ["first", "second"])

    def test_off_it_starts_no_server_and_says_nothing(self):
        self.program(address="")
        self.do("a = play('p', 'jitsrc ! fakesink')")
        names = {each.read_text() for each in
                 Path(f"/proc/{self.python.popen.pid}/task").glob("*/comm")}
        self.assertEqual([each for each in names if "civetweb" in each], [])
        self.assertEqual(self.python.output, "done\n")
