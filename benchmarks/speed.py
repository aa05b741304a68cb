"""The time and memory of `veilwing anonymize`, beside deface on the same input. Run it on an idle machine.

python -m benchmarks.speed DEFACE_PROGRAM DATA_DIR OUT_DIR [video] [clips] [4k] [still] [pictures] [longer] [flights]

DATA_DIR holds crowds/ (with boxes.json), video/ and people/lfw/. All times are of whole processes, with their start.
"""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import speed_inputs
from benchmarks.timing import timed
from veilwing.anonymizer.footage.pictures import pictures_under

_VEILWING = [sys.executable, "-m", "veilwing"]
_ANONYMIZE = [*_VEILWING, "anonymize"]
_FRAMES = 240
_LAPS = """
from dataclasses import replace
from veilwing import load_scenario
up, lap, down = (scenario := load_scenario("lab-walk")).flight
scenario = replace(scenario, flight=[up, *[lap] * {laps}, down], camera="zed-vga")
"""


def beside_deface(deface: str, source: Path, out: Path, *regions: str) -> None:
    """Prints the ratio for each region. deface writes beside its input, so it gets a copy."""
    work = out / "work"
    shutil.rmtree(work, ignore_errors=True)
    copy = work / "deface"
    copy.mkdir(parents=True)
    for number, path in enumerate(pictures_under(source) if source.is_dir() else [source]):
        shutil.copyfile(path, copy / f"{number}{path.suffix}")
    theirs = timed([deface, "--backend", "onnxrt", *sorted(copy.iterdir())])
    print(f"{source.name}, deface: {theirs.seconds:.1f} s, {theirs.peak_mb} MB")
    for region in regions or ("head",):
        ours = timed([*_ANONYMIZE, source, "-o", work / f"{region}{source.suffix}", "--region", region])
        ratio = theirs.seconds / ours.seconds
        print(f"{source.name}, {region}: {ours.seconds:.1f} s, {ours.peak_mb} MB, {ratio:.1f} times deface's rate")
        print("  " + " ".join(ours.printed.splitlines()[:2]), flush=True)


def clips(deface: str, data: Path, out: Path) -> None:
    """Filmed clips, in which people move."""
    for path in sorted((data / "video").glob("*.mp4")):
        beside_deface(deface, path, out, "head", "person")


def flights(out: Path) -> None:
    """`lab-walk` in `zed-vga`, and with as many laps as make it ten times as long."""
    for laps in (1, 13):
        (script := out / f"laps_{laps}.py").write_text(_LAPS.format(laps=laps))
        seconds, peak_mb, _ = timed([*_VEILWING, "run", script, "--out", out / "laps"], worst_exit=1)
        metrics = json.loads((out / "laps/report.json").read_text())["metrics"]
        filmed_s, speed = (metrics[name]["value"] for name in ("filmed_s", "real_time_factor"))
        print(f"flight of {filmed_s:.0f} s: {seconds:.0f} s, {peak_mb} MB, at {speed:.2f} of real time", flush=True)


def longer(data: Path, out: Path) -> None:
    """A clip and a bag, and each ten times as long."""
    for frames in (_FRAMES // 2, 5 * _FRAMES):
        for source in (speed_inputs.clip(data, out, (640, 360), frames), speed_inputs.bag(data, out, frames)):
            seconds, peak_mb, _ = timed([*_ANONYMIZE, source, "-o", out / f"longer{source.suffix}"])
            print(f"{source.name}: {seconds:.0f} s, {peak_mb} MB", flush=True)


def main(deface: str, data_dir: str, out_dir: str, *chosen: str) -> None:
    data, out = Path(data_dir), Path(out_dir)
    out.mkdir(parents=True, exist_ok=True)
    parts: dict[str, Callable[[], None]] = {
        "video": lambda: beside_deface(
            deface, speed_inputs.clip(data, out, (1280, 720), _FRAMES), out, "head", "person"
        ),
        "clips": lambda: clips(deface, data, out),
        "4k": lambda: beside_deface(deface, speed_inputs.clip(data, out, (3840, 2160), speed_inputs.RATE_HZ), out),
        "still": lambda: beside_deface(deface, speed_inputs.still(data, out), out),
        "pictures": lambda: beside_deface(deface, data / "people/lfw", out),
        "longer": lambda: longer(data, out),
        "flights": lambda: flights(out),
    }
    for name in chosen or parts:
        parts[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])
