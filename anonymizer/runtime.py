"""Opening ONNX networks."""

from __future__ import annotations

import hashlib
from pathlib import Path

import onnxruntime

from veilwing_core.errors import InputError

SHIPPED_WEIGHTS = Path(__file__).parent / "weights"


def open_network(path: Path) -> onnxruntime.InferenceSession:
    """A session that runs on its caller's thread. Callers share out the cores, not the networks."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(f"{path} cannot be opened as an ONNX model.") from error


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
