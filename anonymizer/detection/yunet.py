"""One pass of the YuNet face detector."""

from __future__ import annotations

from functools import lru_cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from veilwing.anonymizer.detection.yunet_built_in import built_in_yunet
from veilwing.anonymizer.models.hub import YUNET
from veilwing.anonymizer.models.onnx_graph import cached_model
from veilwing.anonymizer.models.providers import DETECTOR_PROFILE, use_provider
from veilwing.anonymizer.models.runtime import as_tensor, open_network, sha256
from veilwing.core.errors import InputError

_STRIDES = (8, 16, 32)
_OUTPUTS = [f"{kind}_{stride}" for stride in _STRIDES for kind in ("cls", "obj", "bbox", "kps")]


class YuNet:
    """The YuNet face detector in an ONNX Runtime session. `origin` describes the weights in `name`."""

    def __init__(self, path: Path, origin: str) -> None:
        self.name = f"YuNet {origin}"
        with use_provider("cpu"):  # TensorRT would build an engine only for this check
            declared = open_network(path)
        if not {output.name for output in declared.get_outputs()} >= set(_OUTPUTS):
            raise InputError(f"{path} is not a YuNet model of 2023 or later.")
        has_fixed_size = isinstance(declared.get_inputs()[0].shape[-1], int)
        self._session = open_network(_for_any_size(path) if has_fixed_size else path, DETECTOR_PROFILE)

    def __call__(self, image: np.ndarray, threshold: float) -> np.ndarray:
        """Rows of score, x0, y0, x1, y1 and five points. The image's sides are multiples of 32."""
        outputs = self._session.run(_OUTPUTS, {"input": as_tensor(image)})
        kind, presence = (np.concatenate(outputs[at::4], axis=1).ravel() for at in (0, 1))
        squared_scores = kind * presence
        found = np.flatnonzero(squared_scores >= threshold**2)
        if not len(found):
            return np.zeros((0, 15))
        box, points = (np.concatenate(outputs[at::4], axis=1)[0, found] for at in (2, 3))
        cells = _cells(*image.shape[:2])[found]
        centre, half = cells[:, :2] + box[:, :2], np.exp(box[:, 2:]) / 2
        points = (points.reshape(-1, 5, 2) + cells[:, None, :2]).reshape(-1, 10)
        places = cells[:, 2:] * np.concatenate([centre - half, centre + half, points], axis=1)
        return np.concatenate([np.sqrt(squared_scores[found, None]), places], axis=1)


@lru_cache(maxsize=32)
def _cells(height: int, width: int) -> np.ndarray:
    """The column, row and stride of each cell of the network's outputs, from the finest level on."""
    grids = [np.mgrid[stride : stride + 1, : height // stride, : width // stride] for stride in _STRIDES]
    return np.vstack([grid.reshape(3, -1)[::-1].T for grid in grids]).astype(float)


def _for_any_size(path: Path) -> Path:
    """Returns a copy of the model with dynamic input size.

    OpenCV Zoo's file declares a fixed one, which onnxruntime enforces.
    """

    def freed() -> bytes:
        import onnx  # slow to import

        model = onnx.load(path)
        for side, name in zip(model.graph.input[0].type.tensor_type.shape.dim[2:], ("height", "width")):
            side.dim_param = name
        for output in model.graph.output:
            output.type.tensor_type.ClearField("shape")
        model.graph.ClearField("value_info")
        return model.SerializeToString()

    return cached_model(f"yunet-{sha256(path)[:12]}", freed)


def load_yunet(models: Path | None) -> YuNet:
    """Loads a `*yunet*.onnx` from `models`, else the built-in network. It downloads only if there is neither."""
    # Reverse order puts the makers' own `yunet_n_dynamic`, which is better and faster, before the Zoo's.
    in_folder = sorted(models.glob("*yunet*.onnx"), reverse=True) if models else []
    if not in_folder and find_spec("yuface") is not None:
        # The wheel's version identifies the weights. The built file's hash would also change with our code.
        return YuNet(built_in_yunet(), f"built into yuface {metadata.version('yuface')}")
    path = in_folder[0] if in_folder else YUNET.require(None)
    return YuNet(path, f"from {path.name if in_folder else YUNET.name} (sha256 {sha256(path)[:12]})")
