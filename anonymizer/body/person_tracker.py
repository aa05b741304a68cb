"""Following whole people through time and across a stereo pair. Tracking only ever adds cover."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Sequence

import numpy as np

from veilwing.anonymizer.body import maps
from veilwing.anonymizer.body.person import Body, Person, Pose2D
from veilwing.anonymizer.detection.boxes import centre_of, grown_box, largest_share_within, longer_side, overlaps
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.figures.surrogate_gait import SurrogateGait
from veilwing.anonymizer.imaging.raster import hull

_HEIGHT_M = 1.7  # sets the disparity to expect
_COAST_US, _COAST_FRAMES = 350_000, 2  # a lost person stays hidden until both have passed
_CONFIRMED_FRAMES = 2  # anyone seen in fewer is not followed when they are lost
_REACH, _LEAST_IOU = 0.1, 0.12  # boxes are grown by this share of their size before they are compared
_WHOLE_IOU = 0.5  # from which a body without a pose is the whole of a tracked person
_WITHIN_ANOTHER = 0.5  # the share of a box from which it is taken for a part of the person around it
_HEAD_REACH = 0.25  # in the person's size
_POSE_US, _FACING_US = 70_000, 200_000  # time constants


@dataclass(eq=False)
class _Track:
    surrogate: SurrogateIdentity
    gait: SurrogateGait
    disparity_px: float
    seen_us: int
    last: Body  # in the left eye, when last seen
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    frames: int = 0
    missed: int = 0
    matches: dict[int, Body] = field(default_factory=dict)  # by eye, in this frame

    def expected(self, eye: int, time_us: int) -> Body:
        """The body where it was found in this frame's other eye, or else moved on at constant velocity."""
        if eye in self.matches:
            return self.matches[eye]
        for other, body in self.matches.items():
            return _moved(body, np.array([(other - eye) * self.disparity_px, 0]))
        return _moved(self.last, self.velocity * (time_us - self.seen_us) / 1e6 - (eye * self.disparity_px, 0))

    def affinity(self, expected: Body, found: Body, iou: float) -> float:
        """How well a body that overlaps the `expected` one continues this track, or 0 if it cannot.

        The network often finds a person's parts beside the whole. They must not take the track, and its figure, away.
        """
        if not (self.last.pose and expected.pose):
            return iou
        if not found.pose:
            return iou if iou > _WHOLE_IOU else 0
        apart = np.linalg.norm(found.pose.joints[0] - expected.pose.joints[0]) / longer_side(expected.box)
        return 1 + iou + math.exp(-apart / _HEAD_REACH)

    @property
    def has_own_pose(self) -> bool:
        """Whether its pose was found in this frame, and is not carried over."""
        return any(body.pose for body in self.matches.values())

    def end_frame(self, time_us: int) -> None:
        self.missed = 0 if self.matches else self.missed + 1
        if not self.matches:
            return
        if len(self.matches) == 2:
            measured = max(centre_of(self.matches[0].box - self.matches[1].box)[0], 0)
            self.disparity_px += (measured - self.disparity_px) / min(self.frames + 1, 3)
        body, elapsed_us = self.expected(0, time_us), time_us - self.seen_us
        if elapsed_us > 0:
            self.velocity += (1e6 * centre_of(body.box - self.last.box) / elapsed_us - self.velocity) / min(
                self.frames, 2
            )
            body = replace(body, pose=_smoothed(self.last, body, elapsed_us))
        if body.pose:
            self.gait.update(body.pose, time_us)
        self.last, self.seen_us, self.frames = body, time_us, self.frames + 1

    def is_expired(self, time_us: int) -> bool:
        if self.frames < _CONFIRMED_FRAMES:
            return self.missed > 0
        return self.missed > _COAST_FRAMES and (self.last.pose is None or time_us - self.seen_us > _COAST_US)

    def person(self, eye: int, time_us: int) -> Person:
        body, still = self.expected(eye, time_us), _moved(self.last, np.array([-eye * self.disparity_px, 0]))
        pose = still.pose if self.matches else body.pose
        pose = pose and self.gait.applied(pose, time_us)
        if not self.matches:  # they may also have stopped
            return Person(hull(np.vstack([body.outline, still.outline])), pose, self.surrogate, 0, False, eye, time_us)
        return Person(body.outline, pose, self.surrogate, body.score, self.frames == 1, eye, time_us)


