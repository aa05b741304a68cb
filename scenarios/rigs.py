"""Putting together the rig that the user has chosen."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from scenarios import autopilots
from scenarios.airsim_rig import AirSimRig
from scenarios.rig import Rig
from scenarios.scenario import Scenario
from scenarios.twin_rig import TwinRig
from sim.airsim.client import DEFAULT_ADDRESS, AirSim
from sim.people.portrait import Portrait
from sim.px4.sitl import px4_build
from veilwing_core.errors import InputError, unknown_name


@dataclass(frozen=True, kw_only=True)
class RigOptions:
    sim: str = "twin"  # or "airsim"
    autopilot: str = "builtin"  # or "px4"
    px4: Path | None = None  # its build folder; by default VEILWING_PX4
    px4_instance: int | None = None  # of one that is already running
    airsim: str = DEFAULT_ADDRESS
    actors: Sequence[str] = ()  # assets of the Unreal project, to stand in for our people
    own_level: bool = False  # fly in the level as it is, without our world

    def __post_init__(self) -> None:
        for kind, known in (("sim", ("twin", "airsim")), ("autopilot", ("builtin", "px4"))):
            if getattr(self, kind) not in known:
                raise unknown_name(kind, getattr(self, kind), known)
        for option, given, kind, needed in (
            ("px4", self.px4, "autopilot", "px4"),
            ("px4-instance", self.px4_instance is not None, "autopilot", "px4"),
            ("airsim", self.airsim != DEFAULT_ADDRESS, "sim", "airsim"),
            ("actor", self.actors, "sim", "airsim"),
            ("own-level", self.own_level, "sim", "airsim"),
        ):
            if given and getattr(self, kind) != needed:
                raise InputError(f"--{option} is only for --{kind} {needed}.")
        if self.px4 and self.px4_instance is not None:
            raise InputError("--px4 starts a PX4, and --px4-instance attaches to one. Give only one of them.")


@contextmanager
def open_rig(
    scenario: Scenario, seed: int, portraits: Sequence[Portrait] | None, options: RigOptions, logs: Path
) -> Iterator[Rig]:
    with ExitStack() as stack:
        airsim = stack.enter_context(closing(AirSim(options.airsim))) if options.sim == "airsim" else None
        if options.autopilot == "px4":
            build = options.px4 or (options.px4_instance is None and os.environ.get("VEILWING_PX4"))
            flyer = stack.enter_context(
                autopilots.px4(px4_build(Path(build)) if build else None, options.px4_instance or 0, logs)
            )
        else:
            flyer = autopilots.built_in()
        if airsim:
            rig: Rig = AirSimRig(scenario, seed, portraits, flyer, airsim, options.actors, options.own_level)
        else:
            rig = TwinRig(scenario, seed, portraits, flyer)
        yield stack.enter_context(closing(rig))
