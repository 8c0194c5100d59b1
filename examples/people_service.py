#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Serves OpenCV's people detector to each `jitcall service=jit:///people`. Start any number."""

import cv2
import gi
import numpy as np

gi.require_versions({"Gst": "1.0", "GstJit": "1.0"})
from gi.repository import Gst, GstJit  # noqa: E402 (the versions must be chosen first)

Gst.init(None)
model = cv2.HOGDescriptor()
model.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
service = GstJit.Service.new(Gst.parse_launch("jitserve service=jit:///people"),
                             Gst.Caps.from_string("video/x-raw,format=BGR,width=768"))
while True:
    # This model gains nothing from batches. A time-out lets Python see Ctrl-C.
    for frame in service.pull(1, Gst.SECOND):
        pixels = np.frombuffer(frame.get_pixels(), np.uint8).reshape(frame.get_shape())
        for box, score in zip(*model.detectMultiScale(pixels)):
            frame.add_region(GstJit.Region.new("person", *box, float(score)))
