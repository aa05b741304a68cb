"""The server's main loop, which answers RPC calls and steps the simulation between them, at most in real time."""

from __future__ import annotations

import inspect
import math
import select
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

from veilwing.core.errors import InputError, RigError
from veilwing.scenarios.airsim_server.camera_calls import CameraCalls
from veilwing.scenarios.airsim_server.flight_calls import FlightCalls
from veilwing.scenarios.airsim_server.motion import Command
from veilwing.scenarios.airsim_server.sensor_calls import SensorCalls
from veilwing.scenarios.airsim_server.twin import Twin
from veilwing.scenarios.airsim_server.world_calls import WorldCalls
from veilwing.sim.airsim.rpc import Listener, Request, listen_on
from veilwing.sim.airsim.settings import VEHICLE
from veilwing.sim.px4.lockstep import PATIENCE_S
from veilwing.sim.vehicle.multirotor import STEP_S

_MAX_CATCH_UP_S = 0.02


class Server:
    """Serves a twin over AirSim's RPC, on loopback. With `px4_port`, a PX4 that connects there flies the vehicle."""

    def __init__(self, twin: Twin, port: int, px4_port: int | None) -> None:
        with ExitStack() as stack:
            self._twin, self._listener = twin, stack.enter_context(closing(Listener(port)))
            self._px4_listener = None if px4_port is None else stack.enter_context(listen_on(px4_port))
            self.port, self.close = self._listener.port, stack.pop_all().close

    def run(self, after_step: Callable[[], None], until: Callable[[], bool]) -> None:
        """Answers calls and steps the simulation, until `until` is true."""
        twin, px4_listener = self._twin, self._px4_listener
        calls = _Calls(twin, px4_listener.getsockname()[1] if px4_listener else None)
        due = busy_at = time.monotonic()
        while not until():
            try:
                # PX4's timeout restarts with each client request, since a client may be withholding PX4's reply.
                waiting = twin.px4 and not twin.px4.has_answered() and time.monotonic() < busy_at + PATIENCE_S
                if not (twin.paused or waiting) and time.monotonic() >= due:
                    twin.step()
                    after_step()
                    busy_at = time.monotonic()
                    due = max(due + STEP_S, busy_at - _MAX_CATCH_UP_S)
            except RigError:  # PX4 has disconnected
                twin.reset()
                waiting = False
            if px4_listener and not twin.px4 and select.select([px4_listener], [], [], 0)[0]:
                twin.take_px4(px4_listener.accept()[0])
            calls.answer_continued()
            idle_s = 0.05 if twin.paused or waiting else due - time.monotonic()
            for request in self._listener.requests(idle_s, [twin.px4_link] if waiting and twin.px4_link else []):
                calls.answer(request)
                busy_at = time.monotonic()


class _Calls:
    """Dispatches requests to the public methods of the four groups of calls."""

    def __init__(self, twin: Twin, px4_port: int | None) -> None:
        groups = WorldCalls(twin, px4_port), FlightCalls(twin), SensorCalls(twin), CameraCalls(twin)
        self._calls = {name: getattr(group, name) for group in groups for name in dir(group) if name[0] != "_"}
        self._twin, self._vehicle = twin, ""
        self._continuing: list[Request] = []

    def answer(self, request: Request) -> None:
        if request.name not in self._calls:
            request.reply(error=f"Veilwing's twin does not have AirSim's call {request.name}.")
            return
        try:
            result = self._invoke(self._calls[request.name], request.arguments)
        except Exception as error:  # one client's mistake must not stop the server for the others
            cause = str(error) if isinstance(error, InputError) else f"bad arguments ({type(error).__name__}: {error})"
            request.reply(error=f"{request.name}: {cause}")
            return
        if request.name == "reset":
            self._vehicle = ""
        if isinstance(result, Command):
            self._twin.motion.start(result, request.reply)
        elif request.name.startswith("simContinueFor"):
            self._continuing.append(request)
        else:
            request.reply(result)

    def answer_continued(self) -> None:
        """Replies to pending simContinueFor* calls once their interval has elapsed, as AirSim does."""
        while self._continuing and (self._twin.paused or self._twin.pause_at_us == math.inf):
            self._continuing.pop().reply()

    def _invoke(self, call: Callable[..., Any], arguments: list[Any]) -> Any:
        """Checks the vehicle name, then calls the method. The vehicle also accepts the first other name it is given."""
        named = inspect.signature(call).bind(*arguments).arguments.get("vehicle")
        named = "" if named == VEHICLE else named
        self._vehicle = self._vehicle or named or ""
        if named and named != self._vehicle:
            raise InputError(f"The twin has one vehicle, which has been called {self._vehicle}, and no {named}.")
        return call(*arguments)
