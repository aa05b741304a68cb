"""Keeping a camera's frames coming, however often it drops out."""

from __future__ import annotations

import logging
import threading
from contextlib import closing

from hil.cameras.optics import Optics, optics_of
from hil.cameras.sources import pictures_of
from hil.config import CameraConfig
from hil.crew import now_us
from hil.vision import Vision
from veilwing_core.errors import InputError, VeilwingError
from veilwing_core.frames import RawFrame

_RETRY_S = 1.0
_log = logging.getLogger(__name__)


def feed(camera: CameraConfig, vision: Vision, stopping: threading.Event) -> None:
    shape, optics, trouble = None, Optics(), ""
    while not stopping.is_set():
        try:
            with closing(pictures_of(camera)) as pictures:
                for picture in pictures:
                    taken_us = now_us()
                    if stopping.is_set():
                        return
                    if picture.shape != shape:
                        optics, shape = optics_of(camera, picture), picture.shape
                        vision.begin(optics.stereo.size if optics.stereo else (shape[1], shape[0]), optics.stereo)
                    else:
                        vision.offer(RawFrame(taken_us, optics.eyes(picture)), taken_us)
                    if trouble:
                        _log.info("The camera is back.")
                        trouble = ""
        except VeilwingError as error:
            if isinstance(error, InputError) and shape is None:  # later on, it must not end a flight
                raise
            if str(error) != trouble:
                _log.warning("%s Trying again.", trouble := str(error))
        stopping.wait(_RETRY_S)
