"""The ORB-SLAM3 worker: `python -m slam_eval.orbslam3_worker VOCABULARY SETTINGS`.

It is a process of its own because ORB-SLAM3 is GPL, keeps its intrinsics in globals, and may crash.
"""

from __future__ import annotations

import os
import socket
import sys

import numpy as np

from slam_eval.protocol import READY, REPLY, REQUEST


def main(vocabulary: str, settings: str) -> None:
    try:
        import pyorbslam3
    except ModuleNotFoundError:
        sys.exit("pyorbslam3 is not installed. It needs x86-64 Linux and Python 3.9 to 3.13")
    except ImportError as error:
        sys.exit(f"{error}. Run: sudo apt-get install libegl1 libgl1 libopengl0 libsm6 libice6 libxext6")
    slam = pyorbslam3.Slam(vocabulary, settings, pyorbslam3.Sensor.STEREO)
    channel = socket.socket(fileno=0)
    incoming = channel.makefile("rb")
    channel.sendall(READY)
    while header := incoming.read(REQUEST.size):
        time_us, width, height = REQUEST.unpack(header)
        left, right = np.frombuffer(incoming.read(2 * width * height), np.uint8).reshape(2, height, width)
        result = slam.track_stereo(left, right, time_us / 1e6)
        tracking = result.state == pyorbslam3.TrackingState.OK
        channel.sendall(REPLY.pack(tracking, *np.ravel(result.pose_wc[:3])))
    os._exit(0)  # ORB-SLAM3's own shutdown can wait on its threads for ever


if __name__ == "__main__":
    main(*sys.argv[1:])
