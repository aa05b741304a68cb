"""What to cover in each frame of one stream, and the second pass that does it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Iterator, Mapping, Tuple

import numpy as np

from veilwing.anonymizer.body.person import Person
from veilwing.anonymizer.body.safety_net import HEAD_SCORE
from veilwing.anonymizer.concealing import StreamConcealer
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.methods.covered_image import CoveredImage
from veilwing.anonymizer.methods.factory import Method
from veilwing.anonymizer.tracking import Face
from veilwing.core.frames import RawFrame

# The columns of a row, and the scores that no detector gave.
FRAME, EYE, TRACK, SCORE, BOX = 0, 1, 2, 3, slice(4, 8)
EXPECTED, WHOLE_PERSON, FOLLOWED = 0.0, HEAD_SCORE / 2, 2.0**-7
_FAINT, _FAINT_SCALE = 0.4, 0.86  # most faint boxes in a still hold no face, so their covers are cut close

People = Mapping[Tuple[int, int, int], Person]  # those of the WHOLE_PERSON rows, by frame, eye and track


@dataclass(frozen=True, eq=False)
class FramePlan:
    """What to cover in one frame."""

    time_us: int
    eyes: int
    rows: np.ndarray
    seeds: list[int | None]  # for each row; None where it gets a plain cover
    people: list[Person | None]  # for each row; None for a face or a head
    is_still: bool
    starts_shot: bool


@dataclass(frozen=True, eq=False)
class Plan:
    """The regions to conceal in every frame of one stream.

    `covers`, `passed_over` (rejected detections) and `dismissed` (doubtful faces on nobody) have rows of frame, eye,
    track, score and box in that eye's pixels.
    """

    times_us: np.ndarray
    size: tuple[int, int]  # of one eye
    shots: list[int]  # the frame at which each begins
    eyes: int
    new_faces: dict[int, tuple[int, int]]  # for each track that is surely a face: from which frame on, and its seed
    covers: np.ndarray  # rows, in order of frame; the track of one that the user has added is -1
    passed_over: np.ndarray
    dismissed: np.ndarray = field(default_factory=lambda: np.zeros((0, 8), np.float32))
    people: People = field(default_factory=dict)

    def frame_plans(self) -> Iterator[FramePlan]:
        """Yields the plan of each frame, in order."""
        starts = np.searchsorted(self.covers[:, FRAME], np.arange(len(self.times_us) + 1))
        for number in range(len(self.times_us)):
            yield self.frame_plan(number, self.covers[starts[number] : starts[number + 1]])

    def frame_plan(self, number: int, rows: np.ndarray) -> FramePlan:
        """The plan of one frame. A row gets its track's seed from the frame at which the track is confirmed."""
        keys = [(number, eye, track) for eye, track in rows[:, [EYE, TRACK]].astype(int).tolist()]
        known = [self.new_faces.get(track, (np.inf, None)) for _, _, track in keys]
        seeds = [seed if number >= first else None for first, seed in known]
        people, is_still = [self.people.get(key) for key in keys], len(self.times_us) == 1
        return FramePlan(int(self.times_us[number]), self.eyes, rows, seeds, people, is_still, number in self.shots)

    def seconds(self, frames: np.ndarray) -> np.ndarray:
        """Converts frame numbers to seconds since the first frame."""
        return (self.times_us[frames.astype(int)] - self.times_us[0]) / 1e6

    def tracks(self) -> dict[str, np.ndarray]:
        """Returns each track's rows by name.

        The name encodes the first detection's frame and position, so it can never come to mean someone else.
        """
        rows = self.covers[np.lexsort(self.covers[:, [FRAME, TRACK]].T)]
        named = {}
        for track in np.split(rows, np.flatnonzero(np.diff(rows[:, TRACK])) + 1):
            if len(track) and track[0, TRACK] >= 0:
                whole = np.vstack([track, self.dismissed[self.dismissed[:, TRACK] == track[0, TRACK]]])
                first = whole[np.lexsort((whole[:, EYE], whole[:, FRAME], whole[:, SCORE] <= FOLLOWED))[0]]
                x, y = self.in_picture(first).reshape(2, 2).mean(axis=0).clip(0)
                name = f"f{first[FRAME]:.0f}x{x:.0f}y{y:.0f}"
                while name in named:
                    name += "b"
                named[name] = track
        return named

    def in_picture(self, rows: np.ndarray) -> np.ndarray:
        """Boxes in the file's own pixels, where the eyes of a stereo pair lie side by side."""
        return rows[..., BOX] + rows[..., EYE, None] * self.size[0] * np.array([1, 0, 1, 0])


class Concealer:
    """The second pass: applies a method to the planned regions. It must be given the frames in order."""

    def __init__(self, method: Method) -> None:
        self._concealer = StreamConcealer(method)
        self._surrogates: dict[tuple[float, int | None], SurrogateIdentity] = {}  # by track and seed

    def cover(self, raw: RawFrame, frame_plan: FramePlan) -> tuple[list[CoveredImage], int]:
        """Returns each eye's covered image, and the number of faces or people that get synthetic ones."""
        keys = list(zip(frame_plan.rows[:, TRACK].tolist(), frame_plan.seeds))
        self._surrogates = {key: self._surrogates.get(key) or SurrogateIdentity(key[1] or 0) for key in keys}
        faces = [
            _face(frame_plan, row, key[1] is not None, self._surrogates[key])
            for row, key, person in zip(frame_plan.rows, keys, frame_plan.people)
            if person is None
        ]
        people = [replace(person, is_in_still=frame_plan.is_still) for person in frame_plan.people if person]
        surrogates = {*self._surrogates.values(), *(person.surrogate for person in people)}
        earlier = sum(each.paintings for each in surrogates)
        if frame_plan.starts_shot:
            self._concealer.forget()
        images = [
            self._concealer.cover(
                eye, image, [face for face in faces if face.eye == eye], [each for each in people if each.eye == eye]
            )
            for eye, image in enumerate(raw.images)
        ]
        return images, sum(each.paintings for each in surrogates) - earlier


def _face(frame_plan: FramePlan, row: np.ndarray, confirmed: bool, surrogate: SurrogateIdentity) -> Face:
    box = row[BOX].astype(float)
    if frame_plan.is_still and not confirmed and HEAD_SCORE < row[SCORE] < _FAINT:
        centre = np.tile((box[:2] + box[2:]) / 2, 2)
        box = centre + _FAINT_SCALE * (box - centre)
    paintable = confirmed and row[SCORE] > EXPECTED
    return Face(box, paintable, surrogate, int(row[EYE]), frame_plan.time_us, confirmed=confirmed)
