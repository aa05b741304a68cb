"""The user's own face detector, named as `module:object`."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from veilwing.anonymizer.detection.boxes import usual_points
from veilwing.anonymizer.models.runtime import sha256
from veilwing.core.plugins import importing


class DetectorPlugin(Protocol):
    """What `module:object` names: a function, or another callable object."""

    def __call__(self, image: np.ndarray, /) -> ArrayLike:
        """Returns a row for each face in a BGR image: x0, y0, x1, y1 in pixels, and a score from 0 to 1."""


def rows_of(plugin: DetectorPlugin, image: np.ndarray) -> np.ndarray:
    """Calls a plug-in on a copy of the image, and returns its (n, 5) rows. Raises ValueError if they are malformed."""
    found = plugin(image.copy())
    if found is None:
        raise ValueError("it returned None, and must return an empty list where it finds no face")
    if not (rows := np.array(found, float)).size:
        return np.zeros((0, 5))
    if rows.shape[1:] != (5,) or not np.isfinite(rows).all():
        raise ValueError("it must return a list with five numbers for each face: x0, y0, x1, y1 and a score")
    if (rows[:, 2:4] <= rows[:, :2]).any():
        raise ValueError("a box is x0, y0, x1, y1, with the second corner below and right of the first")
    if not ((rows[:, 4] >= 0) & (rows[:, 4] <= 1)).all():
        raise ValueError("a score must be from 0 to 1")
    return rows


class PluginNetwork:
    """Adapts a `DetectorPlugin` to a detector's `Network`. It is called from one thread at a time."""

    def __init__(self, name: str, folder: Path | None) -> None:
        """Imports the plug-in, and tries it on a grey image, because in flight an error would only drop the frame."""
        with importing("detector", name, folder) as (self._plugin, source):
            rows_of(self._plugin, np.full((96, 96, 3), 128, np.uint8))
        self.name = f"{name} (sha256 {sha256(source)[:12]})" if source else name
        self._lock = threading.Lock()

    def __call__(self, image: np.ndarray, threshold: float) -> np.ndarray:
        """Returns (n, 15) detector rows. The keypoints are a fixed template inside each box."""
        with self._lock:
            rows = rows_of(self._plugin, image)
        rows = rows[rows[:, 4] >= threshold]
        return np.column_stack([rows[:, 4], rows[:, :4], usual_points(rows[:, :4])])
