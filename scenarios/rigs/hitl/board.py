"""The rig's handle on a board in HITL mode, whose vehicle is simulated in real time by the feeder process."""

from __future__ import annotations

import subprocess
import time
from contextlib import suppress
from multiprocessing import Pipe

import numpy as np

from veilwing.core.errors import RigError
from veilwing.core.imu import ImuBuffer
from veilwing.core.pose import Pose
from veilwing.core.px4 import Parameters
from veilwing.core.threads import python_command
from veilwing.hil.companion.checks import serial_port
from veilwing.scenarios.rigs.hitl.feeder import FeederConfig, State
from veilwing.sim.sensors.error_models import NavigationErrors
from veilwing.sim.vehicle.airframe import Airframe

_STEP_S = 0.008


class Board:
    """A proxy for the feeder process that serves as both a `Vehicle` and a MAVLink `Link`."""

    def __init__(self, device: str, relay: tuple[str, int] | None, parameters: Parameters, airframe: Airframe) -> None:
        """The board will boot with `parameters`. `relay` is the UDP address of a companion that is not wired to it."""
        serial_port(device)
        self._parameters, self._airframe = dict(parameters), airframe
        self.time_us, self.pose, self.late_steps = 0, Pose.at(), 0
        self.imu = ImuBuffer()
        self._device, self._relay, self._incoming, self._outgoing = device, relay, b"", b""
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, rng: np.random.Generator, gps: bool, errors: NavigationErrors) -> Board:
        """Starts the feeder, which reboots the board. Raises RigError if the board does not report HIL mode."""
        self._feeder, child_end = Pipe()
        with child_end:
            command = python_command("veilwing.scenarios.rigs.hitl.feeder", "main")
            self._process = subprocess.Popen(
                command, stdin=child_end.fileno(), start_new_session=True
            )  # shielded from Ctrl-C
        self._feeder.send(FeederConfig(self._device, self._relay, rng, gps, errors, self._airframe, self._parameters))
        self.step()
        return self

    def step(self) -> None:
        """Sleeps 8 ms, then sends the queued MAVLink bytes and fetches the vehicle's state and telemetry."""
        time.sleep(_STEP_S)
        with suppress(ConnectionError):  # a feeder that has exited may have left an error to read
            self._feeder.send(self._outgoing)
        try:
            state: State | RigError = self._feeder.recv()
        except (EOFError, ConnectionError):
            raise RigError("The process that feeds the board has died. Reboot the board.") from None
        if isinstance(state, RigError):
            raise state
        self.time_us, self.pose, self.late_steps = state.time_us, state.pose, state.late_steps
        self.imu.extend(state.imu)
        self._incoming, self._outgoing = self._incoming[-65536:] + state.telemetry, b""

    def write(self, data: bytes) -> None:
        """Queues MAVLink bytes, which the next `step` sends to the board."""
        self._outgoing += data

    def read(self) -> bytes:
        """Returns the telemetry that `step` has fetched since the last call."""
        data, self._incoming = self._incoming, b""
        return data

    def close(self) -> None:
        """Stops the feeder, waiting until it has landed, disarmed and restored the board's parameters."""
        if self._process:
            self._feeder.close()
            self._process.wait()
