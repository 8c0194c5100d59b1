# SPDX-License-Identifier: LGPL-2.1-or-later
"""RTSP cameras that are late, frozen or locked, on real servers."""

import socket
import sys
import unittest

from devices.playing import Gst, Playing
from support import rtsp_camera
from support.processes import ProcessTest

VIDEO = "rtph264depay ! h264parse"
LOST = "jit-source-lost"
RETURNED = "jit-source-returned"


def rtspsrc(port, login=""):
    return (f"rtspsrc name=c location=rtsp://{login}127.0.0.1:{port}/stream latency=100 "
            "protocols=tcp")


def times_in(file, demuxer, pad):
    samples = rtsp_camera.samples_of(f"filesrc location={file} ! {demuxer} name=d d.{pad}_0")
    return [each.get_buffer().pts / Gst.SECOND for each in samples]


def longest_gap(times):
    return max(later - earlier for earlier, later in zip(times, times[1:]))


class Away(ProcessTest):
    def setUp(self):
        super().setUp()
        self.need_binding("GstRtspServer")
        # It keeps the port ours, and refuses connections.
        self.absent = self.enterContext(socket.socket())
        self.absent.bind(("127.0.0.1", 0))
        self.late = self.absent.getsockname()[1]

    def serve(self, *options):
        # It runs none of our code, so it needs no sanitizer.
        server = self.start(sys.executable, rtsp_camera.__file__, *options, LD_PRELOAD="")
        return int(server.expect(r"127\.0\.0\.1:(\d+)")[1])

    def serve_late(self, *options):
        self.absent.close()
        self.serve(f"--port={self.late}", *options)

    def test_late_camera_joins_and_the_others_record_meanwhile(self):
        ports = {"early": self.serve(), "late": self.late}
        player = Playing(self, " ".join(
            f'jitsrc name={name} source="{rtspsrc(port)} ! {VIDEO}" ! tee name={name}-tee '
            f"! queue ! splitmuxsink location={self.folder}/{name}.mp4 "
            f"{name}-tee. ! jitfilter ! decodebin ! fakesink name={name}-sink sync=true"
            for name, port in ports.items()))
        player.until(lambda: player.count("early-sink", "rendered") > 10)
        self.assertEqual(player.pipeline.get_state(0).state, Gst.State.PLAYING)
        self.assertIs(player.count("late", "lost"), True)
        self.serve_late()
        player.until(lambda: player.count("late-sink", "rendered") > 10)
        player.finish()
        self.assertEqual([len(player.notices(each)) for each in (LOST, RETURNED)], [1, 1])
        self.assertIn("Failed to connect", player.notices(LOST)[0])
        self.assertGreater(player.count("late", "restarts"), 0)
        for name in ports:
            self.assertGreater(len(times_in(self.folder / f"{name}.mp4", "qtdemux", "video")), 10)

    def test_recordings_with_audio_go_on_after_the_video_has_frozen(self):
        port = self.serve("--audio", "--freeze=20")
        player = Playing(
            self, f'jitsrc name=cam timeout=1000000000 source="{rtspsrc(port)} c. ! {VIDEO} '
            'c. ! rtppcmadepay ! alawdec" cam.src ! tee name=v '
            "cam.audio ! audioconvert ! avenc_aac ! tee name=a "
            f"splitmuxsink name=split location={self.folder}/split.mp4 "
            f"mp4mux name=mux ! filesink location={self.folder}/whole.mp4 "
            "v. ! queue ! split.video a. ! queue ! split.audio_0 "
            "v. ! queue ! mux.video_0 a. ! queue ! mux.audio_0")
        player.until(lambda: player.count("cam", "admitted") > 50)
        groups = {pad.get_sticky_event(Gst.EventType.STREAM_START, 0).parse_group_id()[1]
                  for pad in player["cam"].srcpads}
        self.assertEqual(len(groups), 1)
        player.finish()
        self.assertIn("no frame for", player.notices(LOST)[0])
        for name in "split.mp4", "whole.mp4":
            video = times_in(self.folder / name, "qtdemux", "video")
            self.assertEqual(len(video), player.count("cam", "admitted"))
            self.assertGreater(longest_gap(video), 1)
            self.assertGreater(times_in(self.folder / name, "qtdemux", "audio")[-1], 1.5)

    def test_refused_login_is_named_and_no_password_is_shown(self):
        port = self.serve("--login=me:right")
        for source in rtspsrc(port, "me:hunter2@"), rtspsrc(port) + " user-id=me user-pw=hunter2":
            player = Playing(self, f'jitsrc source="{source} ! {VIDEO}" ! fakesink')
            player.until(lambda: player.warnings)
            self.assertIn("login was refused", player.notices(LOST)[0])
            self.assertIn("login was refused", player.warnings[0])
            said = " ".join(each.get_structure().to_string() for each in player.messages
                            if each.type == Gst.MessageType.PROGRESS)
            self.assertIn("127.0.0.1", said)
            self.assertNotIn("hunter2", said)
        player = Playing(self, f'jitsrc name=cam source="{rtspsrc(port, "me:right@")} ! {VIDEO}" '
                               "! fakesink")
        player.until(lambda: player.count("cam", "admitted") > 0)

    def test_stream_that_the_description_cannot_take_is_an_error(self):
        player = Playing(self, f'jitsrc source="{rtspsrc(self.serve())} ! rtpjpegdepay" ! fakesink')
        with self.assertRaisesRegex(AssertionError, "not-linked"):
            player.until(lambda: False)

    def test_eos_ends_the_files_of_a_camera_that_never_came(self):
        source = f"{rtspsrc(self.late)} c. ! {VIDEO} c. ! rtppcmadepay ! alawdec"
        player = Playing(
            self, f'jitsrc name=cam source="{source}" ! typebroker name=b '
            f"b. ! video/x-h264 ! splitmuxsink name=split location={self.folder}/split.mp4 "
            f"b. ! video/x-h264 ! mp4mux ! filesink location={self.folder}/whole.mp4 "
            "cam.audio ! fakesink")
        player.until(lambda: player.notices(LOST))
        player.finish()


if __name__ == "__main__":
    unittest.main()
