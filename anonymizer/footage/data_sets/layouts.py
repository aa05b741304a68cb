"""Recognising folders of frames: the layouts of TUM RGB-D, EuRoC and KITTI, and plain numbered frames."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Collection, Iterator, Sequence

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

from veilwing.anonymizer.footage.pictures import PICTURE_ENDINGS, read_picture
from veilwing.core.errors import InputError

_NUMBERED_PERIOD_US = 100_000  # taken for frames that have no times
_NUMBER = re.compile(r"(.*?)(\d+(?:\.\d+)?)")
_FEWEST_FRAMES = 3  # two portraits can be as alike as two frames
_SAMPLED_PAIRS, _THUMBNAIL, _LEAST_CORRELATION = 5, (64, 48), 0.9
_TEXT_ENDINGS = (".txt", ".csv", ".yaml")
_RIGHT_OF = {
    "left": "right", "cam0": "cam1", "infra1": "infra2", "fisheye1": "fisheye2",
    "image_0": "image_1", "image_2": "image_3", "image_00": "image_01", "image_02": "image_03",
}  # fmt: skip


@dataclass(frozen=True)
class FrameSequence:
    """The frames of one camera or of a stereo pair, and the depth maps that are registered to the first."""

    name: str  # the first camera's folder, within the data set
    eyes: Sequence[dict[int, Path]]  # each frame's file, by its time in microseconds
    depths: dict[int, Path] = field(default_factory=dict)

    @property
    def times_us(self) -> list[int]:
        """The times at which either eye has a frame, in order."""
        return sorted({time for eye in self.eyes for time in eye})


@dataclass(frozen=True)
class DataSet:
    """A folder that is anonymized as a whole."""

    folder: Path
    sequences: Sequence[FrameSequence]
    texts: Sequence[Path] = ()  # the layout's own text files

    @property
    def path(self) -> Path:
        """The folder that names it. For numbered frames, that is the one which holds them."""
        return self.folder if self.texts else self.folder / self.sequences[0].name

    @property
    def files(self) -> set[Path]:
        """All that belongs to it."""
        streams = [stream for each in self.sequences for stream in (*each.eyes, each.depths)]
        return {*self.texts, *(path for stream in streams for path in stream.values())}


def right_of(name: str) -> str | None:
    """The name of the right camera's folder or topic, if this is that of a stereo pair's left one."""
    for left, right in _RIGHT_OF.items():
        if (other := re.sub(rf"(?<![a-z0-9]){left}(?![a-z0-9])", right, name)) != name:
            return other
    return None


def data_sets_among(root: Path, files: Collection[Path]) -> list[DataSet]:
    """The data sets that these files under `root` make up. No file belongs to two."""
    by_folder = defaultdict(list)
    for path in sorted(files):
        by_folder[path.parent].append(path)
    found: list[DataSet] = []
    taken: set[Path] = set()
    folders = sorted(
        {each for folder in by_folder for each in (folder, *folder.parents) if root in (each, *each.parents)}
    )
    for folder in folders:
        if data_set := _in_layout(folder, by_folder):
            found.append(data_set)
            taken |= data_set.files
    numbered = {folder: _numbered([each for each in paths if each not in taken]) for folder, paths in by_folder.items()}
    sequences = _paired({each.relative_to(root).as_posix(): frames for each, frames in numbered.items() if frames})
    return found + [DataSet(root, [each]) for each in sequences]


def _in_layout(folder: Path, by_folder: dict[Path, list[Path]]) -> DataSet | None:
    def texts(*folders: Path) -> list[Path]:
        return [path for each in folders for path in by_folder.get(each, ()) if path.suffix in _TEXT_ENDINGS]

    def listed(index: Path, within: Path, to_us: float) -> dict[int, Path]:
        """An index may name any path, so only files that were found under the input are taken."""
        rows = [(row[0], within / row[1]) for row in _rows(index) if len(row) > 1]
        known = {path for parent in {path.parent for _, path in rows} for path in by_folder.get(parent, ())}
        return {round(_number(time, index) * to_us): path for time, path in rows if path in known}

    own = by_folder.get(folder, ())
    if folder / "rgb.txt" in own and (colour := listed(folder / "rgb.txt", folder, 1e6)):
        depths = listed(folder / "depth.txt", folder, 1e6) if folder / "depth.txt" in own else {}
        return DataSet(folder, [FrameSequence("rgb", [colour], depths)], texts(folder))
    parts = [each for each in by_folder if each.parent == folder]
    if indices := [
        each / "data.csv" for each in parts if each.name[:3] == "cam" and each / "data.csv" in by_folder[each]
    ]:
        cameras = {index.parent.name: listed(index, index.parent / "data", 1e-3) for index in indices}
        return DataSet(folder, _paired(cameras), texts(folder, *parts))
    if folder / "times.txt" in own and (parts := [each for each in parts if re.fullmatch(r"image_\d", each.name)]):
        times = [round(1e6 * _number(row[0], folder / "times.txt")) for row in _rows(folder / "times.txt")]
        stems = {f"{number:06d}": time for number, time in enumerate(times)}
        cameras = {
            each.name: {stems[path.stem]: path for path in by_folder[each] if path.stem in stems} for each in parts
        }
        return DataSet(folder, _paired(cameras), texts(folder))
    if folder.name == "poses" and any(each.parent == folder.parent / "sequences" for each in by_folder):
        return DataSet(folder, [], texts(folder))  # KITTI's ground truth
    return None


def _paired(cameras: dict[str, dict[int, Path]]) -> list[FrameSequence]:
    cameras = {name: frames for name, frames in cameras.items() if frames}
    rights = {name: right for name in cameras if (right := right_of(name)) and right in cameras}
    rights = {name: right for name, right in rights.items() if cameras[name].keys() & cameras[right].keys()}
    return [
        FrameSequence(name, [frames, cameras[rights[name]]] if name in rights else [frames])
        for name, frames in cameras.items()
        if name not in rights.values()
    ]


def _numbered(paths: Sequence[Path]) -> dict[int, Path]:
    """The frames among a folder's files. Photographs are numbered too, and are each searched as a still."""
    groups = defaultdict(list)
    for path in paths:
        if path.suffix.lower() in PICTURE_ENDINGS and (match := _NUMBER.fullmatch(path.stem)):
            groups[match[1], path.suffix].append((float(match[2]), path))
    largest: list[tuple[float, Path]] = max([[], *groups.values()], key=len)
    frames = [path for _, path in sorted(largest)]
    pairs = list(zip(frames, frames[1:]))[:: len(frames) // _SAMPLED_PAIRS + 1]
    if len(frames) < _FEWEST_FRAMES or np.median([_likeness(*pair) for pair in pairs]) < _LEAST_CORRELATION:
        return {}
    return {number * _NUMBERED_PERIOD_US: path for number, path in enumerate(frames)}


def _likeness(first: Path, second: Path) -> float:
    """The correlation of two pictures' middles at the best shift. It is 0 for a photograph, or for another size."""
    with suppress(InputError, OSError), Image.open(first) as stored:
        before, after = read_picture(first), read_picture(second)
        if before.shape == after.shape and Base.ExposureTime not in stored.getexif().get_ifd(IFD.Exif):
            before, after = (cv2.resize(each, _THUMBNAIL, interpolation=cv2.INTER_AREA) for each in (before, after))
            return float(cv2.matchTemplate(after, before[8:-8, 12:-12], cv2.TM_CCOEFF_NORMED).max())
    return 0.0


def _rows(path: Path) -> Iterator[list[str]]:
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    return (row for line in lines if (row := line.partition("#")[0].replace(",", " ").split()))


def _number(text: str, path: Path) -> float:
    with suppress(ValueError):
        if abs(number := float(text)) < 1e19:
            return number
    raise InputError(f"{path} has '{text[:40]}' where a time should be.")