class PersonTracker:
    """A constant-velocity tracker of people, with greedy association by overlap and by the head's place."""

    def __init__(self, rng: np.random.Generator, baseline_m: float) -> None:
        self._rng, self._baseline_m = rng, baseline_m
        self._tracks: list[_Track] = []

    def forget(self) -> None:
        """Drops all tracks, as after a shot cut."""
        self._tracks = []

    def update(self, time_us: int, bodies: Sequence[Sequence[Body]]) -> list[list[Person]]:
        """Advances by one frame. Returns for each eye the people who were found in it, and those expected in it."""
        for track in self._tracks:
            track.matches = {}
        for eye, found in enumerate(bodies):
            self._match(eye, time_us, found)
        for track in self._tracks:
            track.end_frame(time_us)
        self._tracks = [track for track in self._tracks if not track.is_expired(time_us)]
        return [self._people(eye, time_us) for eye in range(len(bodies))]

    def _people(self, eye: int, time_us: int) -> list[Person]:
        """A pose that is only carried over is left out where another was found, or one person would get two figures."""
        people = [track.person(eye, time_us) for track in self._tracks]
        posed = [person.box for track, person in zip(self._tracks, people) if track.has_own_pose]
        for number, (track, person) in enumerate(zip(self._tracks, people)):
            is_carried_over = person.pose and not track.has_own_pose
            if is_carried_over and largest_share_within(person.box, posed) > _WITHIN_ANOTHER:
                people[number] = replace(person, pose=None)
        return people

    def _match(self, eye: int, time_us: int, found: Sequence[Body]) -> None:
        boxes, left_over, pairs = [_reach(body) for body in found], dict(enumerate(found)), []
        for t, track in enumerate(self._tracks):
            expected = track.expected(eye, time_us)
            shared = overlaps(_reach(expected), boxes).tolist()
            pairs += [
                (track.affinity(expected, found[f], iou), t, f) for f, iou in enumerate(shared) if iou > _LEAST_IOU
            ]
        for affinity, t, f in sorted(pairs, reverse=True):
            if affinity and f in left_over and eye not in self._tracks[t].matches:
                self._tracks[t].matches[eye] = left_over.pop(f)
        for body in left_over.values():
            surrogate = SurrogateIdentity(int(self._rng.integers(2**63)))
            disparity_px = self._baseline_m / _HEIGHT_M * longer_side(body.box)
            self._tracks.append(
                _Track(surrogate, SurrogateGait(surrogate.seed), disparity_px, time_us, body, matches={eye: body})
            )


def _reach(body: Body) -> np.ndarray:
    return grown_box(body.box, _REACH * longer_side(body.box))


def _moved(body: Body, shift: np.ndarray) -> Body:
    pose = body.pose and body.pose.moved(shift)
    return Body(body.box + np.tile(shift, 2), body.score, body.outline + shift, pose)


def _smoothed(before: Body, now: Body, elapsed_us: int) -> Pose2D | None:
    """Low-pass filters a pose about its box, so that it does not lag behind. A missing one is carried over."""
    old = _moved(before, centre_of(now.box - before.box)).pose
    if old is None or now.pose is None:
        return now.pose or old
    joints = now.pose.joints.copy()
    for pair in (maps.ARMS, maps.LEGS):  # which the network may have swapped
        choices = joints[pair], np.roll(joints[pair], 3, axis=0)
        joints[pair] = min(choices, key=lambda choice: np.abs(choice - old.joints[pair]).sum())
    quick, slow = math.exp(-elapsed_us / _POSE_US), math.exp(-elapsed_us / _FACING_US)
    return Pose2D(
        joints + quick * (old.joints - joints),
        now.pose.head_px + slow * (old.head_px - now.pose.head_px),
        now.pose.facing + slow * (old.facing - now.pose.facing),
    )
