#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""TV Watcher: a viewer names keywords, and sees whichever channel has last mentioned one.

    tv_watcher.py grab news --source "videotestsrc is-live=true"     # Type its captions.
    tv_watcher.py correlate
    tv_watcher.py watch sofa goal "red card"

The correlator runs beside the grabbers. It reads all captions, but takes only the video that a
viewer sees, in the viewer's format and at the viewer's pace.
"""

import argparse
import re

from streams import Notice, Pipeline, follow, read_input, read_notice, run, say, uri


def grab(channel: str, source: str) -> None:
    Pipeline(f"{source} ! brokersink name=out", out_uri=uri(f"tv/video/{channel}"))
    read_input(Notice(f"tv/captions/{channel}", "").set)


class Viewer:
    """The correlator's side of one viewer: a stream that stays while its channel changes."""

    def __init__(self, name: str, captions: dict[str, str]) -> None:
        self.name, self.captions = name, captions
        self.keywords: list[str] = []
        self.channel: str | None = None
        self.relay: Pipeline | None = None
        self.reader = read_notice(f"tv/keywords/{name}", self.set_keywords)

    def set_keywords(self, lines: str) -> None:
        self.keywords = [line for line in lines.splitlines() if line]
        for channel in self.captions:
            self.consider(channel)

    def consider(self, channel: str) -> None:
        if channel == self.channel or not any(
                re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self.captions[channel], re.I)
                for word in self.keywords):
            return
        self.channel, video = channel, uri(f"tv/video/{channel}")
        if self.relay in Pipeline.playing:
            self.relay.retune("in", video)
        else:
            self.relay = Pipeline("brokersrc name=in ! brokersink name=out", optional=True,
                                  in_uri=video, out_uri=uri(f"tv/for/{self.name}"))
        say(f"{self.name} sees {channel}")

    def leave(self) -> None:
        self.reader.stop()
        if self.relay:
            self.relay.stop()


def correlate() -> None:
    captions: dict[str, str] = {}
    readers: dict[str, Pipeline] = {}
    viewers: dict[str, Viewer] = {}

    def add_channel(channel: str) -> None:
        def take(caption: str) -> None:
            captions.pop(channel, None)  # So that the newest is last.
            captions[channel] = caption
            for viewer in viewers.values():
                viewer.consider(channel)

        readers[channel] = read_notice(f"tv/captions/{channel}", take)

    def remove_channel(channel: str) -> None:
        readers.pop(channel).stop()
        captions.pop(channel, None)

    follow("tv/captions/", add_channel, remove_channel)
    follow("tv/keywords/", lambda name: viewers.update({name: Viewer(name, captions)}),
           lambda name: viewers.pop(name).leave())


def watch(viewer: str, keywords: list[str], sink: str) -> None:
    Notice(f"tv/keywords/{viewer}", "\n".join(keywords))
    Pipeline(f"brokersrc name=in ! video/x-raw,width=640,height=360 ! {sink}",
             in_uri=uri(f"tv/for/{viewer}"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    roles = parser.add_subparsers(required=True)
    roles.add_parser("correlate").set_defaults(role=correlate)
    options = roles.add_parser("grab", help="captions are the lines of the standard input")
    options.set_defaults(role=grab)
    options.add_argument("channel")
    options.add_argument("--source", default="v4l2src", help="a launch description")
    options = roles.add_parser("watch")
    options.set_defaults(role=watch)
    options.add_argument("viewer")
    options.add_argument("keywords", nargs="+")
    options.add_argument("--sink", default="autovideosink sync=false", help="a launch description")
    arguments = vars(parser.parse_args())
    arguments.pop("role")(**arguments)
    run()
