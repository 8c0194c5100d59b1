# SPDX-License-Identifier: LGPL-2.1-or-later
"""What gst-inspect-1.0 says of the plugins."""

import os
import re
import shutil
import unittest

from support.processes import ProcessTest

PLUGINS = os.environ["JIT_PLUGINS"].split()
ELEMENTS = ["jitattach", "jitfilter", "jitfuse", "jitsrc", "typebroker"]
LAUNCH = "gst-launch-1.0 -q fakesrc num-buffers=3 ! identity name=middle ! fakesink".split()


class Inspect(ProcessTest):
    def setUp(self):
        super().setUp()
        # A registry that no other test changes. Starting from theirs saves a scan of all plugins.
        self.registry = self.folder / "registry.bin"
        if os.path.exists(os.environ["GST_REGISTRY"]):
            shutil.copy(os.environ["GST_REGISTRY"], self.registry)

    def output(self, *command, **variables):
        return self.start(*command, GST_REGISTRY=str(self.registry), LC_ALL="C",
                          **variables).finish()

    def assert_shows_plugin(self):
        version = self.output("gst-inspect-1.0", "--version")
        minor = int(re.search(r"GStreamer 1\.(\d+)", version)[1])
        text = self.output("gst-inspect-1.0", *["--plugin"] * (minor > 24), "jit")
        self.assertEqual(re.findall(r"(?m)^  (\w+): ", text), ELEMENTS)

    def assert_traces(self, tracers, **variables):
        self.assertRegex(self.output(*LAUNCH, GST_TRACERS=tracers, **variables),
                         r"(?m)^[> ] middle ")

    def test_jit_is_the_plugin_and_in_gst_tracers_the_tracer(self):
        self.assert_shows_plugin()
        self.assert_traces("jit")
        self.assert_shows_plugin()
        self.assert_traces("latency;jit(interval=100)")

    def test_tracers_long_name_needs_no_update_of_the_registry(self):
        self.assertIn("GstJitTracer", self.output("gst-inspect-1.0", "jittracer"))
        self.assert_traces("jittracer", GST_REGISTRY_UPDATE="no")

    def test_each_plugin_has_a_feature_that_exists_our_version_and_an_origin(self):
        features = {"jit": "jitsrc", "jitnet": "brokersrc", "jittracer": "jittracer"}
        version = re.escape(os.environ["JIT_VERSION"])
        for plugin in PLUGINS:
            self.output("gst-inspect-1.0", "--exists", features[plugin])
            text = self.output("gst-inspect-1.0", "--plugin", plugin)
            self.assertRegex(text, rf"(?m)^  Version +(\S+\+gst-jit-)?{version}$")
            self.assertRegex(text, r"(?m)^  Origin URL +The gst-jit project$")


if __name__ == "__main__":
    unittest.main()
