"""How well a simulated computer predicts a HIL rehearsal: `python -m benchmarks.hil_prediction OUT_DIR [SEED...]`.

The anonymizer has its default settings. The simulator has one half of the cores. The companion, the emulated board and
`veilwing profile` have the other. For each seed it rehearses a light load, profiles, and rehearses a heavy load.
The profile is taken while the twin flies on the board, so that the machine is as busy as in a rehearsal. Each rehearsal
is then simulated from its seed's profile, at the median frame rate that the simulator reached.
"""

from __future__ import annotations

import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np

from veilwing.hil.flight.plan import Hover, Land, Takeoff
from veilwing.scenarios.loading import load_scenario
from veilwing.scenarios.rigs.autopilots import pixhawk
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.runner.simulated_flight import SimulatedFlight

_CORES = sorted(os.sched_getaffinity(0))
_DESKTOP, _COMPANION = _CORES[: len(_CORES) // 2], _CORES[len(_CORES) // 2 :]
_FIGURES = ("skipped_frame_rate", "face_rate", "latency_ms")
_RATE_HZ = 2
_LOADS = {"zed-vga": _RATE_HZ, "zed-720": 6}  # the light one and the heavy one
_SCRIPT = f"""\
from veilwing import *
cast = [walker([(1.2, east)], facing=180, turns=15, seated=True) for east in (-0.3, 0, 0.3)]
flight = [Takeoff(1.0), Hover(20), Land()]
scenario = Scenario(worlds.lab(), cast, flight, [ExposedFaces(at_most=0.05)], camera_hz={_RATE_HZ})
"""

Figures = dict[str, float]


def _command(cores: list[int], *words: str | Path, niceness: int = 0) -> list[str | Path]:
    pinned = "nice", "-n", str(niceness), "taskset", "--cpu-list", ",".join(map(str, cores))
    return [*pinned, sys.executable, "-m", "veilwing", *words]


@contextmanager
def _service(*words: str | Path, niceness: int = 0) -> Iterator[list[str]]:
    """Runs a command on the companion's cores until the block ends, and gives the words of its first line."""
    command = _command(_COMPANION, *words, niceness=niceness)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().split()
        finally:
            process.terminate()


def _figures(cores: list[int], out: Path, *words: str | Path) -> Figures:
    subprocess.run(_command(cores, "run", *words, "--out", out), stdout=subprocess.DEVNULL)
    figures = {name: each["value"] for name, each in json.loads((out / "report.json").read_text())["metrics"].items()}
    # The report's rate is a mean, which the second that the first frame takes to render would lower.
    return figures | {"camera_hz": 1 / float(np.median(np.diff(np.loadtxt(out / "trajectory-truth.tum")[:, 0])))}


def _profile_in_flight(script: Path, usb: str, config: Path, out: Path) -> None:
    scenario = replace(load_scenario(script), camera="zed-vga", flight=[Takeoff(1.0), Hover(600), Land()])
    with (
        pixhawk(usb, None, {}, scenario.airframe) as board,
        closing(TwinRig(scenario, 0, None, board)) as rig,
        subprocess.Popen(_command(_COMPANION, "profile", "--config", config, "-o", out)) as profiler,
    ):
        for _ in SimulatedFlight(scenario, rig, 0).samples():
            if profiler.poll() is not None:
                return
    raise RuntimeError("The flight ended before the profile did.")


def _row(title: str, pairs: list[tuple[Figures, Figures]]) -> str:
    cells = (" / ".join(f"{median(run[name] for run in runs):.2f}" for runs in zip(*pairs)) for name in _FIGURES)
    return " | ".join([title, f"{median(rehearsed['camera_hz'] for rehearsed, _ in pairs):.2f} Hz", *cells])


def compare(folder: Path, seeds: list[str]) -> None:
    """Prints the rehearsed and the simulated figures of each seed, and their medians."""
    folder.mkdir(parents=True, exist_ok=True)
    (script := folder / "hover.py").write_text(_SCRIPT)
    config, rehearsed = folder / "onboard.toml", {}
    with _service("board", niceness=-10) as said:  # a real board never waits for the companion's processor
        usb, telem2 = (word for word in said if word.startswith("/"))
        config.write_text(f'camera.rate_hz = {_RATE_HZ}\nautopilot.link = "{telem2}"\nlink.port = 0\n')
        with _service("onboard", config) as said:
            rig = "--config", config, "--autopilot", "pixhawk", "--device", usb, "--onboard", said[-1]
            for seed in seeds:
                for camera, rate_hz in _LOADS.items():
                    out = folder / f"rehearsed-{camera}-{seed}"
                    load = "--seed", seed, "--set", f"camera={camera}", "--set", f"camera_hz={rate_hz}"
                    rehearsed[camera, seed] = _figures(_DESKTOP, out, script, *load, *rig)
                    if rate_hz == _RATE_HZ:
                        _profile_in_flight(script, usb, config, folder / f"computer-{seed}.json")
    print("rehearsed / simulated:", " | ".join(_FIGURES), flush=True)
    for camera in _LOADS:
        pairs = []
        for seed in seeds:
            reached_hz = rehearsed[camera, seed]["camera_hz"]
            same = "--seed", seed, "--set", f"camera={camera}", "--set", f"camera_hz={reached_hz}"
            computer = "--config", config, "--computer", folder / f"computer-{seed}.json"
            simulated = _figures(_CORES, folder / f"simulated-{camera}-{seed}", script, *same, *computer)
            pairs.append((rehearsed[camera, seed], simulated))
            print(_row(f"{camera}, seed {seed}", pairs[-1:]), flush=True)
        print(_row(f"{camera}, median", pairs), flush=True)


if __name__ == "__main__":
    os.environ["VEILWING_TOKEN"] = secrets.token_urlsafe()
    os.sched_setaffinity(0, _DESKTOP)
    compare(Path(sys.argv[1]), sys.argv[2:] or ["1", "2", "3"])
