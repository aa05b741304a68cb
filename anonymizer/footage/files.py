"""Anonymizing a picture, a video, a bag, or a folder of them."""

from __future__ import annotations

import errno
import sqlite3
import zlib
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import metadata
from itertools import groupby
from pathlib import Path
from typing import Callable, Iterator, Sequence, Tuple, Union

import cv2
import numpy as np
from av import FFmpegError
from rich.progress import Progress, TaskID

from veilwing.anonymizer.factory import LoadedAnonymizer
from veilwing.anonymizer.footage.data_sets.layouts import DataSet, data_sets_among
from veilwing.anonymizer.footage.data_sets.writer import DataSetWriter
from veilwing.anonymizer.footage.edits import Edit, SparedTrack
from veilwing.anonymizer.footage.kinds import (
    BAG,
    PICTURE,
    check_target,
    footage_under,
    format_to_save,
    is_bag_folder,
    kind_of,
)
from veilwing.anonymizer.footage.pictures import open_picture
from veilwing.anonymizer.footage.resume_manifest import ResumeManifest
from veilwing.anonymizer.footage.review import Review
from veilwing.anonymizer.footage.stills import Still, changed_mask
from veilwing.anonymizer.footage.streams import Streams
from veilwing.anonymizer.footage.video.formats import Encoding
from veilwing.anonymizer.footage.video.reader import VideoReader, top_8_bits
from veilwing.anonymizer.footage.video.writer import VideoOptions, recording
from veilwing.anonymizer.pipeline import BuiltinAnonymizer
from veilwing.core.errors import InputError, RigError, VeilwingError
from veilwing.core.files import atomic_write
from veilwing.core.frames import AnonymizedFrame, RawFrame
from veilwing.core.threads import ordered_map


@dataclass(frozen=True)
class FootageOptions:
    """The settings of `veilwing anonymize` that apply to each file."""

    seed: int | None = None
    keep_audio: bool = False
    stereo: bool | None = None
    drop_topics: Sequence[str] = ()
    edits: Sequence[Edit] = ()
    keep_location: bool = False
    encoding: Encoding = field(default_factory=Encoding)
    salvage: bool = False


@dataclass
class Summary:
    """The counts, dropped content and failures from anonymizing one or more files."""

    files: int = 0
    already_done: int = 0
    frames: int = 0
    replaced: int = 0  # faces that got a synthetic face, counted in every frame
    covered: int = 0  # faces that got a plain cover or a baseline's effect, likewise
    dropped: set[str] = field(default_factory=set)
    not_media: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    detector: str = ""
    method: str = ""
    spared: list[SparedTrack] = field(default_factory=list)  # left raw by an exemption
    undefined: set[str] = field(default_factory=set)  # bag topics copied unchecked, for lack of a message definition
    lost: list[str] = field(default_factory=list)  # a sentence for each damaged part that `salvage` left out

    def add(self, other: Summary) -> None:
        """Accumulates another summary's file, frame and face counts, dropped content, spared tracks and topics."""
        self.files, self.frames = self.files + other.files, self.frames + other.frames
        self.replaced, self.covered = self.replaced + other.replaced, self.covered + other.covered
        self.dropped |= other.dropped
        self.spared += other.spared
        self.undefined |= other.undefined
        self.lost += other.lost


# Anonymizes the named files from one folder into another, and yields each name with its summary or error.
Worker = Callable[[Path, Path, Sequence[str]], Iterator[Tuple[str, Union[Summary, VeilwingError]]]]


