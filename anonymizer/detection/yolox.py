"""Megvii's YOLOX as a person detector. It labels training pictures, and judges redrawn people."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.models.runtime import open_network

_STRIDES = (8, 16, 32)
_PADDING, _SAME_PERSON_IOU = 114, 0.55


class Yolox:
    """An ONNX export of YOLOX whose output is not decoded, trained on COCO."""

    def __init__(self, path: Path) -> None:
        self._session = open_network(path)
        self._input = self._session.get_inputs()[0]
        self._side = self._input.shape[-1]
        self._cells = np.array(
            [(x, y, step) for step in _STRIDES for y in range(self._side // step) for x in range(self._side // step)]
        )

    def __call__(self, image: np.ndarray, threshold: float) -> np.ndarray:
        """Returns a row of score, x0, y0, x1, y1 for each person in a BGR image, by falling score."""
        zoom = self._side / max(image.shape[:2])
        resized = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        padded = np.full((self._side, self._side, 3), _PADDING, np.float32)
        padded[: resized.shape[0], : resized.shape[1]] = resized
        output = self._session.run(None, {self._input.name: padded.transpose(2, 0, 1)[None]})[0][0]
        scores = output[:, 4] * output[:, 5]
        output, cells, scores = (each[scores >= threshold] for each in (output, self._cells, scores))
        sizes = np.exp(output[:, 2:4]) * cells[:, 2:] / zoom
        corners = (output[:, :2] + cells[:, :2]) * cells[:, 2:] / zoom - sizes / 2
        kept = cv2.dnn.NMSBoxes(np.hstack([corners, sizes]).tolist(), scores.tolist(), 0, _SAME_PERSON_IOU)
        boxes = np.hstack([corners, corners + sizes]).clip(0, np.tile(image.shape[1::-1], 2))
        return np.column_stack([scores, boxes])[np.ravel(kept).astype(int)]
