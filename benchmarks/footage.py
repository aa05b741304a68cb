"""Veilwing or deface, with default settings, on real pictures, real clips and awkward files.

python -m benchmarks.footage veilwing|DEFACE_PROGRAM DATA_DIR OUT_DIR [crowds] [video] [twin] [files] [people]

DATA_DIR holds crowds/ (with boxes.json), video/, people/london/ and models/. `people` only anonymizes, into
OUT_DIR/people, for `veilwing evaluate --anonymized`. Veilwing's detector follows VEILWING_MODELS, and
it takes options as in "veilwing --detector faceboxes".
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.awkward_files import write_awkward_files
from benchmarks.coverage import Coverage
from benchmarks.twin_clips import write_twin_clip
from veilwing.anonymizer.detection.detector import load_detector
from veilwing.anonymizer.footage.kinds import PICTURE, kind_of
from veilwing.anonymizer.footage.pictures import files_under, pictures_under, read_picture
from veilwing.anonymizer.footage.video.reader import VideoReader
from veilwing.core.errors import InputError
from veilwing.core.frames import RawFrame

_REFERENCE_SCORE = 0.9
_TWIN_SEEDS = range(40, 43)


def anonymize(tool: str, source: Path, target: Path) -> None:
    """A folder to a folder."""
    program, *options = tool.split()
    if program == "veilwing":
        subprocess.run([sys.executable, "-m", program, "anonymize", source, "-o", target, "--seed", "0", *options])
        return
    shutil.copytree(source, target, copy_function=shutil.copyfile)  # deface writes beside its input
    paths = [path for path in files_under(target) if kind_of(path)]
    for batch in [paths] if len(paths) > 50 else [[path] for path in paths]:  # one bad file ends its run
        subprocess.run([tool, *batch], capture_output=True)
    for path in paths:
        path.unlink()
        if (made := path.with_stem(f"{path.stem}_anonymized")).exists():
            made.rename(path)


def crowds(tool: str, data: Path, out: Path) -> None:
    anonymize(tool, data / "crowds", out)
    coverage, labels = Coverage(), json.loads((data / "crowds/boxes.json").read_text())
    for path in pictures_under(data / "crowds"):
        coverage.add(read_picture(path), read_picture(out / path.name), labels[path.name])
    _show("crowds", coverage)


def video(tool: str, data: Path, out: Path) -> None:
    """The boxes are model-labelled, by FaceBoxes, which neither tool uses."""
    anonymize(tool, data / "video", out)
    coverage, reference = Coverage(), load_detector("faceboxes", data / "models")
    for path in files_under(data / "video"):
        try:
            clip = Coverage()
            for raw, result in zip(VideoReader(path), VideoReader(out / path.name), strict=True):
                boxes = [face.box for face in reference(raw.images[0]) if face.score >= _REFERENCE_SCORE]
                clip.add(raw.images[0], result.images[0], np.reshape(boxes, (-1, 4)))
        except (InputError, ValueError) as error:
            print(f"{path.name} is not counted: {error}")
            continue
        _show(path.name, clip)
        coverage.merge(clip)
    _show("video", coverage)


def twin(tool: str, data: Path, out: Path) -> None:
    """Here the boxes are the truth, and take in profiles and faces that are half hidden or cut by the edge."""
    (out / "in").mkdir(parents=True)
    labels = {
        f"{seed}.mp4": write_twin_clip(out / "in" / f"{seed}.mp4", seed, period_us=40_000) for seed in _TWIN_SEEDS
    }
    anonymize(tool, out / "in", out / "out")
    coverage = Coverage()
    for name, clip in labels.items():
        for raw, result, boxes in zip(
            VideoReader(out / "in" / name), VideoReader(out / "out" / name), clip, strict=True
        ):
            coverage.add(raw.images[0], result.images[0], np.reshape(boxes, (-1, 4)))
    _show("twin", coverage)


def files(tool: str, data: Path, out: Path) -> None:
    """Handled means: the same size as displayed, the same frames at the same times, and the face hidden in each."""
    image = read_picture(next(iter(sorted(data.glob("people/london/*/neutral_front.jpg")))))[:, 60:390].copy()
    times = write_awkward_files(image, out / "in")
    anonymize(tool, out / "in", out / "out")
    box, failed = load_detector("faceboxes", data / "models")(image)[0].box, []
    for path, stamps in times.items():
        coverage, result = Coverage(), out / "out" / path.name
        try:
            frames = list(_frames(result))
            for frame in frames:
                coverage.add(image, frame.images[0], [box])
            timed = np.allclose([(frame.time_us - frames[0].time_us) / 1e6 for frame in frames], stamps, atol=0.002)
        except (InputError, ValueError):
            timed = False
        if not timed or any(coverage.left["20 px and up"]):
            failed.append(path.name)
    print(f"files: {len(times) - len(failed)} of {len(times)} handled. Not: {', '.join(failed) or 'none'}")


def people(tool: str, data: Path, out: Path) -> None:
    anonymize(tool, data / "people/london", out)


def _frames(path: Path) -> Iterable[RawFrame]:
    return [RawFrame(0, (read_picture(path),))] if kind_of(path) == PICTURE else VideoReader(path)


def _show(name: str, coverage: Coverage) -> None:
    bands = [
        f"{band}: {sum(left)} of {len(left)} left ({np.mean(left):.2%})" for band, left in coverage.left.items() if left
    ]
    print(f"{name}: {'; '.join(bands)}; area away from faces changed: {coverage.area_changed:.2%}", flush=True)


def main(tool: str, data: str, out: str, *chosen: str) -> None:
    for part in (crowds, video, twin, files, people):
        if part.__name__ in chosen or not chosen:
            part(tool, Path(data), Path(out, part.__name__))


if __name__ == "__main__":
    main(*sys.argv[1:])
