"""The time of each interface, beside that of another checkout. Run it on an idle machine.

python -m benchmarks.interfaces OTHER_PYTHON PEOPLE_DIR OUT_DIR [run] [replay] [evaluate] [gym] [airsim]

OTHER_PYTHON has the other Veilwing installed. `replay` needs what `run` has recorded, and `airsim` needs cosysairsim.
"""

from __future__ import annotations

import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.timing import timed

_STEPS = 40
_GYM = f"""
import time, gymnasium, veilwing
env = gymnasium.make("veilwing/Patrol-v0", settings=["camera=zed-vga"])
env.reset(seed=0)
started = time.perf_counter()
for _ in range({_STEPS}):
    env.step([0, -0.4, 0, 0.33])
print((time.perf_counter() - started) / {_STEPS})
env.close()
"""


def command_seconds(python: str, folder: Path, *arguments: str) -> float:
    """The wall time of a Veilwing command, which may end in a failed verdict."""
    return timed([python, "-m", "veilwing", *arguments], worst_exit=1, folder=folder).seconds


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
            for _ in range(_STEPS):
                client.simGetImages(request)
            return (time.perf_counter() - started) / _STEPS
        finally:
            server.terminate()


def main(other_python: str, people_dir: str, out_dir: str, *chosen: str) -> None:
    people = str(Path(people_dir).absolute())
    parts: dict[str, Callable[[str, Path], float]] = {
        "run": lambda *where: command_seconds(*where, "run", "lab-walk", "--record", "--out", "run"),
        "replay": lambda *where: command_seconds(*where, "replay", "run", "--out", "replay"),
        "evaluate": lambda *where: command_seconds(*where, "evaluate", people, "--method", "semantic", "--out", "eval"),
        "gym": lambda python, folder: float(timed([python, "-c", _GYM], folder=folder).printed),
        "airsim": airsim_seconds,
    }
    sides = [(other_python, Path(out_dir, "other")), (sys.executable, Path(out_dir, "ours"))]
    for _, folder in sides:
        folder.mkdir(parents=True, exist_ok=True)
    for name in chosen or parts:
        other, ours = (parts[name](*side) for side in sides)
        print(f"{name}: {ours:.3g} s against {other:.3g} s, {other / ours:.2f} times as fast", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
