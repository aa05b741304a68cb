"""Veilwing's public API. Each name is imported on first use, so that the command line starts at once."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from veilwing.api import *  # noqa: F403

# These also run on board.
_WITHOUT_SIMULATOR = ("anonymize", "AnonymizeOptions", "Engine", "MethodOptions", "InputError")


def _register(gymnasium: Any) -> None:
    gymnasium.register("veilwing/Patrol-v0", "scenarios.patrol_env:PatrolEnv")


wrapt.register_post_import_hook(_register, "gymnasium")  # now if it is loaded, else when it is


def __getattr__(name: str) -> Any:
    if name in ("api", "cli", "commands", "pytest_plugin", "__main__") or (name.startswith("__") and name != "__all__"):
        raise AttributeError(name)
    return getattr(import_module("scenarios.anonymizing" if name in _WITHOUT_SIMULATOR else "veilwing.api"), name)
