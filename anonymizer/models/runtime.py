"""Opening ONNX networks."""

from __future__ import annotations

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
import onnxruntime

from veilwing.anonymizer.models.providers import (
    ShapeProfile,
    engine_folder,
    require_provider,
    session_providers,
    use_provider,
)
from veilwing.core.errors import InputError, VeilwingError

SHIPPED_WEIGHTS = Path(__file__).parents[1] / "weights"


def open_network(path: Path, profile: ShapeProfile | None = None) -> onnxruntime.InferenceSession:
    """Opens a single-threaded inference session, which leaves parallelism to its callers.

    On TensorRT the engine is built or loaded here. A network whose input size varies needs a `profile` for that.
    """
    if not path.is_file():
        raise InputError(f"{path} cannot be opened as an ONNX model: there is no such file.")
    engines = engine_folder(path)
    providers = session_providers(engines, profile)
    earlier = list(engines.iterdir()) if engines else []
    try:
        return _session(path, providers)
    except VeilwingError:
        if not earlier:
            raise
    for file in earlier:  # a cached engine may be truncated, or from another TensorRT
        file.unlink(missing_ok=True)
    return _session(path, providers)


def _session(path: Path, providers: list[tuple[str, dict[str, Any]]]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # A fixed shape runs faster, and TensorRT builds its engine now and not when the first face appears.
    options.add_free_dimension_override_by_name("faces", 1)
    try:
        session = onnxruntime.InferenceSession(str(path), options, providers=providers)
    except Exception as error:  # onnxruntime's errors share no base class
        reason = str(error).strip().partition("\n")[0].rpartition(" : ")[2].rstrip(".")
        raise InputError(
            f"{path} cannot be opened as an ONNX model. onnxruntime {onnxruntime.__version__} says: {reason}."
        ) from error
    require_provider(session)
    return session


@lru_cache(maxsize=None)
def desktop_provider() -> Literal["cuda", "cpu"]:
    """CUDA if a network runs on it, and else the CPU. TensorRT would take minutes to build its engines."""
    try:
        with use_provider("cuda"):
            net = PictureNet(SHIPPED_WEIGHTS / "detail.onnx")
        net(np.zeros(net.shapes[0]))
    except Exception:  # onnxruntime's errors share no base class
        return "cpu"
    return "cuda"


def as_tensor(image: np.ndarray) -> np.ndarray:
    """An (height, width, 3) image as (1, 3, height, width) float32.

    A transpose in numpy is over twice as slow, and `cv2.dnn.blobFromImage` twenty times.
    """
    planes = np.empty((3, *image.shape[:2]), image.dtype)
    cv2.split(image, list(planes))
    return planes[None].astype(np.float32)


class PictureNet:
    """A network whose output is a BGR picture from -1 to 1."""

    def __init__(self, path: Path) -> None:
        self._session = open_network(path)
        self._names = [slot.name for slot in self._session.get_inputs()]
        self.shapes = [slot.shape[1:] for slot in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        """Runs the network on one face's inputs, without a batch axis. Returns (height, width, 3) floats, 0 to 255."""
        given = {name: np.asarray(each[None], np.float32) for name, each in zip(self._names, inputs)}
        return cv2.merge(list(127.5 * (self._session.run(None, given)[0][0] + 1)))


def sha256(path: Path) -> str:
    """Returns the SHA-256 digest of a file's contents, in hexadecimal."""
    return hashlib.sha256(path.read_bytes()).hexdigest()
