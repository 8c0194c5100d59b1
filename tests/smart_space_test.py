# SPDX-License-Identifier: LGPL-2.1-or-later
"""Family Intercom, EventWeb and TV Watcher, with a process for each part."""

import array
import shlex
import sys
import unittest

from support.processes import EXAMPLES, ProcessTest, eventually

# It would break a launch line, a URI, a path or a pattern in which it did not stay text.
ODD = '../a "b" ! c%20?#(é'


class Application(ProcessTest):
    def role(self, *words):
        return self.start(sys.executable, EXAMPLES / "smart_space" / self.program, *words)

    def read(self, name):
        path = self.folder / name
        return path.read_bytes() if path.exists() else b""


def into(name):
    return f"filesink location={name} buffer-mode=unbuffered"


class Intercom(Application):
    program = "intercom.py"

    def room(self, name, hertz, rate, channels, law=False):
        kind = "audio/x-mulaw" if law else "audio/x-raw,format=S16LE"
        room = self.role(
            "room", name, f"{kind},rate={rate},channels={channels}",
            "--microphone", f"audiotestsrc is-live=true freq={hertz}" + " ! mulawenc" * law,
            "--speaker", "mulawdec ! " * law + into(f"speaker{hertz}"))

        def pitch():
            """Of the last half second, if the speaker is given the room's format."""
            sound = self.read(f"speaker{hertz}")
            samples = array.array("h", sound[:len(sound) // 4 * 4])[::channels][-rate // 2:]
            crossings = sum((a < 0) != (b < 0) for a, b in zip(samples, samples[1:]))
            return round(crossings, -2) if len(samples) == rate // 2 else None

        room.pitch = pitch
        return room

    def test_commands_connect_rooms_of_different_formats(self):
        kitchen = self.room("kitchen", 300, 48000, 2)
        control = self.role("control")
        study = self.room(ODD, 700, 16000, 1)
        door = self.room("door", 1100, 8000, 1, law=True)

        def rooms():
            control.say("rooms")
            return shlex.split(control.expect("^rooms: (.*)")[1])
        eventually(rooms, [ODD, "door", "kitchen"])

        control.say(f"call kitchen {shlex.quote(ODD)}")
        eventually(kitchen.pitch, 700)
        eventually(study.pitch, 300)
        self.assertIsNone(door.pitch())

        control.say("call door kitchen")
        eventually(kitchen.pitch, 1100)
        eventually(door.pitch, 300)

        control.say("hangup kitchen")
        for room in (kitchen, study, door):
            room.expect("^silent")
        control.say(f"listen door {shlex.quote(ODD)}")
        eventually(door.pitch, 700)

        for command, answer in (("call door attic", "no such room: attic"), ("dance", "commands:"),
                                ('call "door', "No closing quotation")):
            control.say(command)
            control.expect(answer)
        for each in (kitchen, study, door, control):
            each.interrupt()

    def test_bad_caps_and_a_taken_name_are_errors(self):
        self.assertIn("not caps: audio/x-raw,8000",
                      self.role("room", "hall", "audio/x-raw,8000").finish(1))
        control = self.role("control")
        self.room("hall", 300, 8000, 1)
        eventually(lambda: control.say("rooms") or control.expect("^rooms: (.*)")[1], "hall")
        self.assertIn("intercom/room/hall", self.room("hall", 700, 8000, 1).finish(1))


class Video(Application):
    def screen(self, name, width, height):
        """A sink's description, and a function for the greys of the pictures that it has had."""
        size = width * height
        return (f"capsfilter caps=video/x-raw,format=GRAY8,width={width},height={height} ! "
                + into(name)), lambda: [round(grey / 255) * 255
                                        for grey in self.read(name)[size - 1::size]]

    def camera(self, pattern):
        return (f"videotestsrc is-live=true pattern={pattern} ! "
                "video/x-raw,format=I420,width=640,height=360,framerate=10/1")


class EventWeb(Video):
    program = "eventweb.py"

    def listed(self):
        return self.role("list").finish().splitlines()

    def test_feeds_are_listed_archived_and_replayed(self):
        party = self.role("feed", ODD, "--source", self.camera("white"))
        store = self.role("store", "store")
        night = self.role("feed", "night", "--source", self.camera("black"))
        eventually(self.listed, [f"live/{ODD}", "live/night"])
        eventually(lambda: [each.stat().st_size > 0 for each in self.folder.glob("store/*")],
                   [True, True])

        sink, live = self.screen("live", 64, 36)
        viewer = self.role("watch", f"live/{ODD}", "--sink", sink)
        eventually(lambda: live()[:5], [255] * 5)
        party.interrupt()
        viewer.finish()
        store.expect("^archived ")
        night.kill()
        store.expect("^archived night")
        eventually(lambda: [name.rsplit(" ", 1)[0] for name in self.listed()],
                   [f"archive/{ODD}", "archive/night"])
        archives = self.listed()

        def replay(name):
            sink, pictures = self.screen("replay", 32, 18)
            eventually(lambda: name in self.listed(), True)
            self.role("watch", name, "--sink", sink).finish()
            return pictures()

        first = replay(archives[0])
        self.assertEqual(set(first), {255})
        self.assertGreaterEqual(len(first), len(live()))
        self.assertEqual(set(replay(archives[1])), {0})
        store.interrupt()
        self.role("store", "store")
        self.assertEqual(replay(archives[0]), first)
        self.assertIn("No event is named live/none", self.role("watch", "live/none").finish(1))


class TvWatcher(Video):
    program = "tv_watcher.py"

    def test_each_viewer_follows_its_keywords(self):
        sink, sofa = self.screen("sofa", 640, 360)
        self.role("watch", "sofa", "goal", "c++ (live)", "--sink", sink)
        sport = self.role("grab", "sport", "--source", self.camera("white"))
        correlator = self.role("correlate")
        news = self.role("grab", ODD, "--source", self.camera("black"))

        sport.say("What a GOAL!")
        eventually(lambda: sofa()[-1:], [255])
        sink, desk = self.screen("desk", 640, 360)
        self.role("watch", ODD, "storm", "--sink", sink)
        news.say("A storm has hurt the goalkeeper")
        eventually(lambda: desk()[-3:], [0] * 3)
        self.assertEqual(set(sofa()), {255})

        news.say("Next: C++ (live)")
        eventually(lambda: sofa()[-1:], [0])
        sport.say("Another goal")
        eventually(lambda: sofa()[-1:], [255])
        self.assertEqual(set(desk()), {0})
        self.assertEqual(correlator.interrupt().count("sofa sees"), 3)


if __name__ == "__main__":
    unittest.main()
