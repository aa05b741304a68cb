"""FaceBoxes (Zhang et al., 2017), the detector of Lee et al., read from its authors' weights."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from veilwing.anonymizer.detection.boxes import usual_points
from veilwing.anonymizer.models.onnx_graph import Graph, cached_model
from veilwing.anonymizer.models.providers import DETECTOR_PROFILE
from veilwing.anonymizer.models.runtime import open_network, sha256
from veilwing.core.errors import InputError, RigError

FILE_NAME = "FaceBoxesProd.pth"
_MEAN_BGR = np.array([104, 117, 123], np.float32)
# For each stride, a cell's anchors as x, y and size. Small anchors are tiled densely.
_ANCHORS = {
    32: [
        (x, y, size)
        for size, places in ((32, (0, 8, 16, 24)), (64, (0, 16)), (128, (16,)))
        for y in places
        for x in places
    ],
    64: [(32, 32, 256)],
    128: [(64, 64, 512)],
}


class FaceBoxes:
    """The FaceBoxes network, converted once from its PyTorch weights to a cached ONNX model."""

    def __init__(self, models: Path | None) -> None:
        if models is None or not (models / FILE_NAME).is_file():
            raise InputError(f"FaceBoxes needs its authors' {FILE_NAME}, from 3DDFA_V2, in the --models folder.")
        digest = sha256(models / FILE_NAME)[:12]
        self.name = f"FaceBoxes from {FILE_NAME} (sha256 {digest})"
        converted = cached_model(f"faceboxes-{digest}", lambda: _Builder(_weights(models / FILE_NAME)).network())
        self._session = open_network(converted, DETECTOR_PROFILE)

    def __call__(self, image: np.ndarray, threshold: float) -> np.ndarray:
        """Returns (n, 15) detector rows for a BGR image. The keypoints are a fixed template inside each box."""
        outputs = self._session.run(None, {"input": (image - _MEAN_BGR).transpose(2, 0, 1)[None]})
        rows = []
        for (stride, anchors), [shifts], [kinds] in zip(_ANCHORS.items(), outputs[::2], outputs[1::2]):
            score = 0.5 + 0.5 * np.tanh((kinds[1::2] - kinds[::2]) / 2)
            which, row, column = np.nonzero(score >= threshold)
            shift = shifts.reshape(len(anchors), 4, *score.shape[1:])[which, :, row, column]
            anchor = np.array(anchors)[which]
            centre = stride * np.column_stack([column, row]) + anchor[:, :2] + 0.1 * shift[:, :2] * anchor[:, 2:]
            size = anchor[:, 2:] * np.exp(0.2 * shift[:, 2:])
            boxes = np.hstack([centre - size / 2, centre + size / 2])
            rows.append(np.column_stack([score[which, row, column], boxes, usual_points(boxes)]))
        return np.vstack(rows)


def _weights(path: Path) -> dict[str, np.ndarray]:
    try:
        import torch
    except ModuleNotFoundError as error:
        raise RigError(f"Reading {path.name} needs torch, once. Run: pip install torch") from error
    return {name: value.numpy() for name, value in torch.load(path, "cpu", weights_only=True).items()}


class _Builder(Graph):
    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        super().__init__()
        self._weights = weights

    def network(self) -> bytes:
        x = "input"
        for name, stride in (("conv1", 4), ("conv2", 2)):
            x = self._normed(x, name, stride)
            x = self.add("Relu", self.add("Concat", x, self.add("Neg", x), axis=1))
            x = self.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for number in (1, 2, 3):
            x = self._inception(x, f"inception{number}")
        ends = []
        for level in range(3):
            if level:
                x = self._unit(self._unit(x, f"conv{level + 2}_1"), f"conv{level + 2}_2", 2)
            for head in ("loc", "conf"):
                parameters = (self._weights[f"{head}.{level}.{part}"] for part in ("weight", "bias"))
                ends.append(self.add("Conv", x, *parameters, pads=[1] * 4))
        return self.model([1, 3, "height", "width"], ends)

    def _inception(self, x: str, name: str) -> str:
        def chain(y: str, *layers: str) -> str:
            for layer in layers:
                y = self._unit(y, f"{name}.branch{layer}")
            return y

        pooled = self.add("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)
        short = chain(x, "1x1"), chain(pooled, "1x1_2"), chain(x, "3x3_reduce", "3x3")
        return self.add("Concat", *short, chain(x, "3x3_reduce_2", "3x3_2", "3x3_3"), axis=1)

    def _unit(self, x: str, name: str, stride: int = 1) -> str:
        return self.add("Relu", self._normed(x, name, stride))

    def _normed(self, x: str, name: str, stride: int) -> str:
        weight = self._weights[f"{name}.conv.weight"]
        x = self.add("Conv", x, weight, strides=[stride] * 2, pads=[weight.shape[-1] // 2] * 4)
        norm = (self._weights[f"{name}.bn.{part}"] for part in ("weight", "bias", "running_mean", "running_var"))
        return self.add("BatchNormalization", x, *norm)
