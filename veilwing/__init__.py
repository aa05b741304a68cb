"""Veilwing's public API. Each name is imported on first use, so that the command line starts at once."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from veilwing.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name in ("api", "cli", "__main__") or (name.startswith("__") and name != "__all__"):
        raise AttributeError(name)
    return getattr(import_module("veilwing.api"), name)
