# SPDX-License-Identifier: LGPL-2.1-or-later
"""Serves H.264 at /stream on a free port of loopback, and prints the address."""

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtsp", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402 (versions come first)

Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)
factory.set_launch("videotestsrc is-live=true pattern=ball ! video/x-raw,format=I420 ! "
                   "x264enc tune=zerolatency speed-preset=ultrafast key-int-max=15 ! "
                   "rtph264pay name=pay0 config-interval=-1")
server = GstRtspServer.RTSPServer(address="127.0.0.1", service="0")
server.get_mount_points().add_factory("/stream", factory)
server.attach(None)
print(f"127.0.0.1:{server.get_bound_port()}", flush=True)
GLib.MainLoop().run()
