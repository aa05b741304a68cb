"""Reads frames from a V4L2 device, a GStreamer pipeline, a network stream or a video file."""

from __future__ import annotations

import re
import time
from pathlib import Path
from typing import Generator

import av
import cv2
import numpy as np

from veilwing.anonymizer.footage.video.reader import VideoReader, open_container
from veilwing.core.errors import InputError, RigError
from veilwing.hil.cameras.gstreamer import gstreamer_frames
from veilwing.hil.config import CameraConfig

_TIMEOUT_S = 5.0
Pictures = Generator[np.ndarray, None, None]


def camera_frames(camera: CameraConfig) -> Pictures:
    """Yields BGR frames from the configured source.

    Raises RigError when the source cannot be opened or ends, and InputError when retrying would not help.
    """
    source = camera.source
    if source.startswith("/dev/"):
        yield from _captured(camera)
    elif source.startswith("gst:"):
        yield from gstreamer_frames(source[4:])
    elif "://" in source:
        yield from _streamed(source)
    else:
        yield from _played(Path(source))


def _captured(camera: CameraConfig) -> Pictures:
    name, capture = f"The camera {camera.source}", cv2.VideoCapture(camera.source, cv2.CAP_V4L2)
    try:
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, camera.size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, camera.size[1])
        capture.set(cv2.CAP_PROP_FPS, camera.rate_hz)
        actual_size = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        if capture.isOpened() and actual_size != camera.size:
            raise InputError(f"{name} has no size {list(camera.size)}. The nearest is {list(actual_size)}.")
        while (read := capture.read())[0]:
            yield read[1]
    finally:
        capture.release()
    raise RigError(f"{name} gives no picture. Check its cable, and the group video.")


def _streamed(url: str) -> Pictures:
    # Over UDP a lost packet can smear a face so that the detector misses it but a person still recognises it.
    options = {"rtsp_transport": "tcp", "flags": "low_delay", "analyzeduration": "500000"}
    try:
        with open_container(url, options=options, timeout=_TIMEOUT_S) as stream:
            for frame in stream.decode(video=0) if stream.streams.video else ():
                if not frame.is_corrupt:
                    yield frame.to_ndarray(format="bgr24")
        reason = "it has ended"
    except av.FFmpegError as error:
        reason = str(error.strerror)
    raise RigError(f"The stream {re.sub('//.*@', '//', url)} gives no picture: {reason}.")  # without its password


def _played(path: Path) -> Pictures:
    """Plays a video file in a loop, in real time."""
    while True:
        started = None
        for frame in VideoReader(path):
            started = started or time.monotonic() - frame.time_us / 1e6
            time.sleep(max(started + frame.time_us / 1e6 - time.monotonic(), 0))
            yield frame.images[0]
