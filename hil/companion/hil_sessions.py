"""The companion's side of a HIL session: it receives the simulator's plan and frames, and returns the results."""

from __future__ import annotations

import logging
import threading
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from veilwing.core.clock import now_us
from veilwing.core.errors import VeilwingError
from veilwing.core.frames import RawFrame
from veilwing.core.imu import imu_rows
from veilwing.core.mailbox import Mailbox
from veilwing.core.thread_group import ThreadGroup
from veilwing.hil.companion.flight_loop import FlightLoop
from veilwing.hil.flight.plan import FlightPlan
from veilwing.hil.perception.pipeline import OnboardOutput, Stamp
from veilwing.hil.perception.real_time import RealTimePerception
from veilwing.hil.transport.codec import decode_pixels, encode_outcome, steps_in
from veilwing.hil.transport.messages import Begin, End, Imu, Pixels, Progress
from veilwing.hil.transport.websocket import LinkDown, MessageSocket
from veilwing.slam_eval.backends.settings import SlamCamera

SILENCE_S = 3.0
GRACE_S = 6.0  # how long a session waits for the simulator to reconnect
RESTARTED = "It has restarted, or has given the session up."
_PROGRESS_S = 0.05
_log = logging.getLogger(__name__)


class HilSessions:
    """Serves one HIL session at a time, and lets the simulator resume it after a dropout."""

    def __init__(
        self, flight_loop: FlightLoop, perception: RealTimePerception, threads: ThreadGroup, policies: Path | None
    ) -> None:
        """`policies` is the folder in which a policy's file is looked for first."""
        self._policies = policies
        self._flight_loop, self._perception, self._threads = flight_loop, perception, threads
        self._lock = threading.Lock()  # each connection has a thread of its own
        self._session = ""
        self._connection: MessageSocket | None = None
        self._outputs: Mailbox[tuple[int, OnboardOutput, int]] = Mailbox(4)

    def report(self, stamp: Stamp, output: OnboardOutput) -> None:
        """Queues a frame's pipeline output for the simulator, if one is connected."""
        if self._connection and self._connection.open:
            self._outputs.put((stamp.time_us, output, now_us() - stamp.captured_us))

    def serve_connection(self, connection: MessageSocket) -> None:
        """Serves one simulator connection on the calling thread, until the session ends or the link is lost."""
        begin = connection.receive(SILENCE_S)
        if not isinstance(begin, Begin):
            return
        with self._lock:
            error = self._take_up(begin, connection)
        if error:
            connection.send(Progress(error=error))
            connection.receive(SILENCE_S)  # the simulator disconnects once it has read the error
            return
        self._threads.start(partial(self._send, connection, self._outputs))
        try:
            while not isinstance(message := connection.receive(SILENCE_S), End):
                if isinstance(message, Pixels):
                    self._perception.pipeline.submit(RawFrame(message.time_us, decode_pixels(message)), now_us())
                elif isinstance(message, Imu):
                    self._perception.pipeline.slam.add_imu(imu_rows(message.samples))
        except LinkDown:
            connection.abort()
            self._threads.stopping.wait(GRACE_S)
        with self._lock:
            if self._connection is connection:  # no new connection has resumed the session
                self._flight_loop.end()
                self._session = ""
                _log.info("The HIL session has ended.")

    def _take_up(self, begin: Begin, connection: MessageSocket) -> str | None:
        if begin.again and begin.session != self._session:
            return RESTARTED
        if self._connection and self._connection.open:
            if not begin.again and self._session:
                return "It is in another HIL session."
            self._connection.abort()
        self._connection, self._outputs = connection, Mailbox(4)
        if not begin.again:
            self._session = begin.session
            try:
                self._flight_loop.end()
                stereo = SlamCamera.of(begin.camera, begin.rate_hz)
                self._perception.begin(stereo.size, stereo, begin.seed, begin.calibration)
                if error_text := self._perception.pipeline.slam.start_error:
                    return error_text
                plan = FlightPlan(steps_in(begin.steps, self._policies)) if begin.steps else None
                self._flight_loop.begin(plan, begin.gps, begin.camera)
            except VeilwingError as error:
                return str(error)
            _log.info("A HIL session has begun.")
        return None

    def _send(self, connection: MessageSocket, outputs: Mailbox[tuple[int, OnboardOutput, int]]) -> None:
        while connection.open:
            if done := outputs.take(_PROGRESS_S):
                connection.send(encode_outcome(*done))
            pipeline, progress = self._perception.pipeline, self._flight_loop.progress()
            problems = progress.problems + pipeline.problems()
            connection.send(replace(progress, slam_failure=pipeline.slam.failure, problems=problems))
