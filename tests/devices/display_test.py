# SPDX-License-Identifier: LGPL-2.1-or-later
"""A video sink on a real X server, whose screen is read back."""

import struct
import unittest

from devices.playing import Playing, bytes_of
from support.processes import ProcessTest, eventually

WIDTH, HEIGHT = 160, 120


def camera(width=WIDTH):
    return ("videotestsrc is-live=true pattern=ball ! "
            f"video/x-raw,format=I420,width={width},height={HEIGHT},framerate=30/1 ! "
            "queue max-size-buffers=4 leaky=upstream")


def colours(pixels):
    """Without each fourth byte, which is padding."""
    return [pixels[channel::4] for channel in range(3)]


class Display(ProcessTest):
    def setUp(self):
        super().setUp()
        # It runs none of our code, so it needs no sanitizer.
        server = self.start("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-nocursor", "-noreset",
                            "-fbdir", self.folder, "-screen", "0", f"{WIDTH}x{HEIGHT}x24",
                            LD_PRELOAD="")
        self.display = ":" + server.expect(r"^(\d+)$")[1]
        # Killed, it would leave its socket and its lock behind.
        self.addCleanup(server.interrupt)

    def screen(self):
        dump = (self.folder / "Xvfb_screen0").read_bytes()
        header_size, *_, palette_size = struct.unpack_from(">20I", dump)
        return dump[header_size + 12 * palette_size:][:WIDTH * HEIGHT * 4]

    def check_shown(self, start):
        """With its defaults, the sink drops a frame that is 5 ms late, and these take 100."""
        playing = Playing(self, f"{start} ! identity sleep-time=100000 ! videoconvert ! "
                                f"ximagesink name=sink display={self.display}")
        losses = {}

        def shows_a_run():
            losses.setdefault(playing.count("sink", "dropped"), playing.count("sink", "rendered"))
            return playing.count("sink", "rendered") >= max(losses.values()) + 10

        playing.until(shows_a_run)
        playing.finish()
        last = bytes_of(playing["sink"].get_property("last-sample").get_buffer())
        self.assertGreater(len(set(colours(last)[0])), 2)
        eventually(lambda: colours(self.screen()) == colours(last), True)
        self.assertEqual(playing.warnings, [])

    def test_behind_jitsrc_and_jitfilter(self):
        self.check_shown(f"{camera()} ! jitsrc ! videoconvert ! jitfilter")

    def test_behind_typebroker(self):
        self.check_shown(f"{camera()} ! typebroker name=b ! fakesink  b.")

    def test_behind_jitfuse(self):
        half = camera(WIDTH // 2)
        self.check_shown(f"{half} ! jitsrc ! join.  {half} ! jitsrc ! join.  "
                         f'jitfuse name=join element="compositor sink_1::xpos={WIDTH // 2}"')


if __name__ == "__main__":
    unittest.main()
