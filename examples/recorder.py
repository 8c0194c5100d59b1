#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Records RTSP cameras in segments, and saves a clip around each face, until Ctrl-C.

usage: recorder.py LIST. Each line of that file is a name and a URL. Edit it at any time.
"""

import sys
import time
from pathlib import Path
from threading import Thread
from urllib.parse import quote

import gi

gi.require_versions({"Gst": "1.0", "GstJit": "1.0"})
from gi.repository import Gst, GstJit  # noqa: E402 (the versions must be chosen first)

MARGIN = 5  # The seconds of a clip before and after its detections.
SOURCE = """rtspsrc location="{}" protocols=tcp latency=200 ! application/x-rtp,media=video
    ! parsebin ! identity"""
CAMERA = f"""jitsrc name=camera ! typebroker name=b history={MARGIN * Gst.SECOND}
    b.src_0 ! splitmuxsink name=segments muxer-factory=matroskamux max-size-time=60000000000
    b. ! video/x-raw,width=640,framerate=1/1 ! facedetect updates=none ! appsink name=found"""
CLIP = "matroskamux name=muxer offset-to-zero=true ! filesink name=file async=false"
EOS = Gst.MessageType.EOS


def record(name: str, url: str) -> None:
    def file(kind: object) -> str:
        return f"{quote(name, safe='')}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{kind}.mkv"

    pipeline, tap, until = Gst.parse_launch(CAMERA), None, 0.0
    pipeline.props.message_forward = True  # That tells when a clip's file is complete.
    pipeline.get_by_name("camera").props.source = SOURCE.format(quote(url, "%/:@?[]!$&'()*+,;="))
    pipeline.get_by_name("segments").connect("format-location", lambda _, number: file(number))
    broker, found = pipeline.get_by_name("b"), GstJit.Worker.new(pipeline.get_by_name("found"))
    pipeline.set_state(Gst.State.PLAYING)
    while (name, url) in cameras:
        if (frame := found.pull(Gst.SECOND)) and GstJit.buffer_get_regions(frame.get_buffer()):
            until = time.monotonic() + MARGIN
        if not tap and time.monotonic() < until:
            pipeline.add(clip := Gst.parse_bin_from_description(CLIP, False))
            clip.get_by_name("file").props.location = file("clip")
            clip.sync_state_with_parent()
            tap = broker.request_pad_simple("src_%u")
            tap.link_maybe_ghosting(clip.get_by_name("muxer").request_pad_simple("video_%u"))
        elif tap and time.monotonic() > until:
            tap = broker.release_request_pad(tap)  # The clip gets the frames that wait, and EOS.
        while message := pipeline.get_bus().pop():
            if message.type in (Gst.MessageType.WARNING, Gst.MessageType.ERROR):
                print(name, message.get_structure().get_value("gerror").message, flush=True)
            elif (message.has_name("GstBinForwarded") and (
                    inner := message.get_structure().get_value("message")).type == EOS):
                inner.src.set_state(Gst.State.NULL)
                pipeline.remove(inner.src)
    pipeline.send_event(Gst.Event.new_eos())
    pipeline.get_bus().timed_pop_filtered(10 * Gst.SECOND, EOS)
    pipeline.set_state(Gst.State.NULL)


Gst.init(None)
cameras: set[tuple[str, ...]] = set()
try:
    while True:
        lines = Path(sys.argv[1]).read_text("utf-8-sig").splitlines()
        before, cameras = cameras, {tuple(each.rsplit(None, 1)) for each in lines if each.strip()}
        for camera in cameras - before:
            Thread(target=record, args=camera).start()
        time.sleep(2)
except KeyboardInterrupt:
    pass
finally:
    cameras = set()
