/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <gst/jit/gstjitevent.h>
#include <gst/jit/gstjitfeeder.h>
#include <gst/jit/gstjitmeta.h>
#include <gst/jit/gstjitregion.h>
#include <gst/jit/gstjitservice.h>
#include <gst/jit/gstjittransform.h>
#include <gst/jit/gstjittypemap.h>
#include <gst/jit/gstjitworker.h>
