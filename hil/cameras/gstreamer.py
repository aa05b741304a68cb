"""Asking GStreamer what is wrong with a pipeline. OpenCV runs whatever is left of a mistyped one, and may hang."""

from __future__ import annotations

import ctypes

from veilwing_core.errors import InputError

_FATAL_ERRORS = 1  # GST_PARSE_FLAG_FATAL_ERRORS


class _GError(ctypes.Structure):
    _fields_ = (("domain", ctypes.c_uint32), ("code", ctypes.c_int), ("message", ctypes.c_char_p))


def check_pipeline(pipeline: str) -> None:
    """It is only put together, so no device is opened."""
    try:
        gst = ctypes.CDLL("libgstreamer-1.0.so.0")
    except OSError:  # this OpenCV brings its own
        return
    gst.gst_init(None, None)
    gst.gst_parse_launch_full.restype = ctypes.c_void_p
    error = ctypes.POINTER(_GError)()
    if built := gst.gst_parse_launch_full(pipeline.encode(), None, _FATAL_ERRORS, ctypes.byref(error)):
        gst.gst_object_unref(ctypes.c_void_p(built))
    if error:
        reason = error.contents.message.decode(errors="replace")
        gst.g_error_free(error)
        raise InputError(f"The pipeline in camera.source is wrong: {reason}.")
