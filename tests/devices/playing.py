# SPDX-License-Identifier: LGPL-2.1-or-later
"""A pipeline that plays in real time, while its test waits for events."""

import time

import gi

from support.processes import PATIENCE

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402 (the version comes first)


def bytes_of(buffer):
    return buffer.extract_dup(0, buffer.get_size())


class Playing:
    def __init__(self, test, description):
        Gst.init(None)
        self.pipeline = Gst.parse_launch(description)
        self.warnings = []
        self.messages = []
        self.ended = False
        test.addCleanup(self.stop)

    def __getitem__(self, name):
        return self.pipeline.get_by_name(name)

    def count(self, name, field):
        return self[name].get_property("stats").get_value(field)

    def until(self, happened):
        """Plays, and does an application's duties."""
        self.pipeline.set_state(Gst.State.PLAYING)
        deadline = time.monotonic() + PATIENCE
        while not happened():
            if self.ended or time.monotonic() > deadline:
                raise AssertionError(f"waited in vain, with these warnings: {self.warnings}")
            if message := self.pipeline.get_bus().timed_pop(20 * Gst.MSECOND):
                self.handle(message)

    def notices(self, name):
        """The cause in each message of that name."""
        return [each.get_structure().get_string("cause") for each in self.messages
                if each.has_name(name)]

    def handle(self, message):
        self.messages.append(message)
        if message.type == Gst.MessageType.ERROR:
            raise AssertionError(message.parse_error())
        if message.type == Gst.MessageType.WARNING:
            self.warnings.append(message.parse_warning()[0].message)
        if message.type == Gst.MessageType.LATENCY:
            self.pipeline.recalculate_latency()
        self.ended |= message.type == Gst.MessageType.EOS

    def finish(self):
        self.pipeline.send_event(Gst.Event.new_eos())
        self.until(lambda: self.ended)

    def stop(self):
        self.pipeline.set_state(Gst.State.NULL)
