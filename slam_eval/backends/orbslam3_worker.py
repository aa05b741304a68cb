"""The ORB-SLAM3 worker: `python -m veilwing.slam_eval.backends.orbslam3_worker VOCABULARY SETTINGS mono|stereo|rgbd`.

It is a process of its own because ORB-SLAM3 is GPL, keeps its intrinsics in globals, and may crash.
"""

from __future__ import annotations

import ctypes
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Sequence

import numpy as np

from veilwing.slam_eval.backends.protocol import LOOP_CLOSING_DEAD
from veilwing.slam_eval.backends.worker_loop import answer_requests

_SENSORS = {
    "mono": ("MONOCULAR", "track_monocular"),
    "stereo": ("STEREO", "track_stereo"),
    "rgbd": ("RGBD", "track_rgbd"),
}


def newest_thread() -> int:
    """Returns the native ID of the thread that this process started last."""
    return int(list(Path("/proc/self/task").iterdir())[-1].name)


class LoopClosingGuard:
    """A SIGABRT handler that blocks the loop-closing thread if it aborts, so that the other threads go on."""

    def __init__(self, thread: int) -> None:
        self.aborted = False
        self._thread = thread
        # Installed through libc, because Python's own handlers run in the main thread and too late to stop abort().
        self._handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(self._on_abort)
        ctypes.CDLL(None).signal(signal.SIGABRT, self._handler)

    def _on_abort(self, _: int) -> None:
        if threading.get_native_id() == self._thread:
            self.aborted = True
            print("Loop closing has aborted. Tracking goes on without it.", flush=True)
            threading.Event().wait()


def main(vocabulary: str, settings: str, sensor: str) -> None:
    """Starts ORB-SLAM3 and answers tracking requests on standard input's socket until it closes."""
    try:
        import pyorbslam3
    except ModuleNotFoundError:
        sys.exit("pyorbslam3 is not installed. It needs x86-64 Linux and Python 3.9 to 3.13")
    except ImportError as error:
        sys.exit(f"{error}. Run: sudo apt-get install libegl1 libgl1 libopengl0 libsm6 libice6 libxext6")
    kind, method = _SENSORS[sensor]
    track = getattr(pyorbslam3.Slam(vocabulary, settings, getattr(pyorbslam3.Sensor, kind)), method)
    # The last thread that it starts closes loops. Its Sim3 solver divides by zero where it finds no rotation at all.
    loop_closing = LoopClosingGuard(newest_thread())

    def pose_of(time_us: int, images: Sequence[np.ndarray], _: np.ndarray) -> np.ndarray | None:
        result = track(*images, time_us / 1e6)
        return result.pose_wc if result.state == pyorbslam3.TrackingState.OK else None

    answer_requests(sensor, pose_of, flags=lambda: LOOP_CLOSING_DEAD if loop_closing.aborted else 0)
    os._exit(0)  # ORB-SLAM3's own shutdown can wait on its threads for ever


if __name__ == "__main__":
    main(*sys.argv[1:])
