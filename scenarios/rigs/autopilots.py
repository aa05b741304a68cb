"""The autopilots that a rig can fly with, each as a simulated vehicle and a MAVLink link for the pilot."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from veilwing.core.errors import RigError
from veilwing.core.imu import ImuBuffer
from veilwing.core.pose import Pose
from veilwing.core.px4 import HITL_OUTPUTS, SITL_OUTPUTS, Link, Parameters
from veilwing.hil.transport.mavlink_links import UdpLink
from veilwing.scenarios.rigs.hitl.board import Board
from veilwing.scenarios.rigs.px4_setup import set_up_sitl
from veilwing.sim.px4 import sitl
from veilwing.sim.px4.lockstep import Lockstep, Px4Autopilot
from veilwing.sim.px4.parameters import airframe_parameters
from veilwing.sim.sensors.error_models import RTK_GPS, NavigationErrors
from veilwing.sim.vehicle.airframe import Airframe, load_airframe
from veilwing.sim.vehicle.drone import Drone, built_in_autopilot


class Vehicle(Protocol):
    """A simulated vehicle in closed loop with its autopilot."""

    time_us: int
    imu: ImuBuffer

    @property
    def pose(self) -> Pose:
        """The ground-truth pose, from the FRD body frame to NED."""

    def step(self) -> None:
        """Advances the vehicle and `time_us` by one step."""


@dataclass(frozen=True)
class AutopilotConnection:
    """A connected autopilot: a factory for the vehicle that it flies, and the MAVLink link that commands it."""

    vehicle: Callable[[np.random.Generator, bool, NavigationErrors], Vehicle]  # the flag is for having GPS
    link: Link
    description: str
    lockstep: Lockstep | None = None  # PX4's, for a simulator that has sensors of its own


def built_in(parameters: Parameters | None = None, airframe: Airframe | None = None) -> AutopilotConnection:
    """Returns the built-in autopilot, booted with `parameters`, for `airframe` or the default one."""
    autopilot, link = built_in_autopilot(parameters, airframe)
    return AutopilotConnection(partial(Drone, autopilot, airframe=airframe), link, "builtin")


@contextmanager
def pixhawk(
    device: str, relay: tuple[str, int] | None, parameters: Parameters, airframe: Airframe
) -> Iterator[AutopilotConnection]:
    """Yields a board in HITL mode on a serial device. `relay` is a UDP address to forward its MAVLink stream to."""
    with closing(
        Board(device, relay, {**airframe_parameters(airframe, HITL_OUTPUTS), **parameters}, airframe)
    ) as board:
        kind = "rehearsal (no real board:" if Path(device).resolve().parent.name == "pts" else "pixhawk (a board at"
        route = "through this machine" if relay else "by a line of its own"
        yield AutopilotConnection(board.start, board, f"{kind} {device}, which the companion reaches {route})")


@contextmanager
def px4(
    build: Path | None,
    instance: int,
    logs: Path,
    parameters: Parameters | None = None,
    airframe: Airframe | None = None,
) -> Iterator[AutopilotConnection]:
    """Yields PX4 SITL. Starts `build` with `parameters`, or without a build waits for the user's own `instance`.

    It is set up for `airframe`, or the default one, when its vehicle is made.
    """
    frame = airframe or load_airframe()
    with (
        sitl.started(build, logs, parameters or {}) if build else sitl.attached(instance) as running,
        closing(UdpLink(running.offboard_port)) as link,
    ):

        def vehicle(rng: np.random.Generator, gps: bool, errors: NavigationErrors = RTK_GPS) -> Drone:
            drone = Drone(Px4Autopilot(running.lockstep), rng, gps, errors, frame)
            set_up_sitl(drone, link, airframe_parameters(frame, SITL_OUTPUTS))
            return drone

        try:
            yield AutopilotConnection(vehicle, link, running.description, running.lockstep)
        except RigError as error:
            raise RigError(" ".join([f"{str(error).rstrip('.')}.", *console_warnings(logs)])) from error


def console_warnings(logs: Path) -> list[str]:
    """Returns a sentence with PX4's last console warnings, if any. It reports some failures nowhere else."""
    console = logs / sitl.CONSOLE_LOG
    return [f"On PX4's console: {warnings}"] if console.exists() and (warnings := sitl.last_warnings(console)) else []
