#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""EventWeb: live feeds are listed by name, archived, and replayed.

    eventweb.py store FOLDER
    eventweb.py feed "the party"
    eventweb.py list
    eventweb.py watch "live/the party"

The store records every feed that appears. When one ends, its recording is listed under archive/.
"""

import argparse
import sys
from datetime import datetime
from pathlib import Path
from urllib.parse import quote, unquote

from streams import Pipeline, follow, listed, loop, run, say, uri


def feed(name: str, source: str) -> None:
    pipeline = Pipeline(f"{source} ! brokersink name=out", loop.quit,
                        out_uri=uri(f"events/live/{name}"))
    run(pipeline.end_stream)


def store(folder: Path) -> None:
    recorders: dict[str, Pipeline] = {}

    def offer(file: Path) -> None:
        """A file waits for its first viewer. After its end it is offered anew."""
        Pipeline("filesrc name=in ! matroskademux ! brokersink name=out", lambda: offer(file),
                 optional=True, in_location=str(file),
                 out_uri=uri(f"events/archive/{unquote(file.stem)}"))

    def record(name: str) -> None:
        # Quoted, a name has no slash that could lead out of the folder.
        file = folder / f"{quote(name, safe=' ')} {datetime.now().isoformat('_')}.mkv"

        def complete() -> None:
            say(f"archived {name}")
            offer(file)

        recorders[name] = Pipeline(
            "brokersrc name=in skip=never ! image/jpeg ! matroskamux offset-to-zero=true"
            " ! filesink name=out", complete, optional=True,
            in_uri=uri(f"events/live/{name}"), out_location=str(file))
        say(f"recording {name}")

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(str(error))
    for file in folder.glob("*.mkv"):
        offer(file)
    # A feed that has crashed sends no end of its own.
    follow("events/live/", record, lambda name: recorders.pop(name).end_stream())
    run()


def show_list() -> None:
    for name in listed("events/"):
        say(name)


def watch(name: str, sink: str) -> None:
    if name not in listed("events/"):
        sys.exit(f"No event is named {name}.")
    Pipeline(f"brokersrc name=in ! video/x-raw ! {sink}", loop.quit, in_uri=uri(f"events/{name}"))
    run()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    roles = parser.add_subparsers(required=True)
    roles.add_parser("list").set_defaults(role=show_list)
    options = roles.add_parser("store")
    options.set_defaults(role=store)
    options.add_argument("folder", type=Path)
    options = roles.add_parser("feed")
    options.set_defaults(role=feed)
    options.add_argument("name")
    options.add_argument("--source", default="v4l2src", help="a launch description")
    options = roles.add_parser("watch")
    options.set_defaults(role=watch)
    options.add_argument("name", help="as it is listed")
    options.add_argument("--sink", default="autovideosink", help="a launch description")
    arguments = vars(parser.parse_args())
    arguments.pop("role")(**arguments)
