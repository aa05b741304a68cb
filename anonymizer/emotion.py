"""Emotion features and classes, as Mini-Xception gives them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence, Tuple

import cv2
import numpy as np

from anonymizer.crop import Crop
from anonymizer.runtime import open_network

EMOTIONS = ("angry", "disgusted", "afraid", "happy", "sad", "surprised", "neutral")
SIZE = 64
Views = Sequence[Tuple[float, int]]  # each a zoom, and -1 for a mirror image


def emotion_crop(points: np.ndarray, zoom: float = 1) -> Crop:
    """FER-2013's framing, from eyes, nose tip and mouth corners."""
    eyes, mouth = points[:2].mean(axis=0), points[3:].mean(axis=0)
    down = mouth - eyes
    return Crop(eyes + 0.35 * down, 3.1 / zoom * float(np.hypot(*down)), SIZE, np.arctan2(-down[0], down[1]))


def emotion_input(patch: np.ndarray) -> np.ndarray:
    """Grey and standardised, so that dark skin and dim light read like any other."""
    grey = cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY)
    mean, spread = (each.item() for each in cv2.meanStdDev(grey[SIZE // 4 : -SIZE // 8, SIZE // 4 : -SIZE // 4]))
    return ((grey.astype(np.float32) - mean) * (0.3 / (spread + 4)) + 0.1).clip(-1, 1)[None]


@dataclass(frozen=True, eq=False)
class Emotion:
    features: np.ndarray  # 128 numbers
    scores: np.ndarray  # logits of EMOTIONS

    @property
    def smiling(self) -> bool:
        return EMOTIONS[self.scores.argmax()] == "happy"


class EmotionNet:
    def __init__(self, path: Path) -> None:
        self._session = open_network(path)

    def __call__(self, image: np.ndarray, points: np.ndarray, views: Views = ((1, 1), (1, -1))) -> Emotion:
        """The mean over the views, which is steadier than any of them."""
        inputs = {zoom: emotion_input(emotion_crop(points, zoom).cut(image))[None] for zoom in dict(views)}
        # One at a time, since TensorRT's engines are built for one.
        outputs = [self._session.run(None, {"input": inputs[zoom][..., ::way]})[:2] for zoom, way in views]
        return Emotion(*(np.vstack(each).sum(axis=0) / len(views) for each in zip(*outputs)))
