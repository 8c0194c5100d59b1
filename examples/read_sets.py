#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Joins two cameras by capture time, and prints what is in each set. The second one ends early."""

import sys

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402 (the version must be chosen first)

PIPELINE = """
    jitfuse name=join align=timestamp ! appsink name=sink sync=false
    videotestsrc is-live=true num-buffers=60 ! video/x-raw,width=320,height=240 ! jitsrc ! join.
    videotestsrc is-live=true num-buffers=30 ! video/x-raw,width=160,height=120 ! jitsrc ! join.
"""


def print_set(sink: Gst.Element) -> Gst.FlowReturn:
    """Runs in the join's stage, so the time that it takes sets the cameras' pace."""
    buffer = sink.emit("pull-sample").get_buffer()
    fields = buffer.get_custom_meta("GstJitSetMeta").get_structure()
    words = [f"skew {fields.get_value('skew') / Gst.MSECOND:.1f} ms"]
    for pad in fields.get_value("inputs"):
        if pad in fields.get_value("missing"):
            words.append(f"{pad} missing")
            continue
        member = fields.get_value(pad)
        caps = member.get_caps()
        width = caps.get_structure(0).get_value("width")
        age = member.get_info().get_value("age") / Gst.MSECOND
        size = member.get_buffer().get_size()
        words.append(f"{pad} {width} wide, {size} bytes, {age:.1f} ms old")
    print("; ".join(words))
    return Gst.FlowReturn.OK


def main() -> None:
    Gst.init(None)
    pipeline = Gst.parse_launch(PIPELINE)
    sink = pipeline.get_by_name("sink")
    sink.set_property("emit-signals", True)
    sink.connect("new-sample", print_set)
    pipeline.set_state(Gst.State.PLAYING)
    ends = Gst.MessageType.EOS | Gst.MessageType.ERROR
    message = pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, ends)
    pipeline.set_state(Gst.State.NULL)
    if message.type == Gst.MessageType.ERROR:
        sys.exit(message.parse_error().gerror.message)


if __name__ == "__main__":
    main()
