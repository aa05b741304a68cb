"""Hands raised to the face: where each gesture puts them, and the arm's inverse kinematics."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from veilwing.core.pose import Pose

_Vector = tuple[float, float, float]
_FINGERS_AT_REST, _PALM_AT_REST = (0.71, 0.3, 0.63), (-0.22, -0.7, 0.68)  # the principal axes of the baked right hand
_ELBOW = (0.3, 0.6, 1)  # which way the right elbow points: down and out


@dataclass(frozen=True)
class _Gesture:
    """The right hand's place, in FRD metres from the head joint. The left hand mirrors it."""

    wrist: _Vector
    fingers: _Vector  # the direction in which they point
    palm: _Vector  # the direction in which it faces
    sides: str = "R"


GESTURES = {
    "phone": _Gesture((0.085, 0.105, 0.125), (-0.4, 0.1, -0.9), (0, -1, 0)),
    "cough": _Gesture((0.135, 0.085, 0.125), (0.3, -0.7, -0.65), (-1, 0, 0)),
    "shade": _Gesture((0.12, 0.135, -0.07), (0.35, -0.9, -0.2), (0, 0, 1)),
    "hide": _Gesture((0.14, 0.06, 0.125), (0.2, -0.12, -1), (-1, -0.3, 0), "LR"),
}
_BEFORE_CHEST = _Gesture((0.3, 0.17, 0.38), (1, -0.1, -0.2), (0, -1, 0))


def raised_arms(
    gesture: str, share: float, rest: Mapping[str, np.ndarray], lowered: Mapping[str, Pose]
) -> dict[str, np.ndarray]:
    """Returns the rotations from rest of the arm's joints, `share` of the way to one of `GESTURES`.

    `rest` holds the joints' rest positions, and `lowered` their skinning transforms without the gesture.
    """
    target, rotations = GESTURES[gesture], {}
    for side in target.sides:
        halfway, end = (_reaching(each, side, rest, lowered) for each in (_BEFORE_CHEST, target))
        for joint in end:  # a Bezier curve, since the shortest way up can lead behind the back
            start = lowered[joint].rotation
            early, late = _slerp(start, halfway[joint], share), _slerp(halfway[joint], end[joint], share)
            rotations[joint] = _slerp(early, late, share)
    return rotations


def _reaching(
    target: _Gesture, side: str, rest: Mapping[str, np.ndarray], poses: Mapping[str, Pose]
) -> dict[str, np.ndarray]:
    """The rotations of one arm's three joints that put its hand at `target`, by two-bone inverse kinematics."""
    chest, head = poses["chest"], poses["head"]
    mirror = np.array([1, 1 if side == "R" else -1, 1])
    arm, forearm, hand = (f"{limb}.{side}" for limb in ("arm", "forearm", "hand"))
    upper, lower = rest[forearm] - rest[arm], rest[hand] - rest[forearm]
    reach = head.apply(rest["head"] + mirror * target.wrist) - chest.apply(rest[arm])
    along, outward, _ = _axes(reach, chest.rotation @ (mirror * _ELBOW)).T
    # The law of cosines gives the angle between the upper arm and the line from shoulder to wrist.
    a, b, c = np.linalg.norm([upper, lower, reach], axis=1)
    cosine = (a**2 + c**2 - b**2) / (2 * a * c)
    angle = np.arccos(np.clip(cosine, -0.999, 0.999))  # out of reach it stays a little bent, or the elbow has no axis
    elbow = a * (np.cos(angle) * along + np.sin(angle) * outward)
    fingers, palm = (head.rotation @ (mirror * each) for each in (target.fingers, target.palm))
    hinged = _axes(reach - elbow, elbow) @ _axes(lower, upper).T
    twisted = _axes(reach - elbow, palm) @ _axes(lower, mirror * _PALM_AT_REST).T
    return {
        arm: _axes(elbow, reach - elbow) @ _axes(upper, lower).T,
        forearm: _slerp(hinged, twisted, 0.5),  # the elbow and the wrist share the hand's twist
        hand: _axes(fingers, palm) @ _axes(mirror * _FINGERS_AT_REST, mirror * _PALM_AT_REST).T,
    }


def _slerp(start: np.ndarray, end: np.ndarray, share: float) -> np.ndarray:
    """The rotation matrix that lies `share` of the shortest way from `start` to `end`."""
    return cv2.Rodrigues(share * cv2.Rodrigues(end @ start.T)[0])[0] @ start


def _axes(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """The right-handed frame, as columns, whose x is along `first` and whose y is towards `second`."""
    x, y = np.asarray(first, float), np.asarray(second, float)
    x = x / np.linalg.norm(x)
    y = y - (y @ x) * x
    y /= np.linalg.norm(y)
    return np.column_stack([x, y, np.cross(x, y)])
