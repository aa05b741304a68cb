"""Simulates the vehicle in real time and feeds its sensor readings to a board in HITL mode.

It is a separate process, so that rendering never delays a sensor reading, and so that it can still land the vehicle
after the run has been stopped or killed.
"""

from __future__ import annotations

import os
import socket
import sys
import time
from collections import deque
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

import numpy as np

from veilwing.core.clock import now_us
from veilwing.core.errors import RigError
from veilwing.core.pose import Pose
from veilwing.hil.flight.board_setup import BOARD_ROTATION, rotation_faults
from veilwing.hil.flight.mavlink_client import MavlinkClient, Task
from veilwing.hil.flight.pilot import flight_parameters
from veilwing.hil.transport.mavlink_links import SerialLink
from veilwing.scenarios.rigs.px4_setup import set_differing
from veilwing.sim.px4.hitl import HitlAutopilot
from veilwing.sim.sensors.error_models import NavigationErrors
from veilwing.sim.vehicle.airframe import Airframe
from veilwing.sim.vehicle.drone import Drone, MemoryLink
from veilwing.sim.vehicle.multirotor import STEP_S

_FIRST_HEARTBEAT_S, _REBOOT_S, _LOST_S = 10.0, 1.5, 5.0
_LATE_S = 0.04  # time lost beyond this is not made up, since the board could not answer so many steps at once
_MESSAGES_PER_DATAGRAM = 4  # messages per datagram, so that it fits in one packet
_PILOTS_PARAMETERS = list(flight_parameters(0, 0))


@dataclass(frozen=True)
class FeederConfig:
    """The feeder's settings, which are the first message that the run sends it."""

    device: str
    relay: tuple[str, int] | None  # where the companion listens, if it is not wired to the board
    rng: np.random.Generator
    gps: bool
    errors: NavigationErrors
    airframe: Airframe
    parameters: dict[str, int | float]  # to set before the reboot


@dataclass(frozen=True)
class State:
    """The feeder's reply to each poll: time, true NED pose, count of late steps, and new MAVLink and IMU data."""

    time_us: int
    pose: Pose
    late_steps: int
    telemetry: bytes
    imu: np.ndarray


class _Feeder:
    def __init__(self, config: FeederConfig, serial: SerialLink, run: Connection) -> None:
        self._config, self._serial, self._run = config, serial, run
        self._board, self._late_steps = HitlAutopilot(serial), 0
        self._drone: Drone | None = None
        self._relay: socket.socket | None = None
        self._link, self._telemetry = MemoryLink(bytearray(), bytearray()), deque[bytes](maxlen=2000)

    def fly(self) -> None:
        script, due = self._script(), time.monotonic()
        while next(script, True) is None:
            due += STEP_S
            late = time.monotonic() - due
            time.sleep(max(-late, 0))
            self._late_steps += late > STEP_S
            due += max(late - _LATE_S, 0)
            self._step()

    def _script(self) -> Task:
        yield from self._connect(_FIRST_HEARTBEAT_S)
        if self._client.armed():
            raise RigError(f"The board at {self._config.device} is armed. Reboot it.")
        config = self._config
        restored = {*_PILOTS_PARAMETERS, *config.parameters}
        yield from self._client.read_parameters([*restored, BOARD_ROTATION])
        if faults := rotation_faults(self._client.parameters):
            raise RigError(" ".join(faults))
        original = {name: value for name, value in self._client.parameters.items() if name in restored}
        try:
            yield from set_differing(self._client, config.parameters)
            yield from self._reboot()
            self._drone, self._late_steps = (
                Drone(self._board, config.rng, config.gps, config.errors, config.airframe),
                0,
            )
            if config.relay:
                self._relay = socket.socket(type=socket.SOCK_DGRAM)
                self._relay.connect(config.relay)
                self._relay.setblocking(False)
            with suppress(EOFError, ConnectionError):
                yield from self._serve(self._drone)
            self._relay = None
            yield from self._land_and_disarm()
            yield from self._client.set_parameters(original)
        except RigError as error:
            listed = ", ".join(f"{name} {value:g}" for name, value in original.items() if name in _PILOTS_PARAMETERS)
            raise RigError(f"{error} Before it flies, give it its own parameters back: {listed}.") from None

    def _reboot(self) -> Task:
        """Reboots the board. Its estimator must forget the last flight, and does not start after a long uptime."""
        yield from self._client.reboot()
        rebooted_at = self._client.now + _REBOOT_S
        yield from self._client.until("reboot", lambda: self._client.now > rebooted_at)
        yield from self._connect(30)

    def _connect(self, timeout_s: float) -> Task:
        self._client = MavlinkClient(self._link, hil_only=True)
        self._client.poll(now_us())
        deadline = self._client.now + timeout_s
        while not self._client.connected():
            if self._client.now > deadline:
                raise RigError(self._serial.last_error or f"No PX4 board answers at {self._config.device}.")
            yield
        yield from self._client.connect()

    def _serve(self, drone: Drone) -> Task:
        """Answers the run's polls until it disconnects. A poll carries MAVLink bytes, and its reply is a `State`."""
        heard_at = self._client.now
        while True:
            heard_at = self._client.now if self._client.connected() else heard_at
            if self._client.now - heard_at > _LOST_S:
                raise RigError(f"The board at {self._config.device} has stopped answering.")
            if self._run.poll():
                self._serial.write(self._run.recv())
                telemetry = b"".join(self._telemetry)
                self._run.send(State(drone.time_us, drone.pose, self._late_steps, telemetry, drone.imu.take()))
                self._telemetry.clear()
            yield

    def _land_and_disarm(self) -> Task:
        client = self._client
        if not client.armed():
            yield from client.next_heartbeat()  # in case it has only just been armed
        if client.armed():
            with suppress(RigError):
                yield from client.land()
            yield from client.stop_motors()

    def _step(self) -> None:
        messages = self._board.listen()
        self._link.incoming += b"".join(messages)
        self._client.poll(now_us())
        self._serial.write(bytes(self._link.outgoing))
        self._link.outgoing.clear()
        if self._drone:
            self._drone.step()
            self._telemetry += messages
        if self._relay:
            with suppress(OSError):  # nothing more to read, or the companion is down
                for first in range(0, len(messages), _MESSAGES_PER_DATAGRAM):
                    self._relay.send(b"".join(messages[first : first + _MESSAGES_PER_DATAGRAM]))
                while True:
                    self._serial.write(self._relay.recv(65536))


def main() -> None:
    """The feeder process's entry point. It talks to the run over the pipe that is its standard input."""
    run = Connection(sys.stdin.fileno())
    with suppress(PermissionError):
        os.nice(-10)
    config: FeederConfig = run.recv()
    with closing(SerialLink(config.device)) as serial:
        try:
            _Feeder(config, serial, run).fly()
        except RigError as error:
            try:
                run.send(error)
            except ConnectionError:
                sys.exit(f"Error: {error}")
