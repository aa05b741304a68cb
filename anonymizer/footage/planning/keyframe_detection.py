"""Parallel detection over a video: a full search on keyframes, and a cheaper one between them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Callable, Iterable, Iterator, List, NamedTuple, Tuple

import numpy as np

from veilwing.anonymizer.body.interpolation import interpolated, shows_nothing_new
from veilwing.anonymizer.body.person import PeopleFound
from veilwing.anonymizer.body.person_detector import PersonDetector
from veilwing.anonymizer.detection.detector import Detector
from veilwing.anonymizer.footage.planning.search import (
    SearchResult,
    search,
    search_between_keyframes,
    search_video_keyframe,
)
from veilwing.core.frames import RawFrame
from veilwing.core.threads import ordered_map

_THOROUGH_EVERY_US = 1_000_000
_LONGEST_RUN_US, _LONGEST_RUN_FRAMES, _LONGEST_RUN_BYTES = 135_000, 8, 30_000_000
_LONGEST_GAP_US = 85_000  # between two searches for whole people, with a frame between them
_RUNS_AHEAD = 3  # so that one thorough search does not hold up the other cores

_Search = Callable[[Detector, np.ndarray], SearchResult]
FrameDetections = Tuple[RawFrame, List[SearchResult]]  # for each eye
_search_still = partial(search, thorough=True)


class _Between(NamedTuple):
    """A frame with the detections of the keyframes around it. A keyframe has none before, and its own after."""

    raw: RawFrame
    before: list[SearchResult]
    after: list[SearchResult]
    neighbours: tuple[RawFrame, RawFrame] | None = None  # if whole people are sought in both, and they are near in time


def detect_in_stream(
    detector: Detector, frames: Iterable[RawFrame], people: PersonDetector | None = None
) -> Iterator[FrameDetections]:
    """Yields each frame with its detections for each eye. The last frame of each short run is a keyframe.

    Heads are interpolated between keyframes. Whole people are interpolated only over single frames.
    """

    def search_keyframe(job: tuple[list[RawFrame], _Search]) -> tuple[list[RawFrame], list[SearchResult]]:
        run, how = job
        return run, [
            replace(how(detector, image), people=people(image, how is _search_still) if people else None)
            for image in run[-1].images
        ]

    def search_between(job: _Between) -> FrameDetections:
        if not job.before:
            return job.raw, job.after
        found = [search_between_keyframes(detector, *eye) for eye in zip(job.raw.images, job.before, job.after)]
        if people and people.whole_people and not _can_be_interpolated(job):
            found = [replace(each, people=people(image)) for each, image in zip(found, job.raw.images)]
        return job.raw, found

    keyframes = ordered_map(search_keyframe, _runs(frames), _RUNS_AHEAD)
    searched = ordered_map(search_between, _with_keyframes(keyframes), _RUNS_AHEAD)
    return _with_interpolated_people(searched, people.whole_people) if people else searched


def _with_keyframes(runs: Iterable[tuple[list[RawFrame], list[SearchResult]]]) -> Iterator[_Between]:
    keyframe: list[RawFrame] = []
    before: list[SearchResult] = []
    for run, found in runs:
        for number, (earlier, raw, later) in enumerate(zip(keyframe + run, run, run[1:])):
            may_skip_people = number % 2 == 0 and abs(later.time_us - earlier.time_us) <= _LONGEST_GAP_US
            yield _Between(raw, before, found, (earlier, later) if may_skip_people else None)
        yield _Between(run[-1], [], found)
        keyframe, before = run[-1:], found


def _can_be_interpolated(job: _Between) -> bool:
    if job.neighbours is None:
        return False
    return all(map(shows_nothing_new, job.neighbours[0].images, job.raw.images, job.neighbours[1].images))


def _with_interpolated_people(frames: Iterable[FrameDetections], with_bodies: bool) -> Iterator[FrameDetections]:
    """Gives people to the frames that have none. The first and the last frame have them, being keyframes."""
    waiting: list[FrameDetections] = []
    before: list[PeopleFound] = []
    for raw, found in frames:
        if not (after := [each.people for each in found if each.people]):
            waiting.append((raw, found))
            continue
        for number, (skipped, faces) in enumerate(waiting, 1):
            estimates = [interpolated(*eye, number / (len(waiting) + 1), with_bodies) for eye in zip(before, after)]
            yield skipped, [replace(each, people=estimate) for each, estimate in zip(faces, estimates)]
        yield raw, found
        waiting, before = [], after


def _runs(frames: Iterable[RawFrame]) -> Iterator[tuple[list[RawFrame], _Search]]:
    """Splits frames into runs, each with the search for its keyframe.

    The first run is one frame long, and a still image gets the full search.
    """
    run: list[RawFrame] = []
    thorough_us = searched_us = -np.inf
    for raw in frames:
        is_full = len(run) >= min(_LONGEST_RUN_FRAMES, _LONGEST_RUN_BYTES / sum(image.nbytes for image in raw.images))
        if run and (is_full or abs(raw.time_us - searched_us) > _LONGEST_RUN_US):
            searched_us = run[-1].time_us
            thorough = abs(searched_us - thorough_us) >= _THOROUGH_EVERY_US - _LONGEST_RUN_US / 2
            thorough_us = searched_us if thorough else thorough_us
            yield run, search_video_keyframe if thorough else partial(search, thorough=False)
            run = []
        run.append(raw)
    if run:
        yield run, search_video_keyframe if np.isfinite(searched_us) else _search_still
