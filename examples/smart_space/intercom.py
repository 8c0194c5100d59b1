#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Family Intercom: rooms with different audio formats, which commands connect.

    intercom.py room kitchen audio/x-raw,rate=48000,channels=2
    intercom.py room nursery audio/x-raw,rate=8000,channels=1
    intercom.py control

Each room publishes its microphone, and asks for another's in its own format. No room converts.
"""

import argparse
import json
import shlex

from streams import Notice, Pipeline, listed, read_input, read_notice, run, say, uri

COMMANDS = "commands: rooms | call ROOM ROOM | listen ROOM TO_ROOM | hangup ROOM"


def room(name: str, caps: str, microphone: str, speaker: str) -> None:
    heard: str | None = None
    line: Pipeline | None = None

    def obey(connections: str) -> None:
        nonlocal heard, line
        wanted = json.loads(connections).get(name)
        if wanted == heard:
            return
        if line:
            line.stop()
        heard = wanted
        line = Pipeline(f"brokersrc name=in ! capsfilter name=own ! {speaker}", own_caps=caps,
                        in_uri=uri(f"intercom/room/{heard}")) if heard else None
        say(f"listening to {heard}" if heard else "silent")

    Pipeline(f"{microphone} ! capsfilter name=own ! brokersink name=out", own_caps=caps,
             out_uri=uri(f"intercom/room/{name}"))
    read_notice("intercom/connections", obey)


def control() -> None:
    """Publishes who listens to whom, so a room that starts again finds its call."""
    hears: dict[str, str] = {}
    connections = Notice("intercom/connections", json.dumps(hears))

    def carry_out(words: list[str]) -> None:
        rooms = listed("intercom/room/")
        if unknown := set(words[1:]) - {*rooms, *hears}:
            raise ValueError(f"no such room: {unknown.pop()}")
        match words:
            case ["rooms"]:
                say(f"rooms: {shlex.join(rooms)}")
            case ["call", one, other]:
                hears.update({one: other, other: one})
            case ["listen", one, other]:
                hears[one] = other
            case ["hangup", one]:
                for each in [each for each in hears if one in (each, hears[each])]:
                    del hears[each]
            case _:
                raise ValueError(COMMANDS)
        connections.set(json.dumps(hears))

    def take(command: str) -> None:
        try:
            carry_out(shlex.split(command))
        except ValueError as error:
            say(str(error))

    say(COMMANDS)
    read_input(take)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawTextHelpFormatter)
    roles = parser.add_subparsers(required=True)
    roles.add_parser("control").set_defaults(role=control)
    options = roles.add_parser("room")
    options.set_defaults(role=room)
    options.add_argument("name")
    options.add_argument("caps", help="the format of its microphone and its speaker")
    options.add_argument("--microphone", default="autoaudiosrc", help="a launch description")
    options.add_argument("--speaker", default="autoaudiosink", help="a launch description")
    arguments = vars(parser.parse_args())
    arguments.pop("role")(**arguments)
    run()
