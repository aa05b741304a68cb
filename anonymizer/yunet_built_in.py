"""YuNet without a download: the weights inside its makers' `yuface` wheel, as an ONNX graph.

The wheel's own inference is several times slower than onnxruntime's and holds the GIL. Its library
exports every weight under a name, so the same network is put together here and cached.
"""

from __future__ import annotations

import ctypes
from importlib import metadata
from pathlib import Path

import numpy as np

from anonymizer.onnx_graph import Graph
from veilwing_core.files import cached

_HEADS = {"cls": 1, "obj": 1, "bbox": 4, "kps": 10}
_WIDTH = 64


def built_in_yunet() -> Path:
    """Raises PackageNotFoundError where there is no `yuface`."""
    wheel = metadata.distribution("yuface")
    library = str(wheel.locate_file("yuface/libfacedetection.so"))
    return cached(f"yuface-{wheel.version}.onnx", lambda: _Builder(ctypes.CDLL(library)).yunet())


class _Builder(Graph):
    def __init__(self, library: ctypes.CDLL) -> None:
        super().__init__()
        self._library = library

    def yunet(self) -> bytes:
        # The first layer is stored as 27 taps a filter (row, column, channel), padded to 32.
        stem = self._read("backbone__model0_pw_weight", 16, 32)[:, :27].reshape(16, 3, 3, 3).transpose(0, 3, 1, 2)
        x = self.add("Relu", self._conv("input", "backbone__model0_pw", stem, strides=[2, 2], pads=[1] * 4))
        x = self.add("Relu", self._unit(x, "backbone__model0_dp", 16, 16))
        levels = []
        for block, (inputs, outputs) in enumerate([(16, 32), (32, 64), *[(_WIDTH, _WIDTH)] * 3], 1):
            if block != 2:
                x = self.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
            x = self.add("Relu", self._unit(x, f"backbone__model{block}_dp1", inputs, inputs))
            x = self.add("Relu", self._unit(x, f"backbone__model{block}_dp2", inputs, outputs))
            levels.append(x)
        ends = []
        for level in (2, 1, 0):
            if level < 2:
                doubled = self.add("Resize", x, "", np.array([1, 1, 2, 2], np.float32))
                x = self.add("Add", doubled, levels[2 + level])
            x = self.add("Relu", self._unit(x, f"neck__lateral_convs__{level}", _WIDTH, _WIDTH))
            for kind, count in _HEADS.items():
                head = self._unit(x, f"bbox_head__multi_level_{kind}__{level}", _WIDTH, count)
                rows = self.add("Reshape", self.add("Transpose", head, perm=[0, 2, 3, 1]), np.array([1, -1, count]))
                ends.append(self.named(self.add("Sigmoid", rows) if count == 1 else rows, f"{kind}_{8 << level}"))
        return self.model([1, 3, "height", "width"], ends)

    def _unit(self, x: str, name: str, inputs: int, outputs: int) -> str:
        """A pointwise convolution, then a depthwise one."""
        x = self._conv(x, f"{name}_pw", self._read(f"{name}_pw_weight", outputs, inputs, 1, 1))
        taps = self._read(f"{name}_dw_weight", 3, 3, 1, outputs).transpose(3, 2, 0, 1)
        return self._conv(x, f"{name}_dw", taps, group=outputs, pads=[1] * 4)

    def _conv(self, x: str, name: str, weight: np.ndarray, **settings: int | list[int]) -> str:
        return self.add("Conv", x, weight, self._read(f"{name}_bias", len(weight)), **settings)

    def _read(self, name: str, *shape: int) -> np.ndarray:
        return np.array((ctypes.c_float * int(np.prod(shape))).in_dll(self._library, name), np.float32).reshape(shape)
