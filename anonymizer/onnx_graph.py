"""Putting an ONNX network together from weights that came in another form."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper


class Graph:
    """Values go by name. The graph's own input is called "input"."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operation: str, *inputs: str | np.ndarray, **settings: float | list[int]) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        node = helper.make_node(operation, names, [f"value{len(self._nodes)}"])
        node.attribute.extend(helper.make_attribute(key, value) for key, value in settings.items())
        self._nodes.append(node)
        return node.output[0]

    def named(self, value: str, name: str) -> str:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        return name

    def model(self, input_shape: Sequence[int | str], outputs: Sequence[str]) -> bytes:
        given = helper.make_tensor_value_info("input", TensorProto.FLOAT, input_shape)
        ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "graph", [given], ends, self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()

    def _constant(self, values: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(values, f"constant{len(self._constants)}"))
        return self._constants[-1].name
