"""Anonymizing the served cameras' pictures."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from veilwing.anonymizer.factory import LoadedAnonymizer
from veilwing.core.frames import RawFrame
from veilwing.hil.perception.drivers import SynchronousPipeline

_STEREO_PAIR = ("front_left", "front_right")


class AnonymizedCameras:
    """A stream for each camera. The stereo pair shares one, so that a person gets the same new face in both eyes."""

    def __init__(self, anonymizer: LoadedAnonymizer, seed: int, baseline_m: float) -> None:
        self._anonymizer, self._seed, self._baseline_m = anonymizer, seed, baseline_m
        self._streams: dict[tuple[str, ...], SynchronousPipeline] = {}

    def pictures(self, camera: str, time_us: int, render: Callable[[str], np.ndarray]) -> dict[str, np.ndarray]:
        """Returns the anonymized picture of a camera, and of its partner if it has one, by their names."""
        names = _STEREO_PAIR if camera in _STEREO_PAIR else (camera,)
        if names not in self._streams:
            self._streams[names] = SynchronousPipeline(self._anonymizer, self._seed, self._baseline_m)
        return dict(zip(names, self._streams[names](RawFrame(time_us, tuple(map(render, names)))).frame.images))
