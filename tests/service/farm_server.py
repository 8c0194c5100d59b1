# SPDX-License-Identifier: LGPL-2.1-or-later
"""farm_server.py NAME JITSERVE: a detector that finds its own name, at a frame's last byte.

After a line on stdin that names a caller, it says "holding" at that caller's next frame, and waits
for another line.
"""

import queue
import sys
import threading
import time

import gi

gi.require_versions({"Gst": "1.0", "GstJit": "1.0"})
from gi.repository import Gst, GstJit  # noqa: E402 (the versions must be chosen first)

Gst.init(None)
name, description = sys.argv[1:]
service = GstJit.Service.new(Gst.parse_launch(description),
                             Gst.Caps.from_string("video/x-raw,format=GRAY8,width=320,height=180"))
lines = queue.Queue()
threading.Thread(target=lambda: [lines.put(line.strip()) for line in sys.stdin],
                 daemon=True).start()
print("serving", flush=True)
held = None
while batch := service.pull(1, Gst.CLOCK_TIME_NONE):
    if not lines.empty():
        held = lines.get()
    if held and held in batch[0].get_caller():
        print("holding", batch[0].get_sample().get_buffer().pts, flush=True)
        held = lines.get()
    time.sleep(0.02)
    batch[0].add_region(GstJit.Region.new(name, batch[0].get_pixels()[-1], 10, 20, 30, 0.5))
