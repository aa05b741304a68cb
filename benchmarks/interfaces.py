"""The time of each interface, beside that of commit 62d2e67. Run it on an idle machine.

python -m benchmarks.interfaces OTHER_PYTHON PEOPLE_DIR OUT_DIR [PART...]

OTHER_PYTHON has that commit installed, and both need pytest and cosysairsim. The parts are named in `main`.
`replay` needs what `record` has written.
"""

from __future__ import annotations

import re
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import programs
from benchmarks.group_scene import group_frames
from benchmarks.timing import timed

_GROUP_FRAMES = 60


def wall_seconds(arguments: list[str], python: str, folder: Path) -> float:
    """The wall time of a Python process, which may end in a failed verdict."""
    return timed([python, *arguments], worst_exit=1, folder=folder).seconds


def printed_seconds(arguments: list[str], python: str, folder: Path) -> float:
    """The time that a program measures itself."""
    return float(timed([python, "-c", *arguments], folder=folder).printed)


def onboard_seconds(people: int, python: str, folder: Path) -> float:
    """The mean time to anonymize a stereo frame of a group. Both checkouts get the same frames."""
    if not (path := folder.parent.absolute() / f"group-{people}.npz").exists():
        frames = group_frames(people, "zed-720", _GROUP_FRAMES, 3.2)
        np.savez(path, times_us=[each.time_us for each in frames], images=[each.images for each in frames])
    return printed_seconds([programs.ONBOARD, str(path)], python, folder)


def airsim_seconds(python: str, folder: Path) -> float:
    """The mean time for one uncompressed picture from the AirSim server."""
    import cosysairsim

    command = [python, "-m", "veilwing", "serve", "lab-walk", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as server:
        try:
            assert server.stdout
            client = cosysairsim.MultirotorClient(port=int(re.findall(r":(\d+)", server.stdout.readline())[0]))
            request = [cosysairsim.ImageRequest("front_left", cosysairsim.ImageType.Scene, False, False)]
            client.simGetImages(request)
            started = time.perf_counter()
            for _ in range(programs.STEPS):
                client.simGetImages(request)
            return (time.perf_counter() - started) / programs.STEPS
        finally:
            server.terminate()


def main(other_python: str, people_dir: str, out_dir: str, *chosen: str) -> None:
    def command(*words: str) -> Callable[[str, Path], float]:
        return partial(wall_seconds, ["-m", "veilwing", *words])

    parts: dict[str, Callable[[str, Path], float]] = {
        "short": command("run", "short.py", "--out", "short"),
        "python": partial(wall_seconds, ["-c", programs.RUN_FROM_PYTHON]),
        "pytest": partial(wall_seconds, ["-m", "pytest", "test_short.py"]),
        "run": command("run", "lab-walk", "--out", "run"),
        "record": command("run", "lab-walk", "--record", "--out", "record"),
        "replay": command("replay", "record", "--out", "replay"),
        "evaluate": command("evaluate", str(Path(people_dir).absolute()), "--method", "semantic", "--out", "eval"),
        "gym": partial(printed_seconds, [programs.GYM]),
        "airsim": airsim_seconds,
        "onboard-3": partial(onboard_seconds, 3),
        "onboard-30": partial(onboard_seconds, 30),
        "render": partial(printed_seconds, [programs.RENDER]),
    }
    sides = [(other_python, Path(out_dir, "other")), (sys.executable, Path(out_dir, "ours"))]
    for python, folder in sides:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "short.py").write_text(programs.SHORT_FLIGHT)
        (folder / "test_short.py").write_text(programs.TEST)
        parts["short"](python, folder)  # fills the caches that only a first run builds
    for name in chosen or parts:
        other, ours = (parts[name](*side) for side in sides)
        print(f"{name}: {ours:.3g} s against {other:.3g} s, {other / ours:.2f} times as fast", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
