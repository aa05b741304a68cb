"""An autopilot with both its ends: the one that the vehicle talks to, and the pilot's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hil.links import UdpLink
from sim.drone import Autopilot, built_in_autopilot
from sim.px4 import sitl
from sim.px4.lockstep import Lockstep, Px4Autopilot
from veilwing_core.errors import RigError
from veilwing_core.px4 import Link


@dataclass(frozen=True)
class Flyer:
    autopilot: Autopilot
    link: Link
    description: str
    lockstep: Lockstep | None = None  # PX4's, for a simulator that has sensors of its own


def built_in() -> Flyer:
    return Flyer(*built_in_autopilot(), "builtin")


@contextmanager
def px4(build: Path | None, instance: int, logs: Path) -> Iterator[Flyer]:
    """Starts `build`, or without one waits for the user's own `instance`."""
    with (
        sitl.started(build, logs) if build else sitl.attached(instance) as running,
        closing(UdpLink(running.offboard_port)) as link,
    ):
        try:
            yield Flyer(Px4Autopilot(running.lockstep), link, running.description, running.lockstep)
        except RigError as error:
            raise RigError(" ".join([f"{str(error).rstrip('.')}.", *console_warnings(logs)])) from error


def console_warnings(logs: Path) -> list[str]:
    """PX4 gives some of its reasons only on its console."""
    console = logs / sitl.CONSOLE_LOG
    return [f"On PX4's console: {said}"] if console.exists() and (said := sitl.last_warnings(console)) else []
