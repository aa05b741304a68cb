"""Where networks run: on TensorRT, on CUDA or on the CPU."""

from __future__ import annotations

from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Iterator

import onnxruntime

from veilwing_core.errors import RigError
from veilwing_core.files import cache_dir

# The best first. Each leaves to those after it what it cannot run.
_PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
_chosen = ContextVar("provider", default="cpu")


@contextmanager
def running_on(provider: str) -> Iterator[str]:
    """Networks opened in the block run on `provider`, or do not open. "auto" is the best that onnxruntime has."""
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


def wanted_providers() -> list[tuple[str, dict[str, Any]]]:
    names = list(_PROVIDERS)
    return [(_PROVIDERS[name], _options(name)) for name in names[names.index(_chosen.get()) :]]


def hold_to_provider(session: onnxruntime.InferenceSession) -> None:
    """Left alone, a session falls back to the CPU without a word, when it opens or when it runs."""
    if session.get_providers()[0] != _PROVIDERS[_chosen.get()]:
        raise RigError(
            f"onnxruntime could not start {_chosen.get()}. Check that its libraries are those of your JetPack and that "
            'this user is in the group video, or choose provider = "cpu".'
        )
    session.disable_fallback()


def _options(name: str) -> dict[str, Any]:
    if name != "tensorrt":
        return {}
    engines = cache_dir() / f"tensorrt-for-onnxruntime-{onnxruntime.__version__}"  # no other version can read them
    engines.mkdir(exist_ok=True)
    return {"trt_fp16_enable": True, "trt_engine_cache_enable": True, "trt_engine_cache_path": str(engines)}
