"""`veilwing onboard`: the camera, the onboard loop, the autopilot and the link, each on threads of its own."""

from __future__ import annotations

import logging
import platform
import time
from contextlib import ExitStack, closing
from functools import partial
from importlib import metadata
from typing import Callable

from veilwing.core.clock import now_us
from veilwing.core.files import cache_dir
from veilwing.core.thread_group import ThreadGroup, disable_core_dumps
from veilwing.core.threads import single_threaded_libraries
from veilwing.hil.cameras.feed import feed
from veilwing.hil.companion.downlink import Downlink
from veilwing.hil.companion.flight_loop import FlightLoop
from veilwing.hil.companion.hil_sessions import HilSessions
from veilwing.hil.config import SIMULATOR, OnboardConfig
from veilwing.hil.flight.pending_reboot import PendingReboot
from veilwing.hil.perception.drivers import run_in_real_time
from veilwing.hil.perception.pipeline import OnboardOutput, Stamp
from veilwing.hil.perception.real_time import RealTimePerception
from veilwing.hil.transport.mavlink_links import SerialLink, UdpLink, open_link
from veilwing.hil.transport.messages import Hello, Ping, Pong, Status
from veilwing.hil.transport.websocket import MessageSocket, link_token, serve_companion

_NO_FRAMES_US = 2_000_000
_log = logging.getLogger(__name__)


def serve(config: OnboardConfig, ready: Callable[[str], None]) -> None:
    """Until Ctrl-C. `ready` gets the address of the link."""
    disable_core_dumps()
    token = link_token(config.link.token_file)
    with ExitStack() as stack:
        stack.enter_context(single_threaded_libraries())
        slam = config.slam if config.camera.stereo else None
        perception = stack.enter_context(closing(RealTimePerception(config.anonymizer, slam)))
        link = stack.enter_context(closing(open_link(config.autopilot.link)))
        threads = stack.enter_context(closing(ThreadGroup()))
        companion = _Companion(config, perception, link, threads)
        server = stack.enter_context(
            serve_companion(config.link.host, config.link.port, token, companion.serve_connection)
        )
        threads.start(server.serve_forever)
        for part, what in perception.description.items():
            _log.info("%s: %s", part, what)
        ready(f"{config.link.host}:{server.socket.getsockname()[1]}")
        threads.wait()


class _Companion:
    def __init__(
        self, config: OnboardConfig, perception: RealTimePerception, link: UdpLink | SerialLink, threads: ThreadGroup
    ) -> None:
        self._perception, self._link, self._frame_us = perception, link, 0
        self._downlink = Downlink(threads, config.failsafe.station_lost_s)
        simulated = config.camera.source == SIMULATOR
        # A HIL session reboots the board by itself.
        pending_reboot = PendingReboot(None if simulated else cache_dir() / "pending-reboot.json")
        self._flight_loop = FlightLoop(config, link, self._downlink.send_answer, pending_reboot)
        self._sessions = HilSessions(self._flight_loop, perception, threads, config.anonymizer.plugin_folder)
        machine = f"{platform.machine()}, Python {platform.python_version()}, veilwing {metadata.version('veilwing')}"
        self._hello = Hello(
            {**perception.description, "companion": machine},
            config.fence,
            self._flight_loop.patrol_points,
            simulated,
            link.port if isinstance(link, UdpLink) else None,
            config.autopilot.vision_delay_us,
        )
        threads.start(partial(self._flight_loop.run, threads.stopping))
        perception.pipeline.on_frame, perception.pipeline.on_output = self._downlink.send_frame, self._done
        run_in_real_time(perception.pipeline, threads)
        if not simulated:  # a HIL session is scored on one map
            perception.pipeline.slam.allows_new_map = self._flight_loop.allows_new_map
            self._flight_loop.on_imu(perception.pipeline.slam.add_imu)
            threads.start(partial(feed, config.camera, perception, threads.stopping))

    def serve_connection(self, role: str, connection: MessageSocket) -> None:
        connection.send(self._hello)
        if role == "station":
            self._downlink.serve_connection(connection, self._flight_loop, self._status)
        elif role == "simulator" and self._hello.simulated:
            self._sessions.serve_connection(connection)
        else:  # a check, which must not count as a station
            while isinstance(ping := connection.receive(5), Ping):
                connection.send(Pong(ping.sent_us, now_us(), time.time()))
                connection.send(self._status())

    def _done(self, stamp: Stamp, output: OnboardOutput) -> None:
        if output.skipped:
            return
        self._frame_us = max(self._frame_us, stamp.captured_us)
        self._flight_loop.on_slam_pose(stamp.captured_us, output.pose)
        self._flight_loop.observe(output)
        self._sessions.report(stamp, output)

    def _status(self) -> Status:
        problems = self._perception.pipeline.problems()
        if now_us() - self._frame_us > _NO_FRAMES_US:
            problems.append("No frames come from the camera.")
        if isinstance(self._link, SerialLink) and self._link.last_error:
            problems.append(self._link.last_error)
        return self._flight_loop.status(problems)
