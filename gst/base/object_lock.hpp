// SPDX-License-Identifier: LGPL-2.1-or-later
#pragma once

// GStreamer's macros read an object's fields bare, while other threads change them under its lock.

#include <gst/gst.h>

namespace jit {

/// Holds an object's lock. Call nothing under it.
class ObjectLock {
 public:
  explicit ObjectLock(gpointer object) : object_(object) { GST_OBJECT_LOCK(object_); }
  ~ObjectLock() { GST_OBJECT_UNLOCK(object_); }
  ObjectLock(const ObjectLock&) = delete;
  ObjectLock& operator=(const ObjectLock&) = delete;

 private:
  gpointer object_;
};

/// Holds off an element's changes of state. Not for a streaming thread.
class StateLock {
 public:
  explicit StateLock(GstElement* element) : element_(element) { GST_STATE_LOCK(element_); }
  ~StateLock() { GST_STATE_UNLOCK(element_); }
  StateLock(const StateLock&) = delete;
  StateLock& operator=(const StateLock&) = delete;

 private:
  GstElement* element_;
};

/// Holds off a pad's buffers and serialized events, as its streaming thread does.
class StreamLock {
 public:
  explicit StreamLock(GstPad* pad) : pad_(pad) { GST_PAD_STREAM_LOCK(pad_); }
  ~StreamLock() { GST_PAD_STREAM_UNLOCK(pad_); }
  StreamLock(const StreamLock&) = delete;
  StreamLock& operator=(const StreamLock&) = delete;

 private:
  GstPad* pad_;
};

inline bool has_any_flag(gpointer object, guint flags) {
  const ObjectLock lock(object);
  return (GST_OBJECT_FLAGS(object) & flags) != 0;
}

/// Whether it is in PAUSED or PLAYING, or on its way there from READY.
inline bool is_started(GstElement* element) {
  const ObjectLock lock(element);
  return GST_STATE(element) > GST_STATE_READY || GST_STATE_NEXT(element) > GST_STATE_READY;
}

inline guint count_pads(GstElement* element, GstPadDirection direction) {
  const ObjectLock lock(element);
  return direction == GST_PAD_SRC ? element->numsrcpads : element->numsinkpads;
}

}  // namespace jit
