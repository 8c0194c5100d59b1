# SPDX-License-Identifier: LGPL-2.1-or-later
"""The alert rules and the systemd unit in deploy/."""

import configparser
import shlex
import shutil
import signal
import string
import sys
from pathlib import Path

from support.processes import ProcessTest, eventually

TESTS = Path(__file__).parent
UNIT = TESTS.parent / "deploy/gst-jit-record@.service"


def service():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(UNIT.read_text().replace("\\\n", " "))
    return unit["Service"]


class Deploy(ProcessTest):
    def run_tool(self, *command):
        """It loads nothing of ours, and so needs no sanitizer."""
        return self.start(*command, LD_PRELOAD="").finish()

    def test_the_alerts_fire_when_they_should(self):
        self.run_tool("promtool", "test", "rules", TESTS / "alerts_test.yml")

    def test_systemd_accepts_the_unit(self):
        if not shutil.which("systemd-analyze"):
            self.skipTest("there is no systemd")
        instance = shutil.copy(UNIT, self.folder / "gst-jit-record@door.service")
        self.assertNotIn("gst-jit", self.run_tool("systemd-analyze", "verify", instance))

    def test_the_units_signal_leaves_a_whole_file(self):
        self.need_binding("GstRtspServer")
        camera = self.start(sys.executable, TESTS / "support/rtsp_camera.py")
        variables = {"CAMERA": "rtsp://%s/stream" % camera.expect(r"127\.0\.0\.1:\d+")[0],
                     "INVOCATION_ID": "run"}
        program, *words = (string.Template(each).substitute(variables).replace("%%", "%")
                           for each in shlex.split(service()["ExecStart"]))
        recorder = self.start(Path(program).name, *words)
        file = self.folder / "run-00000.mkv"
        eventually(lambda: file.exists() and file.stat().st_size > 0, True)
        recorder.popen.send_signal(signal.Signals[service()["KillSignal"]])
        recorder.finish()

        # Matroska's index, its Cues, is the last thing that a muxer writes.
        self.assertIn(bytes.fromhex("1c53bb6b"), file.read_bytes()[-1000:])
        played = self.launch(f"-v filesrc location={file.name} ! matroskademux ! avdec_h264 ! "
                             "fakesink silent=false").finish()
        self.assertIn("chain", played)
