"""Time and memory, beside deface on the same clip. Run it with nothing else on the machine.

python -m benchmarks.speed DEFACE_PROGRAM OUT_DIR [video] [face] [onboard] [crowd] [flight] [start]
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from anonymizer.detection import detector_named
from anonymizer.footage.recording import video_writer
from anonymizer.hub import models_folder
from anonymizer.methods import method_named
from anonymizer.pipeline import Anonymized, Anonymizer
from hil.flight import Hover, Land, Step, Takeoff
from scenarios import worlds
from scenarios.criteria import ExposedFaces
from scenarios.flying import Flight
from scenarios.scenario import Scenario
from scenarios.twin_rig import TwinRig
from sim.people.walking import walker
from veilwing_core.frames import RawFrame
from veilwing_core.threads import one_thread_a_stage

_VEILWING = [sys.executable, "-m", "veilwing"]
_RATE_HZ, _CLIP_FRAMES, _LOOPS = 30, 60, 3


def video(deface: str, out: Path) -> None:
    """Whole processes, with their start."""
    images = [frame.images[0] for frame in _hovering(7, "zed-720", _CLIP_FRAMES)]
    images = [*images, *images[::-1]] * _LOOPS  # there and back, so that nothing jumps
    with video_writer(out / "clip.mp4", Fraction(_RATE_HZ)) as write:
        for number, image in enumerate(images):
            write(number * 10**6 // _RATE_HZ, image)
    rates = []
    for name, command in (("veilwing", [*_VEILWING, "anonymize"]), ("deface", [deface, "--backend", "onnxrt"])):
        seconds, peak_mb = _timed([*command, out / "clip.mp4", "-o", out / f"{name}.mp4"])
        rates.append(len(images) / seconds)
        print(f"video, {name}: {rates[-1]:.1f} frames/s, {peak_mb:.0f} MB")
    print(f"video: {rates[0] / rates[1]:.1f} times deface's frame rate")


def face() -> None:
    with closing(TwinRig(_scenario(1, "zed-vga"), 0)) as rig:
        image = rig.gallery()[0].image
    box = detector_named("yunet", models_folder(None))(image)[0].box
    for height in (128, 44):
        sized = cv2.resize(image, None, fx=height / (box[3] - box[1]), fy=height / (box[3] - box[1]))
        results = _anonymized([RawFrame(number * 10**6 // _RATE_HZ, (sized,)) for number in range(_CLIP_FRAMES)])
        print(f"face, {height} px high: {_stages(results)}")


def onboard() -> None:
    results = _anonymized(_hovering(3, "zed-vga", _CLIP_FRAMES))
    seconds = np.mean([each.detect_seconds + each.conceal_seconds for each in results])
    print(f"onboard: {1 / seconds:.1f} stereo frames/s; {_stages(results)}")


def crowd() -> None:
    for people in (3, 30):
        print(f"crowd of {people}: {_stages(_anonymized(_hovering(people, 'zed-720', 12)))}")


def flight(out: Path) -> None:
    seconds, peak_mb = _timed([*_VEILWING, "run", "lab-walk", "--set", "camera=zed-vga", "--out", out / "flight"], 1)
    report = json.loads((out / "flight/report.json").read_text())
    print(f"flight: {report['metrics']['real_time_factor']['value']:.2f} times real time; ms: {report['stage_ms']}")
    print(f"flight: {seconds:.0f} s with the attack and the report, {peak_mb:.0f} MB")


def start() -> None:
    print(f"start: --help takes {np.median([_timed([*_VEILWING, '--help'])[0] for _ in range(5)]):.2f} s")


def _scenario(people: int, camera: str) -> Scenario:
    """They stand in rows, each in a direction of their own from the drone, and look at it."""
    bearings = np.linspace(-0.6, 0.6, people) * min(1, people / 6)
    distances = 1.6 + 0.7 * (np.arange(people) % (2 + people // 10)) + 0.03 * people
    cast = [walker([(d * np.cos(b), d * np.sin(b))], keeps_off=0) for d, b in zip(distances, bearings)]
    steps: list[Step] = [Takeoff(1.4), Hover(5), Land()]
    return Scenario(worlds.plaza(), cast, steps, [ExposedFaces(at_most=0.01)], camera, _RATE_HZ)


def _hovering(people: int, camera: str, count: int) -> list[RawFrame]:
    scenario = _scenario(people, camera)
    with closing(TwinRig(scenario, 0)) as rig:
        flown = Flight(scenario, rig, 0).shots()
        return list(islice((shot.raw for shot in flown if shot.truth.body.position[2] < -1.2), count))


def _anonymized(frames: Sequence[RawFrame]) -> list[Anonymized]:
    """Without the first two frames, in which the networks warm up."""
    anonymizer = Anonymizer(detector_named("yunet", models_folder(None)), method_named("semantic"), 0)
    with one_thread_a_stage():
        return [anonymizer(frame) for frame in frames][2:]


def _stages(results: Sequence[Anonymized]) -> str:
    detect, conceal = 1000 * np.mean([(each.detect_seconds, each.conceal_seconds) for each in results], axis=0)
    faces = np.mean([len(each.faces[0]) for each in results])
    return f"{faces:.1f} faces an eye, {detect:.1f} ms to detect, {conceal:.1f} ms to conceal"


def _timed(command: Sequence[str | Path], worst_exit: int = 0) -> tuple[float, float]:
    """Wall seconds, and the peak memory of its largest process in MB."""
    # Through GNU time, since a child of this process would start from this one's peak.
    done = subprocess.run(["time", "-f", "%e %M", *command], capture_output=True, text=True)
    if done.returncode > worst_exit:
        sys.exit(done.stderr)
    seconds, peak_kb = done.stderr.split()[-2:]
    return float(seconds), int(peak_kb) / 1024


def main(deface: str, out: str, *chosen: str) -> None:
    Path(out).mkdir(parents=True, exist_ok=True)
    parts: dict[str, Callable[[], None]] = {
        "video": partial(video, deface, Path(out)),
        "face": face,
        "onboard": onboard,
        "crowd": crowd,
        "flight": partial(flight, Path(out)),
        "start": start,
    }
    for name in chosen or parts:
        parts[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])
