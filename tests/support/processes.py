# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs programs beside a test, and waits for what they print."""

import importlib.util
import os
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
# Only a test that fails waits this long, in seconds.
PATIENCE = 60


def eventually(look, expected):
    """For what no line announces."""
    deadline = time.monotonic() + PATIENCE
    while (seen := look()) != expected:
        if time.monotonic() > deadline:
            raise AssertionError(f"still {seen!r}, not {expected!r}")
        time.sleep(0.1)


class Process:
    def __init__(self, command, **options):
        self.popen = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                      stderr=subprocess.STDOUT, text=True, errors="replace",
                                      start_new_session=True, **options)
        self.output = ""
        self.lines = queue.Queue()
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        with self.popen.stdout as lines:
            for line in lines:
                self.output += line
                self.lines.put(line)
        self.lines.put(None)

    def expect(self, pattern):
        """Reads on to a line that matches, or with None to the end."""
        deadline = time.monotonic() + PATIENCE
        try:
            while line := self.lines.get(timeout=max(0, deadline - time.monotonic())):
                if pattern and (match := re.search(pattern, line)):
                    return match
                if time.monotonic() > deadline:
                    break
            if pattern is None and line is None:
                return None
        except queue.Empty:
            pass
        raise AssertionError(f"{self.popen.args}: no {pattern or 'end'} in\n{self.output[-4000:]}")

    def say(self, line):
        print(line, file=self.popen.stdin, flush=True)

    def finish(self, code=0):
        self.expect(None)
        if self.popen.wait(PATIENCE) != code:
            raise AssertionError(f"exit code {self.popen.returncode} after\n{self.output[-4000:]}")
        return self.output

    def interrupt(self):
        """As Ctrl-C does."""
        os.killpg(self.popen.pid, signal.SIGINT)
        return self.finish()

    def kill(self):
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()
        self.popen.stdin.close()


class ProcessTest(unittest.TestCase):
    """Each test has a folder of its own, which is also where its streams are listed."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, *command, **variables):
        env = {**os.environ, "XDG_RUNTIME_DIR": str(self.folder), "PYTHONDONTWRITEBYTECODE": "1",
               "G_DEBUG": "fatal-criticals", **variables}
        for name in ("GST_JIT_DIRECTORY", "TMPDIR"):
            env.pop(name, None)
        process = Process(command, cwd=self.folder, env=env)
        self.addCleanup(process.kill)
        return process

    def need_binding(self, name):
        """For one that some distributions lack. With JIT_SKIP_MISSING set, this skips the test."""
        if "JIT_SKIP_MISSING" in os.environ:
            program = f"import gi; gi.require_version('{name}', '1.0')"
            if subprocess.call([sys.executable, "-c", program], stderr=subprocess.DEVNULL):
                self.skipTest(f"there is no {name}")

    def need_module(self, name):
        """Likewise for a Python module."""
        if "JIT_SKIP_MISSING" in os.environ and not importlib.util.find_spec(name):
            self.skipTest(f"there is no {name}")

    def need_element(self, name):
        """Likewise for an element."""
        if "JIT_SKIP_MISSING" in os.environ and subprocess.call(
                ["gst-inspect-1.0", "--exists", name]):
            self.skipTest(f"there is no {name}")

    def launch(self, description):
        return self.start("gst-launch-1.0", *description.split())
