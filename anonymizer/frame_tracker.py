"""Tracking one stream's faces, heads and people together, and deciding from them what to conceal."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import numpy as np

from veilwing.anonymizer.body.person import PeopleFound, Person
from veilwing.anonymizer.body.person_tracker import PersonTracker
from veilwing.anonymizer.body.safety_net import SafetyNet, is_on_nobody, kept_to_people
from veilwing.anonymizer.detection.detector import Detection
from veilwing.anonymizer.tracking import Face, Tracker


@dataclass(frozen=True, eq=False)
class Tracked:
    """What is tracked in one image."""

    faces: list[Face]
    dismissed: list[Face]  # doubtful faces on nobody, which get no cover
    heads: list[Face]  # those that the safety net covers
    people: list[Person]


class FrameTracker:
    """The trackers of one stream of frames."""

    def __init__(self, rng: np.random.Generator, baseline_m: float) -> None:
        self.faces = Tracker(rng, baseline_m)
        # Their own generator, so that a seed gives the same new faces whoever else is found.
        others = np.random.Generator(rng.bit_generator.jumped())  # type: ignore[attr-defined]
        self._safety_net, self._people = SafetyNet(others, baseline_m), PersonTracker(others, baseline_m)

    @property
    def is_detector_failing(self) -> bool:
        """Whether the face detector has been missing faces that the person network plainly sees."""
        return self._safety_net.watchdog.is_failing

    def forget(self) -> None:
        """Drops all tracks, as after a shot cut."""
        for tracker in (self.faces, self._safety_net, self._people):
            tracker.forget()

    def update(
        self, time_us: int, detections: Sequence[Sequence[Detection]], found: Sequence[PeopleFound]
    ) -> list[Tracked]:
        """Advances by one frame, given each eye's faces and people. Without `found`, every face is concealed."""
        faces = self.faces.update(time_us, detections)
        if not found:
            return [Tracked(each, [], [], []) for each in faces]
        heads = self._safety_net.update(time_us, found, faces)
        people = self._people.update(time_us, [each.bodies for each in found])
        dismissed = [[face for face in of_eye if is_on_nobody(face, each)] for of_eye, each in zip(faces, found)]
        kept = [
            [face if face.found else kept_to_people(face, each) for face in of_eye if face not in left_out]
            for of_eye, left_out, each in zip(faces, dismissed, found)
        ]
        return list(map(Tracked, kept, dismissed, heads, people))
