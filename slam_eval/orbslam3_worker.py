"""The ORB-SLAM3 worker: `python -m slam_eval.orbslam3_worker VOCABULARY SETTINGS mono|stereo|rgbd`.

It is a process of its own because ORB-SLAM3 is GPL, keeps its intrinsics in globals, and may crash.
"""

from __future__ import annotations

import ctypes
import os
import signal
import socket
import sys
import threading
from pathlib import Path

import numpy as np

from slam_eval.protocol import READY, REPLY, REQUEST

_GREY, _METRES = np.dtype("u1"), np.dtype("<f4")
_SENSORS: dict[str, tuple[str, str, list[np.dtype]]] = {
    "mono": ("MONOCULAR", "track_monocular", [_GREY]),
    "stereo": ("STEREO", "track_stereo", [_GREY, _GREY]),
    "rgbd": ("RGBD", "track_rgbd", [_GREY, _METRES]),
}


def newest_thread() -> int:
    return int(list(Path("/proc/self/task").iterdir())[-1].name)


def outlive(thread: int) -> object:
    """If that thread aborts, it is left waiting and the rest go on. Keep the result alive."""

    @ctypes.CFUNCTYPE(None, ctypes.c_int)
    def on_abort(_: int) -> None:
        if threading.get_native_id() == thread:
            print("Loop closing has aborted. Tracking goes on without it.", flush=True)
            threading.Event().wait()

    ctypes.CDLL(None).signal(signal.SIGABRT, on_abort)
    return on_abort


def main(vocabulary: str, settings: str, sensor: str) -> None:
    try:
        import pyorbslam3
    except ModuleNotFoundError:
        sys.exit("pyorbslam3 is not installed. It needs x86-64 Linux and Python 3.9 to 3.13")
    except ImportError as error:
        sys.exit(f"{error}. Run: sudo apt-get install libegl1 libgl1 libopengl0 libsm6 libice6 libxext6")
    kind, method, pixel_types = _SENSORS[sensor]
    track = getattr(pyorbslam3.Slam(vocabulary, settings, getattr(pyorbslam3.Sensor, kind)), method)
    # The last thread that it starts closes loops. Its Sim3 solver divides by zero where it finds no rotation at all.
    _guard = outlive(newest_thread())
    channel = socket.socket(fileno=0)
    incoming = channel.makefile("rb")
    channel.sendall(READY)
    while header := incoming.read(REQUEST.size):
        time_us, width, height = REQUEST.unpack(header)
        images = [np.frombuffer(incoming.read(each.itemsize * width * height), each) for each in pixel_types]
        result = track(*(image.reshape(height, width) for image in images), time_us / 1e6)
        tracking = result.state == pyorbslam3.TrackingState.OK and result.pose_wc is not None
        channel.sendall(REPLY.pack(tracking, *np.ravel(result.pose_wc[:3] if tracking else np.zeros(12))))
    os._exit(0)  # ORB-SLAM3's own shutdown can wait on its threads for ever


if __name__ == "__main__":
    main(*sys.argv[1:])
