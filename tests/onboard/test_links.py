import os
import queue
import socket
import threading
import time
from contextlib import closing

import pytest

from veilwing.core.errors import InputError
from veilwing.hil.config import Fence
from veilwing.hil.transport import mavlink_links
from veilwing.hil.transport.mavlink_links import open_link
from veilwing.hil.transport.messages import Hello, Pixels
from veilwing.hil.transport.websocket import connect_to_companion, serve_companion


def first_of(read):
    for _ in range(500):
        if data := read():
            return data
        time.sleep(0.01)


def test_a_serial_device_is_opened_again_when_it_comes_back(tmp_path):
    device = tmp_path / "usb-PX4_FMU_v5.x_0-if00"
    with closing(open_link(f"{device}:57600")) as link:
        assert "no such device" in link.last_error
        for word in (b"first boot", b"second boot"):
            board, port = os.openpty()
            device.symlink_to(os.ttyname(port))
            first_of(lambda: link.read() or not link.last_error)
            os.write(board, word)
            assert first_of(link.read) == word
            link.write(word.upper())
            assert os.read(board, 99) == word.upper()
            assert "another program" in open_link(str(device)).last_error
            device.unlink()
            os.close(board), os.close(port)
            assert first_of(lambda: link.read() or link.last_error)


def test_udp_keeps_its_partner_until_that_falls_silent(monkeypatch):
    with closing(open_link("udp:127.0.0.1:0")) as link:
        one, other = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
        for sender, word in ((one, b"a"), (other, b"b"), (one, b"c")):
            sender.sendto(word, ("127.0.0.1", link.port))
        assert link.read() == b"ac"
        monkeypatch.setattr(mavlink_links, "_PARTNER_S", 0)
        other.sendto(b"d", ("127.0.0.1", link.port))
        assert link.read() == b"d"
        link.write(b"e")
        assert other.recv(9) == b"e"


def test_an_address_of_no_known_kind_is_refused():
    with pytest.raises(InputError, match="udp:HOST:PORT"):
        open_link("tcp:somewhere")


def test_two_ends_that_send_large_frames_at_once_both_receive():
    """Each frame is larger than what TCP buffers, so neither end can finish sending unless the other one reads."""
    frame, token, arrived = Pixels(0, (1, 1, 1, 3), os.urandom(2**24)), "t" * 16, queue.Queue()

    def exchange(link):
        threading.Thread(target=lambda: [link.send(frame) for _ in range(3)], daemon=True).start()
        arrived.put([link.receive(10) == frame for _ in range(3)])

    def companion(_, link):
        link.send(Hello({}, Fence(), [], True, None, 0))
        exchange(link)
        link.receive(30)  # until the other end leaves

    with serve_companion("127.0.0.1", 0, token, companion) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with connect_to_companion(f"127.0.0.1:{server.socket.getsockname()[1]}", "simulator", token) as (link, _):
            exchange(link)
            assert [arrived.get(timeout=10) for _ in range(2)] == [[True] * 3] * 2
