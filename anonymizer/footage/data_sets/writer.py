"""Anonymizing a data set into a folder of the same layout."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterator

import numpy as np
from PIL import Image

from veilwing.anonymizer.footage.data_sets.layouts import DataSet, FrameSequence
from veilwing.anonymizer.footage.depth import boxes_at, without_faces
from veilwing.anonymizer.footage.location import COORDINATE_WORDS, TOPIC_WORDS, is_global, names_location, words_of
from veilwing.anonymizer.footage.pictures import open_picture, picture_format
from veilwing.anonymizer.footage.planning.plan import Plan
from veilwing.anonymizer.footage.stills import Still
from veilwing.anonymizer.footage.streams import Streams
from veilwing.core.errors import InputError
from veilwing.core.files import atomic_write
from veilwing.core.frames import AnonymizedFrame, RawFrame
from veilwing.core.threads import ordered_map, prefetch

_DEPTH_UNITS_A_METRE = 5000  # TUM's
_LAYOUT_TEXTS = re.compile(
    r"(rgb|depth|groundtruth|accelerometer|associat\w*|times|calib|poses|\d\d)\.txt|data\.csv|(sensor|body)\.yaml"
)
_POSE_WORDS = words_of("groundtruth poses vicon leica mocap")


class DataSetWriter:
    """Writes one data set. `dropped` names what was left out."""

    def __init__(self, data_set: DataSet, target: Path, streams: Streams, keep_location: bool) -> None:
        self.dropped: set[str] = set()
        self._data_set, self._target, self._streams, self._keep_location = data_set, target, streams, keep_location

    def write(self) -> None:
        """Writes the text files last, so that an interrupted output lists no frame that is missing."""
        for sequence in self._data_set.sequences:
            second = self._streams.first_pass((raw for raw, _ in self._frames(sequence)), sequence.name)
            for _ in ordered_map(self._save_frame, second.concealed(prefetch(self._frames(sequence)))):
                pass
            for time_us, path in sequence.depths.items():
                self._save_depth(path, time_us, second.plan)
        for path in self._data_set.texts:
            self._copy_text(path)

    def _frames(self, sequence: FrameSequence) -> Iterator[tuple[RawFrame, dict[int, tuple[Path, Still]]]]:
        """Each frame with its files by eye. An eye that lacks the frame is stood in for by the other."""
        for time_us in sequence.times_us:
            paths = {eye: files[time_us] for eye, files in enumerate(sequence.eyes) if time_us in files}
            stills = {eye: (path, Still(open_picture(path, path), self._keep_location)) for eye, path in paths.items()}
            images = [still.image for _, still in stills.values()]
            if images[0].shape != images[-1].shape:
                raise InputError(f"{paths[0]} and {paths[1]} are a stereo pair, and differ in size.")
            yield RawFrame(time_us, (images[0], images[-1])[: len(sequence.eyes)]), stills

    def _save_frame(self, job: tuple[AnonymizedFrame, dict[int, tuple[Path, Still]]]) -> None:
        frame, stills = job
        for eye, (path, still) in stills.items():
            with atomic_write(self._output(path)) as partial:
                still.save(AnonymizedFrame(frame.time_us, (frame.images[eye],)), partial, picture_format(path) or "PNG")

    def _save_depth(self, path: Path, time_us: int, plan: Plan | None) -> None:
        picture = open_picture(path, path)
        if picture.mode != "I;16":
            raise InputError(f"{path} is listed as a depth map, and is not a 16-bit grey picture.")
        boxes = boxes_at(plan, time_us, 0)
        if plan and boxes is not None:
            boxes = boxes * np.tile(np.divide(picture.size, plan.size), 2)
        depth_m = without_faces(np.asarray(picture) / _DEPTH_UNITS_A_METRE, boxes)
        stored = (depth_m * _DEPTH_UNITS_A_METRE).round().clip(0, 65535).astype(np.uint16)
        with atomic_write(self._output(path)) as partial:
            Image.fromarray(stored).save(partial, picture_format(path))
        self.dropped.add("the shape of faces in depth maps" if boxes is not None else "all fine shape in depth maps")

    def _copy_text(self, path: Path) -> None:
        name, content = path.relative_to(self._data_set.folder).as_posix(), path.read_bytes()
        if not _LAYOUT_TEXTS.fullmatch(path.name) or b"\0" in content:
            self.dropped.add(f"the file {name}, which is not the layout's own")
        elif not self._keep_location and _has_location(f"{self._data_set.folder.name}/{name}", name, content):
            self.dropped.add(f"the location in {name}")
        else:
            with atomic_write(self._output(path)) as partial:
                partial.write_bytes(content)

    def _output(self, path: Path) -> Path:
        output = self._target / path.relative_to(self._data_set.folder)
        output.parent.mkdir(parents=True, exist_ok=True)
        return output


def _has_location(path: str, name: str, content: bytes) -> bool:
    lines = content.decode(errors="replace").splitlines()
    if (
        words_of(name) & TOPIC_WORDS
        or words_of(" ".join(lines[:3])) & COORDINATE_WORDS
        or names_location(content, True)
    ):
        return True
    is_poses = words_of(name) & _POSE_WORDS or path.startswith("poses/")
    values = [word for line in lines if is_poses and "#" not in line for word in re.split(r"[\s,]+", line.strip())[1:]]
    return bool(
        is_global(
            np.array([float(each) for each in values if re.fullmatch(r"-?\d+(\.\d*)?([eE][-+]?\d+)?", each)])
        ).any()
    )
