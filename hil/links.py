"""MAVLink byte streams to an autopilot outside this process."""

from __future__ import annotations

import socket
from contextlib import suppress


class UdpLink:
    """Listens where PX4 sends unprompted, and answers whoever sent first."""

    def __init__(self, port: int, host: str = "127.0.0.1") -> None:
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((host, port))
        self._socket.setblocking(False)
        self._partner: tuple[str, int] | None = None

    def write(self, data: bytes) -> None:
        if self._partner:
            self._socket.sendto(data, self._partner)

    def read(self) -> bytes:
        received = b""
        with suppress(BlockingIOError):
            while True:
                data, sender = self._socket.recvfrom(65536)
                self._partner = self._partner or sender
                received += data if sender == self._partner else b""
        return received

    def close(self) -> None:
        self._socket.close()
