#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Shows and records a camera with a box on each face, and saves a full-size crop of each."""

import gi
from PIL import Image

gi.require_versions({"Gst": "1.0", "GstJit": "1.0"})
from gi.repository import Gst, GstJit  # noqa: E402 (the versions must be chosen first)

Gst.init(None)
pipeline = Gst.parse_launch("""v4l2src ! typebroker name=camera
    camera. ! video/x-raw,width=640 ! facedetect display=false updates=none ! tee name=found
    camera. ! jitattach name=boxes mode=delayed draw=true ! typebroker name=video
    camera. ! video/x-raw,format=RGBx ! jitattach name=seen mode=matched ! appsink name=crops
    found. ! boxes.results_0  found. ! seen.results_0  video. ! autovideosink
    video. ! x264enc tune=zerolatency ! matroskamux ! filesink location=door.mkv""")
crops = GstJit.Worker.new(pipeline.get_by_name("crops"))
pipeline.set_state(Gst.State.PLAYING)
try:
    while sample := crops.pull(10 * Gst.SECOND):
        frame, caps = sample.get_buffer(), sample.get_caps().get_structure(0)
        size = caps.get_value("width"), caps.get_value("height")
        for box in GstJit.buffer_get_regions(frame):
            picture = Image.frombytes("RGBX", size, frame.extract_dup(0, frame.get_size()))
            picture.crop((box.x, box.y, box.x + box.width, box.y + box.height)).save(
                f"door-{box.id}-{frame.pts // Gst.MSECOND}.jpg")
except KeyboardInterrupt:
    pipeline.send_event(Gst.Event.new_eos())
    while crops.pull(10 * Gst.SECOND):
        pass
end = pipeline.get_bus().timed_pop_filtered(10 * Gst.SECOND,
                                            Gst.MessageType.EOS | Gst.MessageType.ERROR)
pipeline.set_state(Gst.State.NULL)
if end and end.type == Gst.MessageType.ERROR:
    raise SystemExit(end.parse_error().gerror.message)
