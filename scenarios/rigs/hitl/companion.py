"""The simulator's client for the companion computer in a HIL session."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from veilwing.core.errors import InputError, RigError
from veilwing.core.frames import RawFrame
from veilwing.core.imu import ImuBuffer
from veilwing.core.mailbox import Mailbox
from veilwing.core.thread_group import ThreadGroup
from veilwing.hil.companion.hil_sessions import GRACE_S, RESTARTED, SILENCE_S
from veilwing.hil.transport.codec import encode_pixels
from veilwing.hil.transport.messages import Begin, End, Imu, Outcome, Ping, Progress
from veilwing.hil.transport.websocket import LinkDown, MessageSocket, connect_to_companion, host_and_port, link_token

_START_S = 330.0  # for SLAM to read its vocabulary
_PING_S = 0.2


class Companion:
    """A connection to the companion, which sends frames, receives results and reconnects after a dropout."""

    def __init__(self, address: str, token_file: Path | None, anonymizer: str) -> None:
        """Checks the companion's setup. It must run `anonymizer`, with which the scorer will redraw faces."""
        self.progress = Progress()
        self.lost = self.dropped_out = False
        self._address, self._token = address, link_token(token_file)
        self._threads, self._frames = ThreadGroup(), Mailbox[RawFrame]()
        self._imu = ImuBuffer()
        with connect_to_companion(address, "check", self._token) as (_, hello):
            self.description, self.vision_delay_us = hello.rig, hello.vision_delay_us
        host = socket.gethostbyname(host_and_port(address)[0]) if hello.relay_port else ""
        self.relay = (host, hello.relay_port) if hello.relay_port else None
        if not hello.simulated:
            raise RigError(f'The companion at {address} is set up for a real flight. Give it source = "simulator".')
        if hello.rig["slam"] == "none":
            raise RigError(f"The companion at {address} runs no SLAM. Choose a [slam] system in its file.")
        if hello.rig["anonymizer"] != anonymizer:
            raise InputError(
                f"The companion runs {hello.rig['anonymizer']}, and this run would score {anonymizer}. "
                "Give it the companion's file as --config, or the same --anonymizer, --region and --weights."
            )

    def begin(self, begin: Begin, take: Callable[[Outcome], None]) -> None:
        """Starts the session in the background. `take` is called with each frame's outcome, on the receiving thread."""
        self._threads.start(partial(self._keep_session, begin, take))

    def send_frame(self, frame: RawFrame, imu: np.ndarray) -> None:
        """Queues a frame and the IMU samples up to it. The frame replaces any that has not been sent yet."""
        self._imu.extend(imu)
        self._frames.put(frame)

    def check(self) -> None:
        """Raises any error that the companion has reported or a background thread has hit."""
        self._threads.check()

    def close(self) -> None:
        """Ends the session, and stops the background threads."""
        self._threads.close()

    def _keep_session(self, begin: Begin, take: Callable[[Outcome], None]) -> None:
        stopping, heard_at, timeout_s = self._threads.stopping, time.monotonic(), _START_S
        while not stopping.is_set() and not self.lost:
            with suppress(LinkDown), connect_to_companion(self._address, "simulator", self._token) as (connection, _):
                self.dropped_out = begin.again
                connection.send(begin)
                self._threads.start(partial(self._send, connection))
                while not self.lost:
                    message = connection.receive(timeout_s)
                    if isinstance(message, Outcome):
                        take(message)
                    elif isinstance(message, Progress) and message.error:
                        self.lost = message.error == RESTARTED
                        if not (self.lost or stopping.is_set()):
                            raise RigError(f"On the companion: {message.error}")
                    elif isinstance(message, Progress):
                        self.progress, begin = message, replace(begin, again=True)
                    heard_at, timeout_s = time.monotonic(), SILENCE_S
            self.lost |= time.monotonic() - heard_at > GRACE_S
            stopping.wait(_PING_S)

    def _send(self, connection: MessageSocket) -> None:
        while connection.open and not self._threads.stopping.is_set():
            frame = self._frames.take(_PING_S)
            if frame:
                connection.send(Imu(self._imu.take().tolist()))
            connection.send(encode_pixels(frame) if frame else Ping(0))
        connection.send(End())
