/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/**
 * SECTION:gstjitevent
 * @short_description: The control messages that stages exchange
 *
 * Each parser returns %FALSE, and leaves its outputs alone, for any event that is not of its kind,
 * is malformed, or has a version that it does not know. Every output may be %NULL.
 */

/**
 * GST_JIT_MAX_DURATION: (value 3600000000000)
 *
 * No duration in an event may be longer.
 */
#define GST_JIT_MAX_DURATION ((GstClockTimeDiff)(3600 * GST_SECOND))

/**
 * GST_JIT_MAX_NAME_LENGTH:
 *
 * No stage's name may have more bytes.
 */
#define GST_JIT_MAX_NAME_LENGTH 1024

/**
 * GstJitPolicy:
 * @GST_JIT_POLICY_PREDICTIVE: admit a frame when it would not have to wait
 * @GST_JIT_POLICY_REACTIVE: admit at the bottleneck's rate, and pause on congestion
 * @GST_JIT_POLICY_OFF: admit everything, and block
 */
typedef enum {
  GST_JIT_POLICY_PREDICTIVE,
  GST_JIT_POLICY_REACTIVE,
  GST_JIT_POLICY_OFF,
} GstJitPolicy;

/**
 * gst_jit_event_new_gate:
 * @policy: the gate's policy
 * @skips: whether the gate sheds load by skipping frames
 * @weight: the stream's weight in any pool, from 0.001 to 1000
 *
 * Returns: (transfer full): a sticky downstream event that tells stages that they are paced
 */
GstEvent* gst_jit_event_new_gate(GstJitPolicy policy, gboolean skips, gdouble weight);

/**
 * gst_jit_event_parse_gate:
 * @event: any event
 * @policy: (out) (optional):
 * @skips: (out) (optional):
 * @weight: (out) (optional):
 *
 * Returns: whether @event is a gate event
 */
gboolean gst_jit_event_parse_gate(GstEvent* event, GstJitPolicy* policy, gboolean* skips,
                                  gdouble* weight);

/**
 * gst_jit_event_new_bottleneck:
 * @owner: a random number that stands for the stage
 * @sequence: grows with each claim of that owner
 * @time: the stage's work per admitted frame
 * @lifetime: how long the claim holds unless it is renewed
 * @name: the stage's name for people, in UTF-8
 *
 * Returns: (transfer full): a claim to be the slowest stage, which can be sent either way
 */
GstEvent* gst_jit_event_new_bottleneck(guint64 owner, guint64 sequence, GstClockTime time,
                                       GstClockTime lifetime, const gchar* name);

/**
 * gst_jit_event_parse_bottleneck:
 * @event: any event
 * @owner: (out) (optional):
 * @sequence: (out) (optional):
 * @time: (out) (optional):
 * @lifetime: (out) (optional):
 * @name: (out) (optional) (transfer none):
 *
 * Returns: whether @event is a bottleneck event
 */
gboolean gst_jit_event_parse_bottleneck(GstEvent* event, guint64* owner, guint64* sequence,
                                        GstClockTime* time, GstClockTime* lifetime,
                                        const gchar** name);

/**
 * gst_jit_event_new_sync:
 * @origin: a random number that stands for the stage
 * @sequence: grows with each sync event of that origin
 * @bottleneck_time: the longest work per item that the stage knows of
 * @delay: the summed work of the stages that the event covers
 * @frames: the frames in those stages
 *
 * As it is, the event reports a congestion. gst_jit_event_set_sync_forecast() makes it a forecast.
 *
 * Returns: (transfer full): an upstream event
 */
GstEvent* gst_jit_event_new_sync(guint64 origin, guint64 sequence, GstClockTime bottleneck_time,
                                 GstClockTime delay, guint frames);

/**
 * gst_jit_event_parse_sync:
 * @event: any event
 * @origin: (out) (optional):
 * @sequence: (out) (optional):
 * @bottleneck_time: (out) (optional):
 * @delay: (out) (optional):
 * @frames: (out) (optional):
 *
 * Returns: whether @event is a sync event, with or without a forecast
 */
gboolean gst_jit_event_parse_sync(GstEvent* event, guint64* origin, guint64* sequence,
                                  GstClockTime* bottleneck_time, GstClockTime* delay,
                                  guint* frames);

/**
 * gst_jit_event_set_sync_forecast:
 * @event: a writable sync event
 * @wanted_in: how soon an item can arrive and wait nowhere; negative if that was some time ago
 * @received: how many items have reached the stage so far
 * @aligned: whether a join behind the stage needs its gates to admit the same instants
 */
void gst_jit_event_set_sync_forecast(GstEvent* event, GstClockTimeDiff wanted_in, guint64 received,
                                     gboolean aligned);

/**
 * gst_jit_event_parse_sync_forecast:
 * @event: any event
 * @wanted_in: (out) (optional):
 * @received: (out) (optional):
 * @aligned: (out) (optional):
 *
 * Returns: whether @event is a sync event with a forecast
 */
gboolean gst_jit_event_parse_sync_forecast(GstEvent* event, GstClockTimeDiff* wanted_in,
                                           guint64* received, gboolean* aligned);

/**
 * gst_jit_event_new_instant:
 * @origin: a random number that stands for the gate
 * @sequence: grows with each instant of that origin
 * @age: how long ago the frame that the gate has admitted was captured
 *
 * Returns: (transfer full): a request to aligned gates to admit their frames of the same instant,
 *   which can be sent either way
 */
GstEvent* gst_jit_event_new_instant(guint64 origin, guint64 sequence, GstClockTime age);

/**
 * gst_jit_event_parse_instant:
 * @event: any event
 * @origin: (out) (optional):
 * @sequence: (out) (optional):
 * @age: (out) (optional):
 *
 * Returns: whether @event is an instant event
 */
gboolean gst_jit_event_parse_instant(GstEvent* event, guint64* origin, guint64* sequence,
                                     GstClockTime* age);

G_END_DECLS
