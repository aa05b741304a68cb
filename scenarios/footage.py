"""The implementation of `veilwing anonymize`: it loads the models, processes the files and writes any review."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.progress import Progress

from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.factory import LoadedAnonymizer, load_anonymizer
from veilwing.anonymizer.footage.edits import read_edits
from veilwing.anonymizer.footage.files import Footage, FootageOptions, Summary
from veilwing.anonymizer.footage.kinds import PICTURE, kind_of
from veilwing.anonymizer.footage.video.formats import Encoding
from veilwing.anonymizer.methods.factory import MethodOptions
from veilwing.core.errors import InputError, RigError, VeilwingError
from veilwing.core.jobs import Engine
from veilwing.core.plugins import is_plugin
from veilwing.core.threads import cores, single_threaded_libraries

_PICTURES_A_JOB, _SMALL_PICTURES_A_JOB = 16, 250  # since each job starts a process
_SMALL_BYTES, _MANY_PICTURES = 50_000, 200


@dataclass(frozen=True)
class AnonymizeOptions:
    """The options of `veilwing anonymize`."""

    method: str = "semantic"
    seed: int | None = None
    keep_audio: bool = False
    stereo: bool | None = None  # None detects it from the first frame
    drop_topics: Sequence[str] = ()
    review: Path | None = None
    edits: Path | None = None
    detector: str = "yunet"
    method_options: MethodOptions | None = None
    models: Path | None = None
    engine: Engine | None = None  # distributes a folder's files over processes
    keep_location: bool = False  # keeps global positions, a drone's telemetry, and a photo's camera tags
    codec: str | None = None  # of a video; by default, the usual one for the output's ending
    quality: int = Encoding.quality  # the constant rate factor
    salvage: bool = False  # writes the readable part of a damaged video or bag

    @property
    def anonymizer_config(self) -> AnonymizerConfig:
        """The anonymizer that these options describe."""
        return AnonymizerConfig.on_desktop(self.method, self.detector, self.method_options, self.models)


def anonymize(
    source: Path | str, target: Path | str, options: AnonymizeOptions | None = None, progress: Progress | None = None
) -> Summary:
    """Anonymizes a picture, video, ROS bag or folder into `target`, and returns a summary.

    A bad file raises InputError. In a folder it is listed in the summary's `failures`, and the rest are processed.
    """
    source, target, options = Path(source), Path(target), options or AnonymizeOptions()
    if options.engine and options.review:
        raise InputError("--review is made by one process. Leave out --jobs and --ray.")
    if options.anonymizer_config.is_plugin and (options.review or options.edits):
        raise InputError(f"--review and --edits work on Veilwing's own tracks, and {options.method} has none.")
    anonymizer, chosen = _parts(options)
    # Pictures are opened on several threads, whose own `catch_warnings` could leave a filter behind.
    with single_threaded_libraries(), warnings.catch_warnings(), ExitStack() as stack:
        review = None
        if options.review:
            from veilwing.scenarios.report.pages.review import open_review  # needs Jinja, which is not on board

            if source.resolve() in (Path(options.review).resolve(), *Path(options.review).resolve().parents):
                raise InputError(f"The review {options.review} must lie outside the input.")
            review = stack.enter_context(
                open_review(Path(options.review), source.resolve().name, anonymizer.detector_name, anonymizer.name)
            )
        footage, worker = Footage(anonymizer, chosen, progress or Progress(disable=True), review), None
        if options.engine:
            worker = partial(_shared_out, options.engine, options)
        elif not review and _suits_processes(options.anonymizer_config):
            worker = partial(_with_small_pictures_shared_out, footage, options)
        return footage.anonymize(source, target, worker)


def _parts(options: AnonymizeOptions) -> tuple[LoadedAnonymizer, FootageOptions]:
    edits = read_edits(Path(options.edits)) if options.edits else ()
    chosen = FootageOptions(
        options.seed,
        options.keep_audio,
        options.stereo,
        tuple(options.drop_topics),
        edits,
        options.keep_location,
        Encoding(options.codec, options.quality),
        options.salvage,
    )
    return load_anonymizer(options.anonymizer_config), chosen


def _suits_processes(config: AnonymizerConfig) -> bool:
    """A plug-in may keep state, and each process would load the networks onto a GPU again."""
    return cores() > 1 and config.provider == "cpu" and not (config.is_plugin or is_plugin(config.detector))


def _with_small_pictures_shared_out(
    footage: Footage, options: AnonymizeOptions, source: Path, target: Path, names: Sequence[str]
) -> Iterator[tuple[str, Summary | VeilwingError]]:
    """Many small pictures go to processes. Much of their time is spent in Python, which threads cannot share."""
    small = [name for name in names if _is_small_picture(source / name)]
    if len(small) >= _MANY_PICTURES:
        for name, outcome in _shared_out(Engine(), options, source, target, small):
            if isinstance(outcome, RigError):  # such as a full disk, which ends a folder on threads too
                raise outcome
            yield name, outcome
        names = sorted({*names} - {*small})
    yield from footage.each(source, target, names)


def _is_small_picture(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _SMALL_BYTES and kind_of(path) == PICTURE


def _shared_out(
    engine: Engine, options: AnonymizeOptions, source: Path, target: Path, names: Sequence[str]
) -> Iterator[tuple[str, Summary | VeilwingError]]:
    pictures = [name for name in names if kind_of(source / name) == PICTURE]
    batches = [[name] for name in sorted({*names} - {*pictures})]
    size = _PICTURES_A_JOB
    if all(_is_small_picture(source / name) for name in pictures):
        size = max(size, min(math.ceil(len(pictures) / (engine.processes or cores())), _SMALL_PICTURES_A_JOB))
    batches += [pictures[first : first + size] for first in range(0, len(pictures), size)]
    for batch, outcomes in engine.map(partial(_batch, options, source, target), batches, cores_per_job=1):
        if isinstance(outcomes, VeilwingError):
            outcomes = [(name, RigError(f"{source / name} was not done. {outcomes}")) for name in batch]
        yield from outcomes


def _batch(
    options: AnonymizeOptions, source: Path, target: Path, names: list[str]
) -> list[tuple[str, Summary | VeilwingError]]:
    with single_threaded_libraries():
        return list(Footage(*_parts(options), Progress(disable=True)).each(source, target, names))
