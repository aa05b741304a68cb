"""Checks that a plug-in keeps to its protocol, for the user's own tests. Each raises AssertionError with the cause."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from veilwing.anonymizer.detection.boxes import overlaps
from veilwing.anonymizer.detection.detector import CONFIRMED_SCORE
from veilwing.anonymizer.detection.plugin import DetectorPlugin, rows_of
from veilwing.anonymizer.plugins import AnonymizerPlugin, images_of
from veilwing.anonymizer.privacy.exposure.raw_detail import is_exposed
from veilwing.core.frames import RawFrame
from veilwing.sim.people.body import Body
from veilwing.sim.people.figure import Figure
from veilwing.sim.people.portrait import load_portraits
from veilwing.sim.sensors.studio import studio_pictures

_SHAPES = ((32, 32, 3), (97, 61, 3), (376, 672, 3))
_LEAST_IOU = 0.4


def check_detector(plugin: DetectorPlugin) -> None:
    """Checks the form of a detector's rows at several image sizes, and that it finds a plain face where that is."""
    image, box = _portrait()
    try:
        for shape in _SHAPES:
            rows_of(plugin, np.zeros(shape, np.uint8))
        rows = rows_of(plugin, image)
    except ValueError as error:
        raise AssertionError(f"The detector breaks its protocol: {error}.") from error
    if not (overlaps(box, rows[rows[:, 4] >= CONFIRMED_SCORE, :4]) > _LEAST_IOU).any():
        raise AssertionError(
            f"The detector must give a score of {CONFIRMED_SCORE} or more to a clear face at about "
            f"{box.round().tolist()}, or no face will be painted. It gave {rows.round(2).tolist()}."
        )


def check_anonymizer(plugin: AnonymizerPlugin) -> None:
    """Checks an anonymizer on one and two images of several sizes, and on a plain face.

    That face must be hidden in both eyes, and streams with one seed must agree, also when they run on several threads.
    """
    image, box = _portrait()

    def on_portrait(seed: int) -> tuple[np.ndarray, ...]:
        return images_of(plugin(seed), RawFrame(0, (image, image)))

    try:
        for shape, eyes in zip(_SHAPES, (1, 1, 2)):
            stream = plugin(0)
            for time_us in (0, 100_000):
                images_of(stream, RawFrame(time_us, (np.zeros(shape, np.uint8),) * eyes))
        first = on_portrait(1)
    except TypeError as error:
        raise AssertionError(f"The anonymizer breaks its protocol: {error}.") from error
    x0, y0, x1, y1 = box.round().astype(int)
    for eye, output in zip(("left", "right"), first):
        if is_exposed(image[y0:y1, x0:x1], output[y0:y1, x0:x1], np.ones((y1 - y0, x1 - x0), bool)):
            raise AssertionError(f"The anonymizer leaves a clear face exposed in the {eye} eye.")
    with ThreadPoolExecutor(2) as threads:
        if not all(np.array_equal(first, again) for again in threads.map(on_portrait, [1] * 4)):
            raise AssertionError("The anonymizer gives other images for the same seed, so a run cannot be repeated.")


def _portrait() -> tuple[np.ndarray, np.ndarray]:
    """A studio picture of one of the cast, and the box of the face from brows to chin."""
    [(image, points)] = studio_pictures([Figure(Body.load(), load_portraits()[0])])
    reach = np.ptp(points, axis=0).max() * np.array([0.85, 0.95])
    return image, np.concatenate([points.mean(axis=0) - reach, points.mean(axis=0) + reach])
