"""Ways to conceal the faces that have been found, by name. All but `semantic` are baselines."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Protocol, Sequence

import cv2
import numpy as np

from anonymizer.cover import box_region, window
from anonymizer.raster import polygon_mask
from anonymizer.runtime import SHIPPED_WEIGHTS
from anonymizer.semantic import Semantic
from anonymizer.tracking import Face
from veilwing_core.errors import unknown_name


class Method(Protocol):
    name: str

    def conceal(self, image: np.ndarray, faces: Sequence[Face], deadline: float = np.inf) -> np.ndarray:
        """A new image. Past `deadline`, on time.perf_counter's clock, it only does what is quick."""


@dataclass
class Baseline:
    name: str
    effect: Callable[[np.ndarray], np.ndarray]

    def conceal(self, image: np.ndarray, faces: Sequence[Face], deadline: float = np.inf) -> np.ndarray:
        result = image.copy()
        for face in faces:
            region = box_region(face.box)
            area, corner = window(region, image.shape, 0)
            patch = result[area]
            if patch.size:
                inside = polygon_mask(region - corner, patch.shape) > 0
                patch[inside] = self.effect(patch)[inside]
        return result


def _blur(patch: np.ndarray) -> np.ndarray:
    return cv2.blur(patch, (1 + max(patch.shape[:2]) // 3,) * 2)


def _pixelate(patch: np.ndarray) -> np.ndarray:
    blocks = cv2.resize(patch, (7, 9), interpolation=cv2.INTER_AREA)
    return cv2.resize(blocks, patch.shape[1::-1], interpolation=cv2.INTER_NEAREST)


_BASELINES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "blur": _blur,
    "pixelate": _pixelate,
    "solid": np.zeros_like,
    "none": np.copy,
}


def method_named(name: str, weights: Path | None = None) -> Method:
    if name == "semantic":
        return Semantic(Path(weights or SHIPPED_WEIGHTS))
    if name not in _BASELINES:
        raise unknown_name("method", name, ["semantic", *_BASELINES])
    return Baseline(name, _BASELINES[name])
