"""YuNet without a download: the weights inside its makers' `yuface` wheel, as an ONNX graph.

The wheel's own inference is several times slower than onnxruntime's and holds the GIL. Its library
exports every weight under a name, so the same network is put together here and cached.
"""

from __future__ import annotations

import ctypes
from importlib import metadata
from pathlib import Path

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from veilwing_core.files import cache_dir, written_whole

_HEADS = {"cls": 1, "obj": 1, "bbox": 4, "kps": 10}
_WIDTH = 64


def built_in_yunet() -> Path:
    """Raises PackageNotFoundError where there is no `yuface`."""
    wheel = metadata.distribution("yuface")
    path = cache_dir() / f"yuface-{wheel.version}.onnx"
    if not path.is_file():
        graph = _Graph(ctypes.CDLL(str(wheel.locate_file("yuface/libfacedetection.so"))))
        with written_whole(path) as partial:
            partial.write_bytes(graph.yunet())
    return path


class _Graph:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def yunet(self) -> bytes:
        # The first layer is stored as 27 taps a filter (row, column, channel), padded to 32.
        stem = self._read("backbone__model0_pw_weight", 16, 32)[:, :27].reshape(16, 3, 3, 3).transpose(0, 3, 1, 2)
        x = self._add("Relu", self._conv("input", "backbone__model0_pw", stem, strides=[2, 2], pads=[1] * 4))
        x = self._add("Relu", self._unit(x, "backbone__model0_dp", 16, 16))
        levels = []
        for block, (inputs, outputs) in enumerate([(16, 32), (32, 64), *[(_WIDTH, _WIDTH)] * 3], 1):
            if block != 2:
                x = self._add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
            x = self._add("Relu", self._unit(x, f"backbone__model{block}_dp1", inputs, inputs))
            x = self._add("Relu", self._unit(x, f"backbone__model{block}_dp2", inputs, outputs))
            levels.append(x)
        ends = []
        for level in (2, 1, 0):
            if level < 2:
                doubled = self._add("Resize", x, "", self._constant(np.array([1, 1, 2, 2], np.float32)))
                x = self._add("Add", doubled, levels[2 + level])
            x = self._add("Relu", self._unit(x, f"neck__lateral_convs__{level}", _WIDTH, _WIDTH))
            for kind, count in _HEADS.items():
                head = self._unit(x, f"bbox_head__multi_level_{kind}__{level}", _WIDTH, count)
                rows = self._add(
                    "Reshape", self._add("Transpose", head, perm=[0, 2, 3, 1]), self._constant(np.array([1, -1, count]))
                )
                ends.append(helper.make_tensor_value_info(f"{kind}_{8 << level}", TensorProto.FLOAT, None))
                self._nodes.append(helper.make_node("Sigmoid" if count == 1 else "Identity", [rows], [ends[-1].name]))
        image = helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, "height", "width"])
        graph = helper.make_graph(self._nodes, "yunet", [image], ends, self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()

    def _unit(self, x: str, name: str, inputs: int, outputs: int) -> str:
        """A pointwise convolution, then a depthwise one."""
        x = self._conv(x, f"{name}_pw", self._read(f"{name}_pw_weight", outputs, inputs, 1, 1))
        taps = self._read(f"{name}_dw_weight", 3, 3, 1, outputs).transpose(3, 2, 0, 1)
        return self._conv(x, f"{name}_dw", taps, group=outputs, pads=[1] * 4)

    def _conv(self, x: str, name: str, weight: np.ndarray, **settings: int | list[int]) -> str:
        return self._add(
            "Conv", x, self._constant(weight), self._constant(self._read(f"{name}_bias", len(weight))), **settings
        )

    def _read(self, name: str, *shape: int) -> np.ndarray:
        return np.array((ctypes.c_float * int(np.prod(shape))).in_dll(self._library, name), np.float32).reshape(shape)

    def _constant(self, values: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(values, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def _add(self, operation: str, *inputs: str, **settings: int | list[int]) -> str:
        node = helper.make_node(operation, inputs, [f"value{len(self._nodes)}"])
        node.attribute.extend(helper.make_attribute(key, value) for key, value in settings.items())
        self._nodes.append(node)
        return node.output[0]
