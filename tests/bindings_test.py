# SPDX-License-Identifier: LGPL-2.1-or-later
"""The public API, from Python."""

import gc
import struct
import unittest
import weakref
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstJit", "1.0")
from gi.repository import GLib, Gst, GstJit  # noqa: E402 (the versions must be chosen first)

Gst.init(None)
PATIENCE = 60 * Gst.SECOND
CELSIUS = "sensor/x-temperature,unit=celsius"
caps = Gst.Caps.from_string


def frames(count, width=16):
    return f"videotestsrc num-buffers={count} ! video/x-raw,format=GRAY8,width={width},height=4"


class Pipelines(unittest.TestCase):
    def launch(self, description):
        self.pipeline = Gst.parse_launch(description)
        self.addCleanup(self.pipeline.set_state, Gst.State.NULL)
        return self.pipeline.get_by_name

    def samples(self):
        self.worker = GstJit.Worker.new(self.pipeline.get_by_name("app"))
        self.pipeline.set_state(Gst.State.PLAYING)
        return iter(lambda: self.worker.pull(PATIENCE), None)

    def test_frame_meta_and_stats(self):
        element = self.launch(frames(5) + " ! jitsrc name=gate ! jitfilter ! appsink name=app")
        buffers = [sample.get_buffer() for sample in self.samples()]
        metas = [GstJit.buffer_get_frame_meta(buffer) for buffer in buffers]
        self.assertEqual([meta.sequence for meta in metas], [1, 2, 3, 4, 5])
        self.assertEqual(len({meta.origin for meta in metas}), 1)
        clock = Gst.SystemClock.obtain()
        for meta in metas:
            before, age, after = clock.get_time(), meta.get_age(), clock.get_time()
            self.assertTrue(meta.update_time <= before <= meta.capture_time + age <= after)
        self.assertIsNone(GstJit.buffer_get_frame_meta(Gst.Buffer.new()))

        gate, own = element("gate").get_property("stats"), self.worker.get_stats()
        self.assertEqual((gate.get_value("admitted"), gate.get_value("skipped")), (5, 0))
        self.assertEqual((own.get_value("processed"), own.get_value("discarded")), (5, 0))
        self.assertGreater(own.get_value("working-time"), 0)
        posted = self.pipeline.get_bus().timed_pop_filtered(PATIENCE, Gst.MessageType.ELEMENT)
        self.assertEqual(posted.get_structure().get_name(), "jit-stats")
        self.assertEqual(posted.get_structure().get_value("processed"), 5)

    def test_sets(self):
        self.launch(f"jitfuse name=join ! appsink name=app  {frames(2, 16)} ! jitsrc ! join. "
                    f"{frames(1, 32)} ! jitsrc ! join.")
        whole, partial = [GstJit.buffer_get_set(each.get_buffer()) for each in self.samples()]
        self.assertTrue(whole.get_value("complete"))
        members = [whole.get_value(pad) for pad in whole.get_value("inputs")]
        self.assertEqual([each.get_buffer().get_size() for each in members], [64, 128])
        self.assertEqual(members[1].get_caps().get_structure(0).get_value("width"), 32)
        self.assertEqual(partial.get_value("missing"), ["sink_1"])
        self.assertIsNone(GstJit.buffer_get_set(Gst.Buffer.new()))

    def test_feeder_and_transform(self):
        seen = []

        def convert(buffer, source, target, offset):
            seen.append([each.get_structure(0).get_value("unit") for each in (source, target)])
            celsius, = struct.unpack("f", buffer.extract_dup(0, 4))
            if celsius < 0:
                return None
            return Gst.Buffer.new_wrapped(struct.pack("f", celsius * 9 / 5 + offset))

        GstJit.register_transform("to-fahrenheit", convert, 32)
        self.addCleanup(GstJit.register_transform, "to-fahrenheit", None)
        element = self.launch(f"appsrc name=source caps={CELSIUS} ! jitsrc ! typebroker ! "
                              "sensor/x-temperature,unit=fahrenheit ! appsink name=app")
        feeder = GstJit.Feeder.new(element("source"))
        self.assertEqual(feeder.get_time_left(), Gst.CLOCK_TIME_NONE)
        samples, results = self.samples(), []
        for celsius in (100, -5, 10):
            self.assertTrue(feeder.wait(PATIENCE))
            reading = Gst.Buffer.new_wrapped(struct.pack("f", celsius))
            self.assertEqual(feeder.push(reading), Gst.FlowReturn.OK)
            if celsius >= 0:
                results += struct.unpack("f", next(samples).get_buffer().extract_dup(0, 4))
                self.worker.finish()
        self.assertEqual(results, [212, 50])
        self.assertEqual(seen, [["celsius", "fahrenheit"]] * 3)

    def test_a_replaced_transform_is_released(self):
        def convert(*_):
            return None

        GstJit.register_transform("own", convert)
        alive = weakref.ref(convert)
        del convert
        self.assertIsNotNone(alive())
        GstJit.register_transform("own", None)
        gc.collect()
        self.assertIsNone(alive())

    def test_unsuitable_elements_raise(self):
        element = self.launch("appsrc name=source ! fakesink name=end")
        with self.assertRaisesRegex(GLib.Error, "end is not an appsink"):
            GstJit.Worker.new(element("end"))
        with self.assertRaisesRegex(GLib.Error, "source must be linked to a jitsrc"):
            GstJit.Feeder.new(element("source"))


