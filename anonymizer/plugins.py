"""The user's own anonymizer, named as `module:object`."""

from __future__ import annotations

import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable, Protocol, Sequence

import numpy as np

from veilwing.anonymizer.body.person import Person
from veilwing.anonymizer.models.runtime import sha256
from veilwing.anonymizer.pipeline import Anonymized, AnonymizerStream
from veilwing.anonymizer.time_budget import TimeBudget
from veilwing.anonymizer.tracking import Face
from veilwing.core.clock import WallClock, Workload
from veilwing.core.frames import AnonymizedFrame, RawFrame
from veilwing.core.plugins import importing


class AnonymizerPlugin(Protocol):
    """What `module:object` names: a class, or a function that returns the callable."""

    def __call__(self, seed: int, /) -> Callable[[RawFrame], Sequence[np.ndarray]]:
        """Starts one stream of frames. The callable returns an image of the same size and type for each eye."""


def images_of(stream: Callable[[RawFrame], Sequence[np.ndarray]], raw: RawFrame) -> tuple[np.ndarray, ...]:
    """Calls a plug-in's stream. Input and output are copied, so it may keep and change either."""
    try:
        given = stream(RawFrame(raw.time_us, tuple(image.copy() for image in raw.images)))
    except SystemExit as error:  # which would end the caller's thread without a word
        raise RuntimeError("it called sys.exit") from error
    images = tuple(np.array(image, order="C") for image in ([] if given is None else given))
    if [(each.shape, each.dtype) for each in images] != [(each.shape, each.dtype) for each in raw.images]:
        raise TypeError("it must return a list with an image for each of frame.images, of that size and type")
    return images


class PluginAnonymizer:
    """Adapts an `AnonymizerPlugin` to the interface of `BuiltinAnonymizer`."""

    detector_name = "the anonymizer's own"
    provider = "the anonymizer's own provider"

    def __init__(self, name: str, folder: Path | None = None) -> None:
        """Imports the plug-in, from Python's path or else from `folder`, which is by default the working folder.

        It is tried on grey frames at once, because in flight an error would only drop the frame.
        """
        with importing("anonymizer", name, folder) as (self._plugin, source):
            for eyes, shape in ((2, (376, 672, 3)), (1, (192, 192, 3))):  # as in flight, and as for the gallery
                self.start(0)(RawFrame(0, tuple(np.full(shape, 128, np.uint8) for _ in range(eyes))))
        self.name = f"{name} (sha256 {sha256(source)[:12]})" if source else name

    def start(self, seed: int | None, baseline_m: float = 0.12, budget: TimeBudget | None = None) -> AnonymizerStream:
        """Starts one stream of frames. A plug-in is not told the baseline, and is not held to the budget."""
        plugin = self._plugin(secrets.randbits(32) if seed is None else seed % 2**32)  # which any generator takes
        clock = budget.clock if budget else WallClock()

        def anonymize(raw: RawFrame) -> Anonymized:
            started = time.perf_counter()
            with clock.running(Workload("plugin", raw.megapixels)):
                images = images_of(plugin, raw)
            seconds = time.perf_counter() - started
            return Anonymized(AnonymizedFrame(raw.time_us, images), [[] for _ in images], 0, seconds)

        return anonymize

    def warm_up(self, size: tuple[int, int]) -> None:
        """Does nothing: the plug-in has already run when it was imported."""

    def conceal_again(
        self, image: np.ndarray, faces: Sequence[Face], seed: int, people: Sequence[Person] = ()
    ) -> np.ndarray | None:
        """Anonymizes a crop of a frame with another seed. None if it leaves the crop unchanged, or fails on it."""
        with suppress(Exception):
            [result] = self.start(seed)(RawFrame(0, (image,))).frame.images
            return None if np.array_equal(result, image) else result
        return None
