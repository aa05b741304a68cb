"""Anonymizing a picture, a video, or a folder of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterable

import numpy as np
from av import FFmpegError
from rich.progress import Progress

from anonymizer.detection import Detector
from anonymizer.footage.pictures import PICTURE_ENDINGS, files_under, read_picture, write_picture
from anonymizer.footage.video import VIDEO_ENDINGS, VideoReader, recording
from anonymizer.methods import Method
from anonymizer.pipeline import Anonymizer
from veilwing_core.errors import InputError
from veilwing_core.frames import AnonymizedFrame, RawFrame


@dataclass
class Summary:
    files: int = 0
    frames: int = 0
    sightings: int = 0
    not_media: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


class Footage:
    def __init__(self, detector: Detector, method: Method, seed: int | None, progress: Progress) -> None:
        self._detector, self._method, self._progress = detector, method, progress
        self._rng = np.random.default_rng(seed)
        self._summary = Summary()

    def anonymize(self, source: Path, target: Path) -> Summary:
        """In a folder, a bad file does not stop the rest, and a file that is not media is not copied."""
        self._summary = summary = Summary()
        if not source.exists():
            raise InputError(f"{source} does not exist.")
        if source.is_file():
            self._file(source, target / source.name if target.is_dir() else target)
            return summary
        here, there = source.resolve(), target.resolve()
        if here == there or here in there.parents or there in here.parents or target.is_file():
            raise InputError(f"The output {target} must be a folder apart from the input {source}.")
        for path in self._progress.track(files_under(source), description=source.name):
            if path.suffix.lower() not in PICTURE_ENDINGS + VIDEO_ENDINGS:
                summary.not_media.append(path)
                continue
            try:
                self._file(path, target / path.relative_to(source))
            except InputError as error:
                summary.failures.append(str(error))
        if not summary.files and not summary.failures:
            raise InputError(f"{source} holds no pictures or videos.")
        return summary

    def _file(self, source: Path, target: Path) -> None:
        is_picture = source.suffix.lower() in PICTURE_ENDINGS
        if not is_picture and source.suffix.lower() not in VIDEO_ENDINGS:
            raise InputError(f"{source} is not a known kind of file: {' '.join(PICTURE_ENDINGS + VIDEO_ENDINGS)}")
        endings = PICTURE_ENDINGS if is_picture else VIDEO_ENDINGS
        if target.suffix.lower() not in endings:
            raise InputError(f"The output {target} must end in one of: {' '.join(endings)}")
        if target.exists() and target.samefile(source):
            raise InputError(f"The output {target} would overwrite the input.")
        try:
            if is_picture:
                [frame] = self._anonymized([RawFrame(0, (read_picture(source),))])
                target.parent.mkdir(parents=True, exist_ok=True)
                write_picture(target, frame.images[0])
            else:
                self._video(VideoReader(source), target)
        except (OSError, ValueError, FFmpegError) as error:
            raise InputError(f"{target} could not be written: {getattr(error, 'strerror', None) or error}.") from error
        self._summary.files += 1

    def _video(self, video: VideoReader, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        task = self._progress.add_task(target.name, total=video.frame_count)
        try:
            with recording(target, video.rate) as record:
                for frame in self._anonymized(video):
                    record(frame)
                    self._progress.advance(task)
        finally:
            self._progress.remove_task(task)

    def _anonymized(self, frames: Iterable[RawFrame]) -> Iterable[AnonymizedFrame]:
        anonymizer = Anonymizer(self._detector, self._method, int(self._rng.integers(2**63)))
        for raw in frames:
            result = anonymizer(raw)
            self._summary.frames += 1
            self._summary.sightings += len(result.faces[0])
            yield result.frame
