"""Veilwing's public API. Each name is imported on first use, so that the command line starts at once."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    from veilwing.api import *  # noqa: F403

# The names that a companion computer has too, with their modules. All others need the simulator's libraries.
_ON_BOARD = {
    **dict.fromkeys(("anonymize", "AnonymizeOptions"), "scenarios.footage"),
    "AnonymizerConfig": "anonymizer.config",
    "AnonymizerPlugin": "anonymizer.plugins",
    "Engine": "core.jobs",
    "Follow": "hil.control.follow",
    "GoTo": "hil.flight.plan",
    **dict.fromkeys(("Observation", "TrackedPerson"), "hil.control.observation"),
    "SlamCamera": "slam_eval.backends.settings",
    "SlamPlugin": "slam_eval.backends.plugin",
    "Velocity": "hil.control.commands",
    "InputError": "core.errors",
    "MethodOptions": "anonymizer.methods.factory",
    "RawFrame": "core.frames",
    "RigError": "core.errors",
    "load_anonymizer": "anonymizer.factory",
}


def _register(gymnasium: Any) -> None:
    gymnasium.register("veilwing/Patrol-v0", "veilwing.scenarios.envs.patrol:PatrolEnv")


wrapt.register_post_import_hook(_register, "gymnasium")  # now if it is loaded, else when it is


def __getattr__(name: str) -> Any:
    # `from veilwing import sim` asks here first, and must not load the simulator's libraries on a companion computer.
    if (name.startswith("__") and name != "__all__") or name in {
        module.name for module in iter_modules([str(Path(__file__).parent)])
    }:
        raise AttributeError(name)
    return getattr(import_module(f"veilwing.{_ON_BOARD.get(name, 'api')}"), name)
