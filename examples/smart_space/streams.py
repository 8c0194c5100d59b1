# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the three applications share: pipelines on a main loop, and streams by name."""

import signal
import sys
import threading
from collections.abc import Callable
from urllib.parse import quote, unquote, urlsplit

import gi

gi.require_version("Gst", "1.0")
from gi.repository import GLib, Gst  # noqa: E402 (the version must be chosen first)

Gst.init(None)
loop = GLib.MainLoop()
directory = Gst.DeviceProviderFactory.get_by_name("jitdeviceprovider")
if not directory:
    sys.exit("GStreamer does not find the jitnet plugin.")


def uri(name: str) -> str:
    return "jit:///" + quote(name, errors="surrogateescape")


class Pipeline:
    """Plays until its stream ends. An error ends the program, unless the pipeline is optional.

    Names and paths go in `properties`, as ELEMENT_PROPERTY=value. In the description, their spaces
    and quotes would be syntax.
    """

    playing: list["Pipeline"] = []
    failed = False

    def __init__(self, description: str, ended: Callable[[], object] = lambda: None,
                 optional: bool = False, **properties: str) -> None:
        try:
            self.bin = Gst.parse_launch_full(description, None, Gst.ParseFlags.FATAL_ERRORS)
        except GLib.Error as error:
            sys.exit(error.message)
        for key, value in properties.items():
            element, name = key.split("_")
            parsed = Gst.Caps.from_string(value) if name == "caps" else value
            if parsed is None:
                sys.exit(f"These are not caps: {value}")
            self.bin.get_by_name(element).set_property(name, parsed)
        self.ended, self.optional = ended, optional
        self.bin.get_bus().add_watch(GLib.PRIORITY_DEFAULT, self.hear)
        self.playing.append(self)
        self.bin.set_state(Gst.State.PLAYING)

    def hear(self, _bus: Gst.Bus, message: Gst.Message) -> bool:
        if message.type == Gst.MessageType.LATENCY:
            self.bin.recalculate_latency()
        elif message.type == Gst.MessageType.WARNING:
            print(message.parse_warning().gerror.message, file=sys.stderr)
        elif message.type == Gst.MessageType.ERROR:
            print(message.parse_error().gerror.message, file=sys.stderr)
            self.stop()
            if not self.optional:
                Pipeline.failed = True
                loop.quit()
        elif message.type == Gst.MessageType.EOS:
            self.stop()
            self.ended()
        return True

    def retune(self, name: str, address: str) -> None:
        """Gives a brokersrc another stream, while the rest plays on."""
        source = self.bin.get_by_name(name)
        source.set_state(Gst.State.NULL)
        source.set_property("uri", address)
        source.sync_state_with_parent()

    def end_stream(self) -> None:
        self.bin.send_event(Gst.Event.new_eos())

    def stop(self) -> None:
        if self in self.playing:
            self.playing.remove(self)
            self.bin.set_state(Gst.State.NULL)
            self.bin.get_bus().remove_watch()


class Notice:
    """A text that is published under a name. It is repeated for those who subscribe later."""

    def __init__(self, name: str, text: str) -> None:
        self.text = text
        self.source = Pipeline(
            "appsrc name=in is-live=true format=time do-timestamp=true caps=text/x-raw,format=utf8"
            " ! brokersink name=out", out_uri=uri(name)).bin.get_by_name("in")
        GLib.timeout_add(250, self.repeat)

    def set(self, text: str) -> None:
        self.text = text
        self.repeat()

    def repeat(self) -> bool:
        line = f"{self.text}\n".encode(errors="replace")
        self.source.emit("push-buffer", Gst.Buffer.new_wrapped(line))
        return True


def read_notice(name: str, changed: Callable[[str], None]) -> Pipeline:
    last = None

    def take(_sink: Gst.Element, buffer: Gst.Buffer, _pad: Gst.Pad) -> None:
        nonlocal last
        text = buffer.extract_dup(0, buffer.get_size()).decode(errors="replace").removesuffix("\n")
        if text != last:
            last = text
            GLib.idle_add(lambda: changed(text) if reader in Pipeline.playing else None)

    reader = Pipeline("brokersrc name=in ! text/x-raw,format=utf8 ! fakesink name=out sync=false "
                      "signal-handoffs=true", optional=True, in_uri=uri(name))
    reader.bin.get_by_name("out").connect("handoff", take)
    return reader


def name_of(device: Gst.Device) -> str:
    return unquote(urlsplit(str(device.get_properties().get_value("jit.uri"))).path[1:])


def listed(prefix: str) -> list[str]:
    """The streams whose names begin so, without that beginning."""
    names = map(name_of, directory.get_devices())
    return sorted(name.removeprefix(prefix) for name in names if name.startswith(prefix))


def follow(prefix: str, came: Callable[[str], object], went: Callable[[str], object]) -> None:
    """Reports such streams as they come and go, beginning with those that there are."""
    def hear(_bus: Gst.Bus, message: Gst.Message) -> None:
        added = message.type == Gst.MessageType.DEVICE_ADDED
        name = name_of(message.parse_device_added() if added else message.parse_device_removed())
        if name.startswith(prefix):
            (came if added else went)(name.removeprefix(prefix))

    bus = directory.get_bus()
    bus.add_signal_watch()
    bus.connect("message::device-added", hear)
    bus.connect("message::device-removed", hear)
    GLib.idle_add(lambda: None if directory.start() else sys.exit("The directory cannot be read."))


def read_input(take: Callable[[str], None]) -> None:
    """Hands each line of the standard input to the main loop."""
    def read() -> None:
        with open(0, "rb", buffering=0, closefd=False) as lines:
            for line in lines:
                GLib.idle_add(take, line.decode(errors="replace").strip())

    threading.Thread(target=read, daemon=True).start()


def say(line: str) -> None:
    print(line, flush=True)


def run(interrupted: Callable[[], None] = loop.quit) -> None:
    """Runs the main loop, and then ends the program. The first Ctrl-C calls `interrupted`."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Or the bindings would raise an exception.
    GLib.unix_signal_add(GLib.PRIORITY_DEFAULT, signal.SIGINT, interrupted)
    loop.run()
    for pipeline in Pipeline.playing[:]:
        pipeline.stop()
    sys.exit(Pipeline.failed)
