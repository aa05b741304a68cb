"""Selection of ONNX Runtime's execution provider: TensorRT, CUDA or the CPU."""

from __future__ import annotations

import hashlib
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

import onnxruntime

from veilwing.core.errors import RigError
from veilwing.core.files import cache_dir, unwritable_cache

# In order of preference. Operators that one provider cannot run fall through to the next.
_PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
_chosen = ContextVar("provider", default="cpu")


@dataclass(frozen=True)
class ShapeProfile:
    """The heights and widths that TensorRT builds one engine for, of a 1 x 3 x height x width input named "input".

    Without a profile, onnxruntime builds the engine again for every input outside the range that it has seen.
    """

    smallest: tuple[int, int]
    usual: tuple[int, int]  # what the engine is tuned for
    largest: tuple[int, int]

    def options(self) -> dict[str, str]:
        """Returns the profile as options of the TensorRT execution provider."""
        sizes = {"min": self.smallest, "opt": self.usual, "max": self.largest}
        return {f"trt_profile_{kind}_shapes": f"input:1x3x{height}x{width}" for kind, (height, width) in sizes.items()}


# From one crop, over a padded 720p frame, to the largest tile of `Detector.one_pass`. So it serves every camera.
DETECTOR_PROFILE = ShapeProfile((32, 32), (768, 1312), (2368, 2368))


@contextmanager
def use_provider(provider: str) -> Iterator[str]:
    """Makes networks opened in the block use `provider` or fail, and yields its name. "auto" is the best available."""
    at_hand = [name for name, theirs in _PROVIDERS.items() if theirs in onnxruntime.get_available_providers()]
    if provider not in ("auto", *at_hand):
        raise RigError(
            f"This onnxruntime has no {provider}, only {', '.join(at_hand)}. "
            "Install onnxruntime-gpu in its place: on a Jetson, NVIDIA's wheel for your JetPack."
        )
    before = _chosen.set(at_hand[0] if provider == "auto" else provider)
    try:
        yield _chosen.get()
    finally:
        _chosen.reset(before)


def engine_folder(model: Path) -> Path | None:
    """Where TensorRT keeps this model's engines, or None on another provider.

    onnxruntime names an engine after the model's file and tensor names, and would run an old one for new weights.
    """
    if _chosen.get() != "tensorrt":
        return None
    digest = hashlib.sha256(model.read_bytes()).hexdigest()[:16]
    folder = cache_dir() / f"tensorrt-for-onnxruntime-{onnxruntime.__version__}" / digest
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable_cache(folder, error) from error
    return folder


def session_providers(engines: Path | None, profile: ShapeProfile | None) -> list[tuple[str, dict[str, Any]]]:
    """The chosen provider and those below it, with their options, as onnxruntime takes them."""
    tensorrt = {"trt_fp16_enable": True, "trt_engine_cache_enable": True, "trt_engine_cache_path": str(engines)}
    if profile:
        tensorrt.update(profile.options())
    # By default cuDNN times every algorithm for each new shape, and the detector's windows have many shapes.
    options: dict[str, Any] = {"tensorrt": tensorrt, "cuda": {"cudnn_conv_algo_search": "HEURISTIC"}, "cpu": {}}
    names = list(_PROVIDERS)
    return [(_PROVIDERS[name], options[name]) for name in names[names.index(_chosen.get()) :]]


def require_provider(session: onnxruntime.InferenceSession) -> None:
    """Raises RigError if the session is not on the chosen provider, and disables fallback at run time.

    By default a session silently falls back to the CPU, when it opens or when it runs.
    """
    if session.get_providers()[0] != _PROVIDERS[_chosen.get()]:
        raise RigError(
            f"onnxruntime could not start {_chosen.get()}. Check that its libraries are those of your JetPack and that "
            'this user is in the group video, or choose provider = "cpu".'
        )
    session.disable_fallback()
