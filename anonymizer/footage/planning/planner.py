"""The first pass over a file: tracks faces forward and backward in time to decide what to cover in each frame."""

from __future__ import annotations

from array import array
from collections import deque
from dataclasses import dataclass, replace
from typing import Sequence

import cv2
import numpy as np

from veilwing.anonymizer.body.person import Person
from veilwing.anonymizer.body.safety_net import HEAD_SCORE
from veilwing.anonymizer.detection.boxes import longer_side
from veilwing.anonymizer.detection.detector import CONFIRMED_SCORE, Detection, overlaps
from veilwing.anonymizer.footage.planning.plan import EXPECTED, FOLLOWED, WHOLE_PERSON, FramePlan, Plan
from veilwing.anonymizer.footage.planning.search import LIKELY, SearchResult
from veilwing.anonymizer.footage.planning.shot_cuts import ShotCutDetector
from veilwing.anonymizer.footage.planning.template_tracker import TemplateTracker
from veilwing.anonymizer.footage.planning.track_reid import TrackReid
from veilwing.anonymizer.frame_tracker import FrameTracker
from veilwing.anonymizer.imaging.raster import grown_polygon
from veilwing.anonymizer.tracking import Face
from veilwing.core.frames import RawFrame

_LOOKBACK_US, _LOOKBACK_BYTES = 3_000_000, 400_000_000
_LEAD_US = 300_000  # cover before a face can first be followed, as it comes out from behind something
_PERSON_GROWTH_PER_S = 0.5  # in their own size
_SAME_PLACE_IOU = 0.3
_USUAL_BASELINE_M = 0.12  # a ZED's; each track soon learns its own disparity
_NO_POINTS = np.zeros((5, 2))


@dataclass(eq=False)
class _BufferedFrame:
    number: int
    time_us: int
    greys: list[np.ndarray]
    faces: list[list[Face]]  # for each eye, with those that are dismissed
    dismissed: set[Face]
    heads: list[Face]
    people: list[Person]


