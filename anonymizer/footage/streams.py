"""Both passes over one stream of frames, wherever it is stored."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Callable, Iterable, Iterator, Sequence

import cv2
import numpy as np

from anonymizer.detection import Detector
from anonymizer.footage.edits import Edit, edited
from anonymizer.footage.plan import Concealer
from anonymizer.footage.planning import Planner
from anonymizer.footage.review import Review
from anonymizer.footage.search import Found, glance, search, search_in_film
from anonymizer.methods import Method
from veilwing_core.frames import AnonymizedFrame, RawFrame, side_by_side
from veilwing_core.threads import in_order

_THOROUGH_EVERY_US = 1_000_000
_LONGEST_GAP_US = 135_000  # between searches at full size; a track holds its cover for longer
_FRAMES_AHEAD = 12  # so that one thorough search does not hold up the other cores
_STEREO_FROM_ASPECT, _STEREO_LIKENESS = 2.45, 0.6

_Search = Callable[[Detector, np.ndarray], Found]


@dataclass
class Tally:
    frames: int = 0
    replaced: int = 0  # sightings of faces
    covered: int = 0


@dataclass(frozen=True)
class Streams:
    """For the streams of one file."""

    name: str
    detector: Detector
    method: Method
    rng: np.random.Generator
    edits: Sequence[Edit]
    review: Review | None
    stereo: bool | None  # None leaves it to each stream's first frame
    advance: Callable[[], None]  # called for each frame in each pass
    tally: Tally = field(default_factory=Tally)

    def surveyed(self, frames: Iterable[RawFrame], topic: str | None = None) -> Callable[[RawFrame], AnonymizedFrame]:
        """Searches all the frames. The result conceals the same frames, given again in order."""
        planner, eyes = Planner(self.rng), 1
        for raw, found in in_order(self._searched, self._jobs(frames), _FRAMES_AHEAD):
            eyes = len(raw.images)
            planner.add(raw, found)
            self.advance()
        edits = [edit for edit in self.edits if edit.topic in (None, topic)]
        plan = edited(planner.finish(), edits, eyes, " ".join(filter(None, (self.name, topic))))
        concealer = Concealer(plan, self.method)
        photographer = self.review.add(self.name, topic, plan) if self.review else None

        def conceal(raw: RawFrame) -> AnonymizedFrame:
            frame, replaced, covered = concealer(_split(raw, eyes))
            self.tally.frames += 1
            self.tally.replaced += replaced
            self.tally.covered += covered
            if photographer:
                photographer(frame)
            self.advance()
            return AnonymizedFrame(frame.time_us, (side_by_side(frame),))

        return conceal

    def _jobs(self, frames: Iterable[RawFrame]) -> Iterator[tuple[RawFrame, _Search]]:
        """Each frame, with the search that it gets. The last one is searched thoroughly."""
        eyes, thorough_us, whole_us = 0, -np.inf, -np.inf
        waiting: tuple[RawFrame, _Search] | None = None
        for raw in frames:
            eyes = eyes or 1 + (_looks_like_stereo(raw.images[0]) if self.stereo is None else self.stereo)
            how: _Search = glance
            if abs(raw.time_us - thorough_us) >= _THOROUGH_EVERY_US:
                how, thorough_us, whole_us = search_in_film, raw.time_us, raw.time_us
            elif waiting and abs(2 * raw.time_us - waiting[0].time_us - whole_us) > _LONGEST_GAP_US:  # by the next one
                how, whole_us = partial(search, thorough=False), raw.time_us
            if waiting:
                yield waiting
            last, waiting = search_in_film if waiting else partial(search, thorough=True), (_split(raw, eyes), how)
        if waiting:
            yield waiting[0], last

    def _searched(self, job: tuple[RawFrame, _Search]) -> tuple[RawFrame, list[Found]]:
        raw, how = job
        return raw, [how(self.detector, image) for image in raw.images]


def _split(raw: RawFrame, eyes: int) -> RawFrame:
    return RawFrame(raw.time_us, tuple(map(np.ascontiguousarray, np.array_split(raw.images[0], eyes, axis=1))))


def _looks_like_stereo(image: np.ndarray) -> bool:
    """Whether it is wide, and its halves show nearly the same."""
    if image.shape[1] < _STEREO_FROM_ASPECT * image.shape[0]:
        return False
    small = cv2.resize(image, (128, 36), interpolation=cv2.INTER_AREA).astype(np.float32)
    left, right = np.hsplit(small - small.mean(axis=1, keepdims=True), 2)  # any panorama has sky above ground
    return bool(
        left.std() > 3 and cv2.matchTemplate(right, left[2:-2, 10:-10], cv2.TM_CCOEFF_NORMED).max() > _STEREO_LIKENESS
    )
