#!/bin/sh
# SPDX-License-Identifier: LGPL-2.1-or-later
#
# Shows a camera beside a slow effect on it. Both halves of every picture are from one frame.
#
#   examples/side_by_side.sh
#   SOURCE="v4l2src ! videoconvertscale" examples/side_by_side.sh
#
# SOURCE and SINK are launch descriptions, so they are split into words.
# shellcheck disable=SC2086
exec gst-launch-1.0 \
  jitfuse name=join align=timestamp element='compositor sink_1::xpos=320' \
  ! videoconvert ! ${SINK:-autovideosink} \
  ${SOURCE:-videotestsrc is-live=true pattern=ball} ! video/x-raw,width=320,height=240 \
  ! jitsrc ! tee name=fork \
  fork. ! join.sink_0 \
  fork. ! jitfilter ! videobalance saturation=0 ! identity sleep-time=100000 ! join.sink_1