class Planner:
    """Builds a `Plan` from per-frame detections. It buffers recent frames for backward tracking."""

    def __init__(self, rng: np.random.Generator, whole_people: bool = False, streaming: bool = False) -> None:
        """With `whole_people`, the plan has each person's outline and pose too.

        A `streaming` caller uses each frame's plan as it comes and never calls `finish`, so those are not kept.
        """
        self._whole_people, self._streaming = whole_people, streaming
        self._people: dict[tuple[int, int, int], Person] = {}
        self._tracker, self._cuts = FrameTracker(rng, _USUAL_BASELINE_M), ShotCutDetector()
        self._recent: deque[_BufferedFrame] = deque()
        self._templates: dict[tuple[int, int], TemplateTracker] = {}  # by eye and by the surrogate's seed
        self._tracks: dict[int, int] = {}  # each seed's number
        # Flat arrays of Plan's rows, since an hour of film has a million of them.
        self._covers, self._passed_over, self._dismissed, self._times = array("f"), array("f"), array("f"), array("q")
        self._track_reid = TrackReid()
        self._new_faces: dict[int, tuple[int, int]] = {}
        self._shots: list[int] = []
        self._size, self._eyes = (0, 0), 1

    def add(self, raw: RawFrame, found: Sequence[SearchResult]) -> list[FramePlan]:
        """Adds a frame and its detections for each eye. Returns the plans of earlier frames that are now final."""
        number, size, self._eyes, frame_plans = len(self._times), raw.images[0].shape[1::-1], len(raw.images), []
        self._times.append(raw.time_us)
        if self._cuts(raw.time_us, raw.images[0]) or size != self._size:
            frame_plans = self.finalize()
            self._tracker.forget()
            self._templates, self._size = {}, size
            self._shots.append(number)
        greys = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in raw.images]
        guesses = self._followed(greys, found)
        detections = [
            each.faces + [guess for guess in guesses if guesses[guess][0] == eye] for eye, each in enumerate(found)
        ]
        tracked = self._tracker.update(raw.time_us, detections, [each.people for each in found if each.people])
        buffered = _BufferedFrame(
            number,
            raw.time_us,
            greys,
            [each.faces + each.dismissed for each in tracked],
            {face for each in tracked for face in each.dismissed},
            [head for each in tracked for head in each.heads],
            [person for each in tracked for person in each.people if self._whole_people],
        )
        self._hide_earlier(buffered.people)
        self._update_templates(buffered, guesses)
        self._recent.append(buffered)
        for face in (face for faces in buffered.faces for face in faces):
            if face.found and face.found.score >= LIKELY:
                colours = face.found.colours if face.found.score >= CONFIRMED_SCORE else None
                self._track_reid.add(face.surrogate.seed, len(self._shots), raw.time_us, face.box, colours)
        for eye, each in enumerate(found):
            for faint in each.passed_over:
                self._passed_over.extend([number, eye, -1, faint.score, *faint.box])
        in_time = sum(raw.time_us - each.time_us <= _LOOKBACK_US for each in self._recent)
        return frame_plans + self.finalize(
            keep=max(2, min(in_time, _LOOKBACK_BYTES // sum(grey.size for grey in greys)))
        )

    def finish(self) -> Plan:
        """Finalizes the buffered frames and returns the whole plan."""
        self.finalize()
        return self._plan(np.array(self._times), self._covers, self._passed_over, self._dismissed)

    def finalize(self, keep: int = 0) -> list[FramePlan]:
        """Finalizes all but the last `keep` frames, which backward tracking may still change. Returns their plans."""
        frame_plans = []
        while len(self._recent) > keep:
            buffered, first = self._recent.popleft(), len(self._covers)
            for face in (face for faces in buffered.faces for face in faces):
                track = self._track_number(face)
                # Reunited tracks share a face and stay apart, so that exempting one never spares a look-alike.
                if (seed := self._track_reid.identity_seed(face.surrogate.seed)) is not None:
                    self._new_faces.setdefault(track, (buffered.number, seed))
                rows = self._dismissed if face in buffered.dismissed and seed is None else self._covers
                rows.extend([buffered.number, face.eye, track, face.found.score if face.found else EXPECTED, *face.box])
            for head in buffered.heads:
                self._covers.extend([buffered.number, head.eye, self._track_number(head), HEAD_SCORE, *head.box])
            for person in buffered.people:
                key = buffered.number, person.eye, self._track_number(person)
                self._people[key] = person
                self._covers.extend([*key, WHOLE_PERSON, *person.box])
            plan = self._plan(np.frombuffer(self._times, np.int64), self._covers[first:], array("f"), array("f"))
            frame_plans.append(plan.frame_plan(buffered.number, plan.covers))
            if self._streaming:
                self._people.clear()
        return frame_plans

    def _plan(self, times_us: np.ndarray, *tables: array[float]) -> Plan:
        covers, passed_over, dismissed = (np.frombuffer(rows, np.float32).reshape(-1, 8) for rows in tables)
        return Plan(
            times_us, self._size, self._shots, self._eyes, self._new_faces, covers, passed_over, dismissed, self._people
        )

    def _track_number(self, tracked: Face | Person) -> int:
        return self._tracks.setdefault(tracked.surrogate.seed, len(self._tracks))

    def _hide_earlier(self, people: Sequence[Person]) -> None:
        """Fills a newly found person's place in the frames just before, in which they were coming into view."""
        for person in (each for each in people if each.is_new and each.pose):
            for buffered in (each for each in self._recent if person.time_us - each.time_us <= _LEAD_US):
                growth = _PERSON_GROWTH_PER_S * longer_side(person.box) * (person.time_us - buffered.time_us) / 1e6
                buffered.people.append(replace(person, outline=grown_polygon(person.outline, growth), pose=None))

    def _followed(
        self, greys: list[np.ndarray], found: Sequence[SearchResult]
    ) -> dict[Detection, tuple[int, TemplateTracker]]:
        """Template-tracks the faces that the detector missed. Maps each estimate to its eye and its tracker."""
        guesses: dict[Detection, tuple[int, TemplateTracker]] = {}
        for (eye, _), template in self._templates.items():
            taken = [face.box for face in found[eye].faces] + [t.box for e, t in guesses.values() if e == eye]
            if (
                not _among(template.box, taken, 0.6)
                and (moved := template.follow_to(greys[eye]))
                and not _among(moved.box, taken)
            ):
                guesses[Detection(moved.box, FOLLOWED, _NO_POINTS)] = eye, moved
        return guesses

    def _update_templates(
        self, buffered: _BufferedFrame, guesses: dict[Detection, tuple[int, TemplateTracker]]
    ) -> None:
        before, self._templates = self._templates, {}
        for eye, faces in enumerate(buffered.faces):
            for face, found in ((face, face.found) for face in faces if face.found):
                key = eye, face.surrogate.seed
                if found in guesses:
                    self._templates[key] = guesses[found][1]
                elif key in before or face.paintable or found.score >= LIKELY:
                    self._templates[key] = TemplateTracker.start(buffered.greys[eye], face.box)
                    if key not in before:
                        self._track_backward(face, self._templates[key])

    def _track_backward(self, face: Face, template: TemplateTracker) -> None:
        """Follows a newly found face backward in time, and covers a little further than it can be followed."""
        velocity, seen_us, lost = np.zeros(2), face.time_us, False
        for buffered in reversed(self._recent):
            faces = buffered.faces[face.eye]
            own = [each for each in faces if each.surrogate is face.surrogate]
            if any(each.found and each.paintable for each in own):
                return
            moved = None if lost else template.follow_to(buffered.greys[face.eye])
            followed = [each.box for each in faces if each.found and each.found.score == FOLLOWED and each not in own]
            if moved and not face.paintable and _among(moved.box, followed, 0.6):
                return  # a doubtful face that flickers would otherwise be followed once for each of its tracks
            others = [each.box for each in faces if each.found and each.paintable]
            if moved and not _among(moved.box, others):
                shift = (moved.box - template.box).reshape(2, 2).mean(axis=0) / max(seen_us - buffered.time_us, 1)
                velocity, template, seen_us = (velocity + 2 * shift) / 3, moved, buffered.time_us
                # The guess takes the place of the covers that this face had on less evidence.
                faces[:] = [each for each in faces if each.found or each not in own]
                faces.append(replace(face, box=template.box, found=Detection(template.box, FOLLOWED, _NO_POINTS)))
                continue
            lost, early_us = True, seen_us - buffered.time_us
            if early_us > _LEAD_US and buffered is not self._recent[-1]:
                return
            growth = (0.1 + min(early_us, _LEAD_US) / 1e6) * (template.box[2:] - template.box[:2])
            box = template.box + np.tile(velocity, 2) * early_us + np.concatenate([-growth, growth]) / 2
            faces.append(replace(face, box=box, found=None))


def _among(box: np.ndarray, others: list[np.ndarray], overlap: float = _SAME_PLACE_IOU) -> bool:
    return bool((overlaps(box, np.array(others)) > overlap).any())
