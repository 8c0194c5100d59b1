#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Shows a camera or a video file, records it, and looks for motion in it, each at its own pace.

usage: smart_camera.py (/dev/videoN | FILE) RECORDING.webm

Ctrl-C completes the recording. SINK in the environment is a launch description for the display.
"""

import os
import signal
import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstJit", "1.0")
from gi.repository import GLib, Gst, GstJit  # noqa: E402 (the versions must be chosen first)

WIDTH = 160
NOISE = 40  # In grey levels.
CAMERA = "v4l2src name=source"
FILE = "filesrc name=source ! decodebin ! video/x-raw ! clocksync"
CONSUMERS = f"""
    typebroker name=b src_0::skip=never
    b.src_0 ! video/x-raw,width=640 ! vp8enc deadline=1 target-bitrate=2000000 ! webmmux
      ! filesink name=recording
    b.src_1 ! video/x-raw,format=GRAY8,width={WIDTH},height=120 ! appsink name=detector
    b.src_2 ! video/x-raw,width=640 ! {os.environ.get("SINK", "autovideosink sync=false")}
"""


def detect(frame: Gst.Buffer, previous: bytes) -> bytes:
    """Put your own detector here. However long it takes, the others go on."""
    pixels: bytes = frame.extract_dup(0, frame.get_size())
    moved = [i % WIDTH for i, (now, then) in enumerate(zip(pixels, previous))
             if abs(now - then) > NOISE]
    if moved and (meta := GstJit.buffer_get_frame_meta(frame)):
        print(f"motion from x={min(moved)} to {max(moved)}, "
              f"{meta.get_age() // Gst.MSECOND} ms after capture", flush=True)
    return pixels


def main(source: str, recording: str) -> None:
    Gst.init(None)
    camera = source.startswith("/dev/")
    pipeline = Gst.parse_launch_full(f"{CAMERA if camera else FILE} ! {CONSUMERS}", None,
                                     Gst.ParseFlags.FATAL_ERRORS)
    # File names are set as properties. In the description, their spaces and quotes would be syntax.
    pipeline.get_by_name("source").set_property("device" if camera else "location", source)
    pipeline.get_by_name("recording").set_property("location", recording)
    worker = GstJit.Worker.new(pipeline.get_by_name("detector"))

    signal.signal(signal.SIGINT, lambda *_: pipeline.send_event(Gst.Event.new_eos()))
    pipeline.set_state(Gst.State.PLAYING)
    previous, message = b"", None
    wanted = Gst.MessageType.EOS | Gst.MessageType.ERROR
    while not message:
        if sample := worker.pull(100 * Gst.MSECOND):
            previous = detect(sample.get_buffer(), previous)
        message = pipeline.get_bus().timed_pop_filtered(0 if sample else Gst.MSECOND, wanted)
    pipeline.set_state(Gst.State.NULL)
    if message.type == Gst.MessageType.ERROR:
        raise message.parse_error().gerror
    worker.finish()
    print(f"the detector has seen {worker.get_stats().get_value('processed')} frames")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except GLib.Error as error:
        sys.exit(error.message)
