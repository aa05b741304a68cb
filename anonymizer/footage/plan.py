"""What to cover in each frame of one stream, and the second pass that does it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anonymizer.detection import SURE
from anonymizer.methods import Method
from anonymizer.persona import Persona
from anonymizer.tracking import Face
from veilwing_core.frames import AnonymizedFrame, RawFrame

# The columns of a row, and the scores that no detector gave.
FRAME, EYE, TRACK, SCORE, BOX = 0, 1, 2, 3, slice(4, 8)
EXPECTED, FOLLOWED = 0.0, 2.0**-7
_FAINT, _FAINT_SCALE = 0.4, 0.86  # most faint boxes in a still hold no face, so their covers are cut close


@dataclass(frozen=True, eq=False)
class Plan:
    times_us: np.ndarray
    size: tuple[int, int]  # of one eye
    shots: list[int]  # the frame at which each begins
    seeds: list[int]  # for each track
    covers: np.ndarray  # rows, in order of frame; the track of one that the user has added is -1
    passed_over: np.ndarray

    @cached_property
    def best_scores(self) -> np.ndarray:
        """For each track, and then 0 for the track -1."""
        best = np.zeros(len(self.seeds) + 1)
        np.maximum.at(best, self.covers[:, TRACK].astype(int), self.covers[:, SCORE])
        return best

    def seconds(self, frames: np.ndarray) -> np.ndarray:
        """From the first frame, as a player counts."""
        return (self.times_us[frames.astype(int)] - self.times_us[0]) / 1e6

    def tracks(self) -> dict[str, np.ndarray]:
        """Each track's rows. It is named by where it starts, so a name can never come to mean someone else."""
        rows = self.covers[np.argsort(self.covers[:, TRACK], kind="stable")]
        named = {}
        for track in np.split(rows, np.flatnonzero(np.diff(rows[:, TRACK])) + 1):
            if len(track) and track[0, TRACK] >= 0:
                first = track[np.argmax(track[:, SCORE] > FOLLOWED)]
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
    """Takes the same frames again, in order."""

    def __init__(self, plan: Plan, method: Method) -> None:
        self._plan, self._method, self._number = plan, method, 0
        self._starts = np.searchsorted(plan.covers[:, FRAME], np.arange(len(plan.times_us) + 1))
        self._last_frames = np.zeros(len(plan.seeds) + 1)
        np.maximum.at(self._last_frames, plan.covers[:, TRACK].astype(int), plan.covers[:, FRAME])
        self._personas: dict[int, Persona] = {}

    def __call__(self, raw: RawFrame) -> tuple[AnonymizedFrame, int, int]:
        """Also how many faces were replaced, and how many places got a plain cover."""
        if self._number >= len(self._plan.times_us) or raw.time_us != self._plan.times_us[self._number]:
            raise ValueError("its input has changed since it was searched")
        rows = self._plan.covers[self._starts[self._number] : self._starts[self._number + 1]]
        images = tuple(
            self._method.conceal(image, [self._face(row, raw.time_us) for row in rows[rows[:, EYE] == eye]])
            for eye, image in enumerate(raw.images)
        )
        replaced = sum(persona.paintings for persona in self._personas.values())
        self._personas = {
            track: each for track, each in self._personas.items() if self._last_frames[track] > self._number
        }
        for persona in self._personas.values():
            persona.paintings = 0
        self._number += 1
        return AnonymizedFrame(raw.time_us, images), replaced, len(rows) - replaced

    def _face(self, row: np.ndarray, time_us: int) -> Face:
        track, box = int(row[TRACK]), row[BOX].astype(float)
        if track not in self._personas:
            self._personas[track] = Persona(self._plan.seeds[track] if track >= 0 else 0)
        best = self._plan.best_scores[track]
        if len(self._plan.times_us) == 1 and EXPECTED < best < _FAINT:
            centre = np.tile((box[:2] + box[2:]) / 2, 2)
            box = centre + _FAINT_SCALE * (box - centre)
        return Face(box, best >= SURE and row[SCORE] > EXPECTED, self._personas[track], int(row[EYE]), time_us)