class TypeMaps(unittest.TestCase):
    def check(self, found, expected):
        self.assertTrue(found.is_equal(caps(expected)), found.to_string())

    def test_traverse_and_compare(self):
        sensor = GstJit.TypeMap.load("sensor")
        self.check(sensor.get_highest(), CELSIUS)
        self.check(sensor.get_lowest(), "sensor/x-frost-alarm")
        self.check(sensor.get_neighbours(caps(CELSIUS), GstJit.Kinship.SIBLING),
                   "sensor/x-temperature,unit=fahrenheit")
        self.assertEqual(sensor.compare(sensor.get_lowest(), caps(CELSIUS)), GstJit.Order.LOWER)
        path, cost = sensor.find_path(caps(CELSIUS), sensor.get_lowest())
        self.check(path, f"{CELSIUS}; sensor/x-frost-alarm")
        self.assertEqual(cost, 0.5)
        self.assertIsNone(sensor.find_path(sensor.get_lowest(), caps(CELSIUS))[0])

    def test_least_upper_bound(self):
        wishes = caps("audio/x-raw,rate=8000,channels=2; audio/x-raw,rate=48000,channels=1")
        self.check(GstJit.TypeMap.load("audio").find_lub(wishes),
                   "audio/x-raw,rate=48000,channels=2")

    def test_construct_and_serialize(self):
        built = GstJit.TypeMap.new([Gst.Structure.new_from_string(row) for row in (
            'type, name=a, caps="test/x-a"', 'type, name=b, caps="test/x-b"',
            "edge, from=a, to=b, kind=child, function=own")])
        self.check(GstJit.TypeMap.new_from_string(built.to_string()).get_lowest(), "test/x-b")

    def test_a_bad_map_raises_with_its_line(self):
        with self.assertRaisesRegex(GLib.Error, "line 2: .*colour"):
            GstJit.TypeMap.new_from_string("version = 1\ncolour = 3\n")
        with self.assertRaisesRegex(GLib.Error, "no such file"):
            GstJit.TypeMap.load("absent")


class Interface(unittest.TestCase):
    def test_events_and_constants(self):
        event = GstJit.event_new_bottleneck(1, 2, GstJit.MAX_DURATION, 4, "detector")
        self.assertEqual(GstJit.event_parse_bottleneck(event),
                         (True, 1, 2, 3600 * Gst.SECOND, 4, "detector"))
        self.assertFalse(GstJit.event_parse_gate(event)[0])
        gate = GstJit.event_new_gate(GstJit.Policy.REACTIVE, True, 2)
        self.assertEqual(GstJit.event_parse_gate(gate), (True, GstJit.Policy.REACTIVE, True, 2))

    def test_every_function_can_be_called_from_bindings(self):
        typelib = Path(gi.Repository.get_default().get_typelib_path("GstJit"))
        gir = ElementTree.parse(typelib.with_suffix(".gir"))
        self.assertEqual([each.get("name") for each in gir.iterfind(".//*[@introspectable='0']")],
                         [])


if __name__ == "__main__":
    unittest.main()
