# SPDX-License-Identifier: LGPL-2.1-or-later
"""Each way to install gst-jit, tried outside the checkout. Each builds it anew."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Nothing may lead to the build tree.
CLEAN = {name: value for name, value in os.environ.items()
         if not re.match("GST_|GI_|LD_LIBRARY_PATH|PKG_CONFIG|MALLOC_|GIT_", name)}
PACED = ("-m videotestsrc is-live=true num-buffers=30 ! video/x-raw,width=64,height=48 ! jitsrc ! "
         "typebroker ! video/x-raw,format=GRAY8 ! jitfilter ! identity sleep-time=200000 ! "
         "fakesink")
PYTHON = ("from gi.repository import Gst, GstJit; Gst.init(None); "
          "print(GstJit.TypeMap.load('sensor').get_lowest().to_string())")


class Install(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.env = {**CLEAN, "GST_REGISTRY": str(self.folder / "registry.bin"),
                    "XDG_DATA_HOME": str(self.folder / "data")}
        self.example = shutil.copy(ROOT / "examples/sensor.c", self.folder)

    def run_program(self, *command, **variables):
        done = subprocess.run(command, cwd=self.folder, env={**self.env, **variables}, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        self.assertEqual(done.returncode, 0, done.stdout)
        return done.stdout

    def copy_sources(self):
        return shutil.copytree(ROOT, self.folder / "sources",
                               ignore=shutil.ignore_patterns(".git", "build*"))

    def check_use(self, run, tool):
        messages = run("gst-launch-1.0", *PACED.split())
        counts = re.findall(r'"jitsrc0".*admitted=\(guint64\)(\d+), skipped=\(guint64\)(\d+)',
                            messages)
        admitted, skipped = map(int, counts[-1])
        self.assertEqual(admitted + skipped, 30)
        self.assertGreater(min(admitted, skipped), 0)
        self.assertIn("URI handling capabilities", run("gst-inspect-1.0", "brokersrc"))
        self.assertEqual(len(run(tool, "types", "check", "video", "audio", "text", "sensor")
                             .splitlines()), 4)

    def check_example(self, run):
        flags = shlex.split(run("pkg-config", "--cflags", "--libs", "gstreamer-jit-1.0"))
        libraries = [f"-Wl,-rpath,{flag[2:]}" for flag in flags if flag.startswith("-L")]
        run("cc", "-o", "example", self.example, *flags, *libraries)
        self.assertIn("alarm -5", run("./example"))

    def check_python(self, run):
        self.assertIn("x-frost-alarm", run(sys.executable, "-c", PYTHON))

    def check_prefix(self, prefix):
        plugins = next(prefix.rglob("libgstjit.so")).parent
        self.check_use(lambda *words: self.run_program(*words, GST_PLUGIN_PATH=plugins),
                       prefix / "bin/gst-jit-1.0")
        self.check_example(lambda *words: self.run_program(
            *words, GST_PLUGIN_PATH=plugins, PKG_CONFIG_PATH=plugins.parent / "pkgconfig"))
        self.check_python(lambda *words: self.run_program(
            *words, GST_PLUGIN_PATH=plugins, LD_LIBRARY_PATH=plugins.parent,
            GI_TYPELIB_PATH=plugins.parent / "girepository-1.0"))
        self.assertTrue((prefix / "share/gir-1.0/GstJit-1.0.gir").exists())

    def test_meson_install_under_another_prefix_and_without_libyuv(self):
        sources, prefix = self.copy_sources(), self.folder / "my prefix"
        self.run_program("meson", "setup", "build", sources, "--prefix", prefix,
                         "--buildtype=plain", "-Dtests=disabled", "-Dlibyuv=disabled")
        self.run_program("meson", "install", "-C", "build")
        for used in (sources, self.folder / "build"):
            shutil.rmtree(used)
        self.check_prefix(prefix)

    def test_debian_package(self):
        package = self.run_program(ROOT / "scripts/package.sh", ".",
                                   DEB_BUILD_OPTIONS="noopt parallel=2").strip()
        needs = self.run_program("dpkg-deb", "--field", package, "Depends")
        for library in ("libgstreamer1.0-0", "libyuv"):
            self.assertIn(library, needs)
        self.run_program("dpkg-deb", "--extract", package, "root")
        self.check_prefix(self.folder / "root/usr")
        manual = self.folder / "root/usr/share/doc/gstreamer1.0-jit"
        for page in (manual / "README.md", *manual.glob("docs/guides/*")):
            for link in re.findall(r"]\(((?:docs|\.\.)/[^)#]+)", page.read_text()):
                self.assertTrue((page.parent / link).exists(), link)

    def test_subproject_from_a_git_url(self):
        sources = self.copy_sources()
        for words in (["init"], ["add", "."], ["commit", "-m", "sources"]):
            self.run_program("git", "-C", sources, "-c", "user.name=test",
                             "-c", "user.email=test@localhost", *words)
        (self.folder / "subprojects").mkdir()
        (self.folder / "subprojects/gst-jit.wrap").write_text(
            f"[wrap-git]\nurl = {sources.as_uri()}\nrevision = HEAD\n\n"
            "[provide]\ndependency_names = gstreamer-jit-1.0\n")
        (self.folder / "meson.build").write_text(
            "project('camera', 'c')\n"
            "executable('own', 'sensor.c', dependencies: dependency('gstreamer-jit-1.0'))\n")
        self.run_program("meson", "setup", "build", "--force-fallback-for=gst-jit")
        self.run_program("meson", "compile", "-C", "build")

        def run(*words):
            return self.run_program("meson", "devenv", "-C", "build", "-w", self.folder, *words)
        self.assertIn("alarm -5", run("build/own"))
        self.check_use(run, "gst-jit-1.0")
        self.check_example(run)
        self.check_python(run)


if __name__ == "__main__":
    unittest.main()
