"""The worker of the user's own SLAM, in a process of its own, so that a crash or a hang ends only its map.

Its arguments are the plug-in's name, the caller's `sys.path`, and the protocol's own. The settings are a `SlamCamera`
in JSON.
"""

from __future__ import annotations

import os
import sys
import traceback
from pathlib import Path

import msgspec

from veilwing.core.errors import InputError
from veilwing.core.plugins import importing
from veilwing.slam_eval.backends.plugin import checked_pose
from veilwing.slam_eval.backends.protocol import PLUGIN_FAILED
from veilwing.slam_eval.backends.settings import SlamCamera
from veilwing.slam_eval.backends.worker_loop import answer_requests


def main(name: str, search_path: str, _vocabulary: str, settings: str, sensor: str) -> None:
    """Starts the plug-in, and answers tracking requests until the socket closes."""
    camera = msgspec.json.decode(Path(settings).read_bytes(), type=SlamCamera)
    sys.path[:] = search_path.split(os.pathsep)
    try:
        with importing("SLAM", name, None) as (plugin, _):
            track = plugin(camera)
            answer_requests(sensor, lambda *frame: checked_pose(track(*frame)), takes_imu=True)
    except InputError as error:
        sys.stdout.flush()  # the last line of the log must be the cause
        traceback.print_exc()
        print(*str(error).splitlines(), file=sys.stderr, flush=True)
        os._exit(PLUGIN_FAILED)  # its own threads may never end
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
