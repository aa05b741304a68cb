"""Parallel detection over a video: a full search on keyframes, and a cheaper one between them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Callable, Iterable, Iterator, List, NamedTuple, Tuple

import numpy as np

from veilwing.anonymizer.body.interpolation import interpolated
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
_RUNS_AHEAD = 3  # so that one thorough search does not hold up the other cores

_Search = Callable[[Detector, np.ndarray], SearchResult]
FrameDetections = Tuple[RawFrame, List[SearchResult]]  # for each eye
_search_still = partial(search, thorough=True)


class _Between(NamedTuple):
    """A frame with the detections of the keyframes around it. A keyframe has none before, and its own after."""

    raw: RawFrame
    before: list[SearchResult]
    after: list[SearchResult]
    share: float  # of the way from one keyframe to the next


def detect_in_stream(
    detector: Detector, frames: Iterable[RawFrame], people: PersonDetector | None = None
) -> Iterator[FrameDetections]:
    """Yields each frame with its detections for each eye. The last frame of each short run is a keyframe."""

    def search_keyframe(job: tuple[list[RawFrame], _Search]) -> tuple[list[RawFrame], list[SearchResult]]:
        run, how = job
        return run, [
            replace(how(detector, image), people=people(image, how is _search_still) if people else None)
            for image in run[-1].images
        ]

    def between() -> Iterator[_Between]:
        before: list[SearchResult] = []
        for run, found in ordered_map(search_keyframe, _runs(frames), _RUNS_AHEAD):
            yield from (_Between(raw, before, found, number / len(run)) for number, raw in enumerate(run[:-1], 1))
            yield _Between(run[-1], [], found, 1)
            before = found

    def search_image(image: np.ndarray, before: SearchResult, after: SearchResult, share: float) -> SearchResult:
        found = search_between_keyframes(detector, image, before, after)
        if people is None or before.people is None or after.people is None:
            return found
        # An outline that is only estimated would leave parts of the person out.
        return replace(
            found, people=people(image) if people.whole_people else interpolated(before.people, after.people, share)
        )

    def search_between(job: _Between) -> FrameDetections:
        eyes = zip(job.raw.images, job.before, job.after)
        return job.raw, [search_image(*eye, job.share) for eye in eyes] if job.before else job.after

    return ordered_map(search_between, between(), _RUNS_AHEAD)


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
