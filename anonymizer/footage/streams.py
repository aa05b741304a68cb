"""Both passes over one stream of frames, wherever it is stored."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Callable, Iterable, Iterator, Sequence

import cv2
import numpy as np

from anonymizer.detection import Detector, overlaps
from anonymizer.footage.edits import Edit, edited
from anonymizer.footage.plan import Concealer
from anonymizer.footage.planning import LIKELY, Planner
from anonymizer.footage.review import Review
from anonymizer.footage.search import Found, search
from anonymizer.methods import Method
from veilwing_core.frames import AnonymizedFrame, RawFrame
from veilwing_core.threads import in_order

_THOROUGH_EVERY_US = 1_000_000
_STEREO_FROM_ASPECT, _STEREO_LIKENESS = 2.45, 0.6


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
        for raw, found in in_order(self._searched, self._jobs(frames)):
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
            return AnonymizedFrame(frame.time_us, (np.hstack(frame.images),))

        return conceal

    def _jobs(self, frames: Iterable[RawFrame]) -> Iterator[tuple[RawFrame, bool, bool]]:
        """Each frame, whether it gets the thorough search, and whether it is the only one."""
        eyes, searched_us, waiting = 0, -np.inf, None
        for number, raw in enumerate(frames):
            eyes = eyes or 1 + (_looks_like_stereo(raw.images[0]) if self.stereo is None else self.stereo)
            if waiting:
                yield (*waiting, False)
            thorough = abs(raw.time_us - searched_us) >= _THOROUGH_EVERY_US
            searched_us = raw.time_us if thorough else searched_us
            waiting, alone = (_split(raw, eyes), thorough), number == 0
        if waiting:
            yield waiting[0], True, alone

    def _searched(self, job: tuple[RawFrame, bool, bool]) -> tuple[RawFrame, list[Found]]:
        raw, thorough, alone = job
        found = [search(self.detector, image, thorough) for image in raw.images]
        if thorough and not alone:
            found = [self._without_flashes(image, each) for image, each in zip(raw.images, found)]
        return raw, found

    def _without_flashes(self, image: np.ndarray, thorough: Found) -> Found:
        """In a film, a faint box that only a thorough search finds would flash up once a second."""
        likely, quick = [face for face in thorough.faces if face.score >= LIKELY], search(self.detector, image, False)
        boxes = np.array([face.box for face in likely])
        return replace(
            quick, faces=likely + [face for face in quick.faces if not (overlaps(face.box, boxes) > 0.3).any()]
        )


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
