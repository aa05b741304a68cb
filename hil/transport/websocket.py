"""The link to the companion computer: typed msgpack messages over a WebSocket, authenticated by a shared token."""

from __future__ import annotations

import hmac
import logging
import os
import secrets
import select
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Callable, Iterator, Optional
from urllib.parse import urlsplit

import msgspec
from platformdirs import user_config_path
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.http11 import Request, Response
from websockets.sync.client import connect
from websockets.sync.connection import Connection
from websockets.sync.server import Server, ServerConnection, serve

from veilwing.core.errors import InputError, RigError
from veilwing.hil.config import LINK_PORT
from veilwing.hil.transport.messages import Hello, Message

_PROTOCOL = "/2/"  # before the role
_MAX_MESSAGE_BYTES = 2**25
_CONNECT_TIMEOUT_S = 3.0
_MIN_TOKEN_LENGTH = 16
_decode = msgspec.msgpack.Decoder(Message).decode

Checker = Callable[[ServerConnection, Request], Optional[Response]]
_QUIET = logging.Logger("websockets", logging.CRITICAL)  # at lower levels it logs the traffic


class LinkDown(RigError):
    """The connection failed, closed or timed out. Reconnecting may help."""

    pass


class Refused(RigError):
    """The server rejected the token or the protocol version. Retrying will not help."""


def link_token(path: Path | None) -> str:
    """Returns the token from `path`, else VEILWING_TOKEN, else a user config file that is created on first use."""
    given = None if path else os.environ.get("VEILWING_TOKEN")
    if not (path or given):
        path = user_config_path("veilwing", ensure_exists=True) / "token"
        with suppress(FileExistsError), open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(secrets.token_urlsafe(24) + "\n")
    try:
        token = (path.read_text("utf-8-sig", "replace") if path else given or "").strip()
    except OSError as error:
        raise InputError(f"The token file {path} cannot be read: {error.strerror}.") from error
    if len(token) < _MIN_TOKEN_LENGTH or not (token.isascii() and token.isprintable()):
        raise InputError(
            f"{path or 'VEILWING_TOKEN'} must hold one line of {_MIN_TOKEN_LENGTH} or more ASCII characters."
        )
    return token


def is_token(given: str, token: str) -> bool:
    """Returns whether `given` equals `token`, compared in constant time."""
    return hmac.compare_digest(given.encode(errors="replace"), token.encode())


def host_and_port(address: str) -> tuple[str, int]:
    """Parses a companion's HOST or HOST:PORT address. The port defaults to `LINK_PORT`."""
    with suppress(ValueError):
        if (parts := urlsplit(f"//{address}")).hostname and not parts.path:
            return parts.hostname, parts.port or LINK_PORT
    raise InputError(f"A companion's address is HOST or HOST:PORT, not '{address}'.")


class MessageSocket:
    """A WebSocket connection that carries msgpack-encoded `Message`s."""

    def __init__(self, connection: Connection) -> None:
        self.open, self._connection = True, connection
        self._sending = threading.Lock()  # `websockets` refuses a second message while one is sent in fragments

    def send(self, message: Message) -> None:
        """Sends a message, which may block on the network. A failure is raised by the next `receive`."""
        try:
            with self._sending:
                self._connection.send(self._fragments(msgspec.msgpack.encode(message)))
        except (OSError, ValueError, WebSocketException):  # polling a closed socket raises ValueError
            self.abort()

    def receive(self, timeout_s: float) -> Message:
        """Returns the next message. Raises `LinkDown` on a timeout, a closed connection or a malformed message."""
        try:
            message: Message = _decode(self._connection.recv(timeout_s))  # type: ignore[arg-type]
        except (OSError, WebSocketException, msgspec.DecodeError, TypeError) as error:
            raise LinkDown("The link to the companion is down.") from error
        return message

    def abort(self) -> None:
        """Shuts the socket down without the closing handshake, which would block on a dead network."""
        self.open = False
        with suppress(OSError):
            self._connection.socket.shutdown(socket.SHUT_RDWR)

    def _fragments(self, data: bytes) -> Iterator[bytes]:
        """Yields each fragment once it fits into the socket's buffer, of which a writable socket has a third free.

        `websockets` does not read while it blocks on a write, so two ends that each sent a frame would deadlock.
        """
        tcp, writable, start = self._connection.socket, select.poll(), 0
        writable.register(tcp, select.POLLOUT)
        while start < len(data):
            writable.poll()
            end = start + tcp.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF) // 8
            yield data[start:end]
            start = end


def websocket_server(host: str, port: int, handle: Callable[[ServerConnection], None], check: Checker) -> Server:
    """Returns a bound WebSocket server. `check` may answer an HTTP request itself, instead of upgrading it."""
    try:
        return serve(
            handle, host, port, process_request=check, compression=None, max_size=_MAX_MESSAGE_BYTES, logger=_QUIET
        )
    except OSError as error:
        raise RigError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error


def serve_companion(host: str, port: int, token: str, handle: Callable[[str, MessageSocket], None]) -> Server:
    """Returns the companion's token-checking server. `handle` gets each client's role and socket on its own thread."""

    def check(connection: ServerConnection, request: Request) -> Response | None:
        if not any(is_token(each, f"Bearer {token}") for each in request.headers.get_all("Authorization")):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "")
        return None if request.path.startswith(_PROTOCOL) else connection.respond(HTTPStatus.NOT_FOUND, "")

    def serve_client(connection: ServerConnection) -> None:
        assert connection.request
        message_socket = MessageSocket(connection)
        try:
            with suppress(LinkDown):
                handle(connection.request.path[len(_PROTOCOL) :], message_socket)
        finally:
            message_socket.abort()

    return websocket_server(host, port, serve_client, check)


@contextmanager
def connect_to_companion(address: str, role: str, token: str) -> Iterator[tuple[MessageSocket, Hello]]:
    """Connects in the given role and yields the socket with the companion's `Hello`.

    Raises `Refused` if it is rejected, and `LinkDown` if nothing answers.
    """
    with ExitStack() as stack:
        try:
            tcp = stack.enter_context(socket.create_connection(host_and_port(address), _CONNECT_TIMEOUT_S))
            tcp.settimeout(None)
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            websocket = connect(
                f"ws://{address}{_PROTOCOL}{role}",
                sock=tcp,
                additional_headers={"Authorization": f"Bearer {token}"},
                compression=None,
                open_timeout=_CONNECT_TIMEOUT_S,
                max_size=_MAX_MESSAGE_BYTES,
                logger=_QUIET,
            )
            message_socket = MessageSocket(stack.enter_context(websocket))
        except InvalidStatus as error:
            if error.response.status_code == HTTPStatus.UNAUTHORIZED:
                raise Refused(
                    f"The companion at {address} has another token. Give its own with --token-file."
                ) from None
            raise Refused(f"What answers at {address} is not this release of `veilwing onboard`.") from None
        except (OSError, WebSocketException, EOFError) as error:
            raise LinkDown(
                f"No companion answers at {address} ({error}). Start `veilwing onboard` there, with a [link] host "
                "that this machine can reach."
            ) from error
        stack.callback(message_socket.abort)
        hello = message_socket.receive(_CONNECT_TIMEOUT_S)
        assert isinstance(hello, Hello)
        yield message_socket, hello
