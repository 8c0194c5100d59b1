# SPDX-License-Identifier: LGPL-2.1-or-later
"""Exceptions in a process that has two unwinders. gst/unwind/unwind.cpp has the cause."""

import os
import sys

from support.processes import ProcessTest

# To the loader, `import cv2` is a module that brings in libstdc++ for its own use.
CPP_MODULE = "import ctypes; ctypes.CDLL('libstdc++.so.6')\n"
GSTREAMER = """
import gi
gi.require_version("Gst", "1.0")
gi.require_version("GstJit", "1.0")
from gi.repository import GLib, Gst, GstJit
Gst.init(None)
"""
ORDERS = {"before": CPP_MODULE + GSTREAMER, "after": GSTREAMER + CPP_MODULE}

REFUSAL = """
pipeline = Gst.parse_launch("%s")
pipeline.set_state(Gst.State.PAUSED)
print(pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR).parse_error()[0].message)
pipeline.set_state(Gst.State.NULL)
"""
NO_DESCRIPTORS = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))\n"
BAD_TOML = """
try:
    GstJit.TypeMap.new_from_string("version = [1,\\n{")
except GLib.Error as error:
    print(error.message)
"""
# The callback wakes while the interpreter is ending, which then ends the callback's thread.
EXIT_IN_CALLBACK = """
import os, threading, time
inside = threading.Event()
wake, waker = os.pipe()

def handoff(*_):
    Last.thread = f"/proc/self/task/{threading.get_native_id()}"
    inside.set()
    os.read(wake, 1)

class Last:
    def __del__(self, write=os.write, waker=waker, access=os.access, sleep=time.sleep):
        write(waker, b"x")
        while access(self.thread, 0):
            sleep(0.01)
        write(1, b"the thread has ended")

pipeline = Gst.parse_launch("videotestsrc ! jitfilter %s ! identity name=work ! fakesink")
pipeline.get_by_name("work").connect("handoff", handoff)
pipeline.set_state(Gst.State.PLAYING)
inside.wait()
time.last = Last()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(pipeline))
"""


class Unwinding(ProcessTest):
    def check(self, program, expected):
        for order, imports in ORDERS.items():
            with self.subTest(cpp_module=order):
                python = self.start(sys.executable, "-c", imports + program)
                self.assertIn(expected, python.finish())

    def test_in_the_library(self):
        self.check(REFUSAL % "videotestsrc ! typebroker typemap=absent ! fakesink", "absent")

    def test_from_toml(self):
        self.check(BAD_TOML, "inline table")

    def test_in_the_network_plugin(self):
        if self.start("gst-inspect-1.0", "brokersrc").popen.wait():
            self.skipTest("gst-jit was built without ZeroMQ")
        self.check(REFUSAL % "brokersrc uri=jit://host/no-port ! fakesink", "a port")

    def test_with_no_descriptor_left(self):
        if "UBSAN_OPTIONS" in os.environ:
            self.skipTest("the sanitizer needs a descriptor itself")
        refusal = REFUSAL % "videotestsrc ! typebroker typemap=absent ! fakesink"
        self.check(refusal.replace("pipeline.set_state", NO_DESCRIPTORS + "pipeline.set_state", 1),
                   "absent")

    def test_python_exits_while_a_stage_is_in_its_callback(self):
        if sys.version_info >= (3, 13):
            self.skipTest("this Python keeps such a thread waiting")
        for setting in "", "pool=cpu":
            self.check(EXIT_IN_CALLBACK % setting, "the thread has ended")