class Footage:
    """Anonymizes pictures, videos and ROS bags on disk. An interrupted folder is resumed where it stopped."""

    def __init__(
        self,
        anonymizer: LoadedAnonymizer,
        options: FootageOptions,
        progress: Progress,
        review: Review | None = None,
    ) -> None:
        self._anonymizer, self._options = anonymizer, options
        self._progress, self._review, self._summary = progress, review, Summary()
        self._found: dict[Path, dict[str, DataSet]] = {}  # by the input folder, and by name

    def anonymize(self, source: Path, target: Path, worker: Worker | None = None) -> Summary:
        """Anonymizes a file, bag or folder into `target`. A `worker` can process a folder's files in parallel.

        In a folder, a bad file does not stop the rest, and a file that is not media is not copied.
        """
        self._summary = Summary(detector=self._anonymizer.detector_name, method=self._anonymizer.name)
        if not source.exists():
            raise InputError(f"{source} does not exist.")
        if source.is_dir() and not is_bag_folder(source):
            self._folder(source, target, worker or self.each)
        else:
            _check_files(self._options.edits, [source.name], may_go_unnamed=True)
            target = target / source.name if source.is_file() and target.is_dir() else target
            self._summary.add(self._file(source, target, source.name))
        return self._summary

    def each(self, source: Path, target: Path, names: Sequence[str]) -> Iterator[tuple[str, Summary | VeilwingError]]:
        """The default `Worker`: anonymizes the named files, and yields each name with its summary or error.

        A video keeps all cores busy by itself, and pictures share them. A review or a plug-in gets them one by one.
        """
        may_use_threads = self._review is None and isinstance(self._anonymizer, BuiltinAnonymizer)
        outcome = partial(self._outcome, source, target)
        for is_picture, group in groupby(names, lambda name: kind_of(source / name) == PICTURE):
            yield from (ordered_map if is_picture and may_use_threads else map)(outcome, group)

    def _outcome(self, source: Path, target: Path, name: str) -> tuple[str, Summary | VeilwingError]:
        try:
            if (source / name).is_dir() and (data_set := self._data_sets(source).get(name)):
                output = target / data_set.folder.relative_to(source)
                write = partial(self._data_set, data_set, output)
                return name, self._counted(name, output, write, self._edits_in(source))
            return name, self._file(source / name, target / name, name)
        except InputError as error:
            return name, error

    def _folder(self, source: Path, target: Path, worker: Worker) -> None:
        here, there, summary = source.resolve(), target.resolve(), self._summary
        if here == there or here in there.parents or there in here.parents or target.is_file():
            raise InputError(f"The output {target} must be a folder apart from the input {source}.")
        paths, data_sets = footage_under(source), self._data_sets(source)
        in_data_sets = {path for each in data_sets.values() for path in each.files}
        kinds = {path: kind_of(path) for path in paths if path not in in_data_sets}
        summary.not_media = [path for path, kind in kinds.items() if not kind]
        names = {path.relative_to(source).as_posix(): path for path, kind in kinds.items() if kind}
        names.update({name: each.path for name, each in data_sets.items()})
        if not names:
            raise InputError(f"{source} holds no pictures, videos or bags.")
        edits = self._edits_in(source)
        _check_files(edits, list(names), may_go_unnamed=len(names) == len(data_sets) == 1)
        manifest = ResumeManifest(
            target, repr((metadata.version("veilwing"), summary.detector, summary.method, self._options))
        )
        # A skipped file would be missing from the review, and its spared tracks from the summary.
        redone = set(names) if self._review else {edit.file or next(iter(names)) for edit in edits if not edit.add}
        waiting = [name for name, path in names.items() if name in redone or not manifest.has(path, target / name)]
        summary.already_done = len(names) - len(waiting)
        for name, outcome in self._progress.track(worker(source, target, waiting), len(waiting), description=here.name):
            if isinstance(outcome, Summary):
                summary.add(outcome)
                manifest.add(names[name], target / name)
            else:
                stale = f" (The earlier {target / name} is still there, unchecked.)" if (target / name).exists() else ""
                summary.failures.append(f"{outcome}{stale}")
                if self._review:
                    self._review.drop(name)

    def _data_sets(self, source: Path) -> dict[str, DataSet]:
        if source not in self._found:
            found = data_sets_among(source, [path for path in footage_under(source) if path.is_file()])
            self._found[source] = {each.path.relative_to(source).as_posix(): each for each in found}
        return self._found[source]

    def _edits_in(self, source: Path) -> list[Edit]:
        """The edits for a folder. One that names a frame's file is turned into one for that frame of its data set."""
        places = {
            path: {"file": name, "topic": sequence.name, "eye": eye, "frame": frame}
            for name, data_set in (self._data_sets(source).items() if self._options.edits else ())
            for sequence in data_set.sequences
            for frame, time_us in enumerate(sequence.times_us)
            for eye, files in enumerate(sequence.eyes)
            if (path := files.get(time_us))
        }
        return [replace(edit, **places.get(source / (edit.file or ""), {})) for edit in self._options.edits]  # type: ignore[arg-type]

    def _file(self, source: Path, target: Path, name: str) -> Summary:
        check_target(source, target, kind := kind_of(source))
        write = self._picture if kind == PICTURE else self._bag if kind == BAG else self._video
        return self._counted(name, target, partial(write, source, target), self._options.edits, kind != PICTURE)

    def _counted(
        self,
        name: str,
        target: Path,
        write: Callable[[Streams, TaskID], Summary],
        edits: Sequence[Edit],
        shows_progress: bool = True,
    ) -> Summary:
        """Calls `write`, which returns a summary of the dropped content, and adds the counts to that."""
        options, task = self._options, self._progress.add_task(name, total=None, visible=shows_progress)
        # Seeded by the file's name, so that its new faces do not depend on the order in which files are done.
        rng = np.random.default_rng(None if options.seed is None else [options.seed, zlib.crc32(ascii(name).encode())])
        edits = [edit for edit in edits if edit.file in (None, name)]
        streams = Streams(
            name,
            self._anonymizer,
            rng,
            edits,
            self._review,
            options.stereo,
            lambda: self._progress.advance(task),
        )
        try:
            summary = write(streams, task)
        except (OSError, ValueError, FFmpegError, sqlite3.Error, cv2.error) as error:
            message = f"{target} could not be written: {getattr(error, 'strerror', None) or error}."
            is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)  # every other file would fail too
            raise (RigError if is_full else InputError)(message) from error
        finally:
            self._progress.remove_task(task)
        tally = streams.tally
        summary.add(Summary(1, 0, tally.frames, tally.replaced, tally.covered, spared=tally.spared))
        return summary

    def _picture(self, source: Path, target: Path, streams: Streams, _: TaskID) -> Summary:
        _check_topics(streams, [])
        still, kind = Still(open_picture(source, source), self._options.keep_location), format_to_save(source, target)
        raw = RawFrame(0, (still.image,))
        frame = streams.first_pass([raw]).conceal(raw)
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target) as unfinished:
            still.save(frame, unfinished, kind)
        return Summary(dropped={self._metadata})

    def _video(self, source: Path, target: Path, streams: Streams, task: TaskID) -> Summary:
        _check_topics(streams, [])
        options, summary = self._options, Summary(dropped={self._metadata})
        video, writing = (
            VideoReader(source, options.salvage),
            VideoOptions(options.encoding, options.keep_audio, options.keep_location),
        )
        self._progress.update(task, total=video.frame_count and 2 * video.frame_count)
        target.parent.mkdir(parents=True, exist_ok=True)
        with recording(target, video.rate, writing, video, summary.dropped) as record, closing(
            streams.concealed(video)
        ) as frames:
            for frame in map(_at_full_depth, frames, video.images()) if video.is_deep else frames:
                record(frame)
        summary.lost = video.losses
        return summary

    def _bag(self, source: Path, target: Path, streams: Streams, task: TaskID) -> Summary:
        from veilwing.anonymizer.footage.bags.opening import opened_bag  # needs rosbags, which is not on board

        options, summary = self._options, Summary()
        with opened_bag(source, options.drop_topics, options.keep_location, options.salvage, summary.lost) as bag:
            lefts = bag.images.left_of
            edits = [
                replace(each, topic=lefts[each.topic], eye=1) if each.topic in lefts else each for each in streams.edits
            ]
            streams = replace(streams, edits=edits)
            _check_topics(streams, bag.images.names)
            self._progress.update(task, total=2 * bag.frame_count)
            target.parent.mkdir(parents=True, exist_ok=True)
            bag.anonymize(target, streams)
        summary.dropped, summary.undefined = bag.dropped, bag.undefined
        return summary

    def _data_set(self, data_set: DataSet, target: Path, streams: Streams, task: TaskID) -> Summary:
        _check_topics(streams, [each.name for each in data_set.sequences])
        self._progress.update(task, total=2 * sum(len(each.eyes[0]) for each in data_set.sequences))
        writer = DataSetWriter(data_set, target, streams, self._options.keep_location)
        writer.write()
        return Summary(dropped={self._metadata, *writer.dropped})

    @property
    def _metadata(self) -> str:
        return "other metadata" if self._options.keep_location else "metadata"


def _at_full_depth(frame: AnonymizedFrame, original: tuple[int, np.ndarray]) -> AnonymizedFrame:
    """The 16-bit image, with the pixels that were changed in its 8-bit version."""
    [new], image = frame.images, original[1]
    where = changed_mask(top_8_bits(image), new)
    image[where] = 257 * new[where].astype(np.uint16)
    return AnonymizedFrame(frame.time_us, (image,))


def _check_files(edits: Sequence[Edit], names: list[str], may_go_unnamed: bool) -> None:
    for edit in edits:
        if edit.file is None and not may_go_unnamed:
            raise InputError(f'In a folder each edit names its file, as in "file": "{names[0]}".')
        if edit.file not in (None, *names):
            raise InputError(f"An edit names {edit.file}, which is not in the input.")


def _check_topics(streams: Streams, topics: list[str]) -> None:
    for edit in streams.edits:
        if edit.topic is None and len(topics) > 1:
            raise InputError(f'{streams.name} has several image topics. Name one, as in "topic": "{topics[0]}".')
        if edit.topic not in (None, *topics):
            raise InputError(f"{streams.name} has no image topic {edit.topic}.")
