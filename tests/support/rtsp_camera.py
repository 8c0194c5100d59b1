# SPDX-License-Identifier: LGPL-2.1-or-later
"""Serves H.264 at /stream on loopback, and prints its address and each path that is asked for.

It plays one clip round and round. A camera's encoder does not wait for viewers, so the first frame
that one gets need not be a keyframe.
"""

import argparse
import itertools
import sys

import gi

gi.require_version("Gst", "1.0")
from gi.repository import GLib, Gst  # noqa: E402 (the version comes first)

RATE = 30
GOP = 15
FRAMES = 4 * GOP
# With one thread, it gives the same bytes each time.
CLIP = (f"videotestsrc num-buffers={FRAMES} pattern=ball ! "
        f"video/x-raw,format=I420,width=320,height=240,framerate={RATE}/1 ! "
        f"x264enc tune=zerolatency speed-preset=ultrafast threads=1 key-int-max={GOP} ! "
        "video/x-h264,stream-format=avc")
AUDIO = "audiotestsrc samplesperbuffer=320 ! audio/x-raw,rate=8000 ! alawenc ! rtppcmapay name=pay1"


def samples_of(description):
    Gst.init(None)
    pipeline = Gst.parse_launch(description + " ! appsink name=end sync=false")
    pipeline.set_state(Gst.State.PLAYING)
    samples = list(iter(lambda: pipeline.get_by_name("end").emit("pull-sample"), None))
    pipeline.set_state(Gst.State.NULL)
    return samples


def feed(source, clip, options, freeze):
    numbers = itertools.count()

    def push(*_):
        number = next(numbers)
        if number == options.frames:
            source.emit("end-of-stream")
            return
        if number == freeze:
            return
        frame = clip[(options.first + number) % FRAMES].get_buffer().copy()
        frame.pts = frame.dts = number * Gst.SECOND // RATE
        source.emit("push-buffer", frame)

    source.set_property("caps", clip[0].get_caps())
    if options.recording:
        source.set_property("duration", options.frames * Gst.SECOND // RATE)
    source.connect("need-data", push)


def demand_login(server, factory, login):
    from gi.repository import GstRtspServer

    token = GstRtspServer.RTSPToken()
    token.set_string("media.factory.role", "viewer")
    auth = GstRtspServer.RTSPAuth()
    auth.add_basic(auth.make_basic(*login.split(":", 1)), token)
    server.set_auth(auth)
    factory.add_role_from_structure(Gst.Structure.new_from_string(
        "viewer, media.factory.access=true, media.factory.construct=true"))


def serve(options):
    # Only here, so that a test can read the clip where there is no server.
    gi.require_version("GstRtsp", "1.0")
    gi.require_version("GstRtspServer", "1.0")
    from gi.repository import GstRtsp, GstRtspServer

    clip = samples_of(CLIP)
    factory = GstRtspServer.RTSPMediaFactory()
    factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)
    factory.set_launch("appsrc name=clip format=time ! rtph264pay name=pay0 config-interval=-1 "
                       + AUDIO * options.audio)
    freezes = iter([options.freeze])
    factory.connect("media-configure", lambda _, media: feed(
        media.get_element().get_by_name("clip"), clip, options, next(freezes, None)))
    server = GstRtspServer.RTSPServer(address="127.0.0.1", service=str(options.port))
    if options.login:
        demand_login(server, factory, options.login)
    server.get_mount_points().add_factory("/stream", factory)
    server.connect("client-connected", lambda _, client: client.connect(
        "options-request", lambda _, request: print("asked for", request.uri.abspath, flush=True)))
    if not server.attach(None):
        sys.exit(f"rtsp_camera: cannot listen on port {options.port}")
    print(f"127.0.0.1:{server.get_bound_port()}", flush=True)
    GLib.MainLoop().run()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="by default, a free one")
    parser.add_argument("--first", type=int, default=0, help="the frame that a viewer gets first")
    parser.add_argument("--frames", type=int, help="say goodbye after this many")
    parser.add_argument("--recording", action="store_true", help="announce their duration")
    parser.add_argument("--freeze", type=int, help="stop the first viewer's video after this many")
    parser.add_argument("--audio", action="store_true", help="add A-law audio")
    parser.add_argument("--login", help="demand this USER:PASSWORD")
    serve(parser.parse_args())
