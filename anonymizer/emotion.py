"""Emotion features and classes, as Mini-Xception gives them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

import cv2
import numpy as np

from anonymizer.crop import Crop
from anonymizer.runtime import open_network

EMOTIONS = ("angry", "disgusted", "afraid", "happy", "sad", "surprised", "neutral")
SIZE = 64


def emotion_crop(points: np.ndarray, zoom: float = 1) -> Crop:
    """FER-2013's framing, from eyes, nose tip and mouth corners."""
    eyes, mouth = points[:2].mean(axis=0), points[3:].mean(axis=0)
    down = mouth - eyes
    return Crop(eyes + 0.35 * down, 3.1 / zoom * float(np.hypot(*down)), SIZE, np.arctan2(-down[0], down[1]))


def emotion_input(patch: np.ndarray) -> np.ndarray:
    """Grey and standardised, so that dark skin and dim light read like any other."""
    grey = cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY).astype(np.float32)
    middle = grey[SIZE // 4 : -SIZE // 8, SIZE // 4 : -SIZE // 4]
    return (0.1 + 0.3 * (grey - middle.mean()) / (middle.std() + 4)).clip(-1, 1)[None]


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

    def __call__(self, image: np.ndarray, points: np.ndarray, zooms: Sequence[float] = (1,)) -> Emotion:
        return self.of_patches(*(emotion_crop(points, zoom).cut(image) for zoom in zooms))

    def of_patches(self, *patches: np.ndarray) -> Emotion:
        """The mean over views of one face and their mirror images, which is steadier than any of them."""
        views = [emotion_input(patch)[None, ..., ::way] for patch in patches for way in (1, -1)]
        # One at a time, since TensorRT's engines are built for one.
        features, scores = zip(*(self._session.run(None, {"input": view})[:2] for view in views))
        return Emotion(np.mean(features, axis=0)[0], np.mean(scores, axis=0)[0])
