"""A skeleton of standard proportions in a given pose, which leaves the person's own build behind."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from veilwing.anonymizer.body import maps
from veilwing.anonymizer.body.person import Pose2D

# Lengths as shares of the stature, after Drillis and Contini (1966).
_TORSO, _NECK_TO_HEAD, _SHOULDERS, _HIPS = 0.29, 0.125, 0.185, 0.105
_ARM, _LEG = (0.175, 0.145), (0.245, 0.24)
HEAD = 0.135
_FORESHORTENED = 0.8  # a bone that is shorter than this share of its standard length points toward the camera


@dataclass(frozen=True, eq=False)
class Skeleton:
    """Joint positions in pixels. Of each pair of limbs, the one that is further from the camera comes first."""

    stature: float
    head: np.ndarray
    arms: np.ndarray  # (2, 3, 2): shoulder, elbow and wrist
    legs: np.ndarray  # likewise: hip, knee and ankle
    facing: np.ndarray  # a unit vector, as a `Head`'s

    @property
    def neck(self) -> np.ndarray:
        """The point between the shoulders."""
        return self.arms[:, 0].mean(axis=0)

    @property
    def pelvis(self) -> np.ndarray:
        """The point between the hips."""
        return self.legs[:, 0].mean(axis=0)

    def scaled(self, zoom: float, corner: np.ndarray) -> Skeleton:
        """The skeleton in the pixels of a canvas whose top left is at `corner`."""
        head, arms, legs = (zoom * (points - corner) for points in (self.head, self.arms, self.legs))
        return Skeleton(zoom * self.stature, head, arms, legs, self.facing)


def standard_skeleton(pose: Pose2D, size: float) -> Skeleton:
    """Keeps the direction of each bone, and gives it its standard length. `size` scales it about the feet."""
    arms, legs = (pose.joints[pair].reshape(2, 3, 2) for pair in (maps.ARMS, maps.LEGS))
    neck, pelvis = arms[:, 0].mean(axis=0), legs[:, 0].mean(axis=0)
    upright = [_length(neck - pelvis) / _TORSO, *(_length(np.diff(legs, axis=1)) / _LEG).ravel()]
    # From above, all of those are foreshortened.
    stature = max(
        np.quantile(upright, 0.7), 0.8 * _length(arms[0, 0] - arms[1, 0]) / _SHOULDERS, 0.75 * pose.head_px / HEAD
    )

    def bone(seen: np.ndarray, share: float) -> np.ndarray:
        return size * seen / np.maximum(_length(seen)[..., None] / (share * stature), _FORESHORTENED)

    def limbs(seen: np.ndarray, middle: np.ndarray, width: float, shares: tuple[float, float]) -> np.ndarray:
        roots = middle + np.outer((0.5, -0.5), bone(seen[0, 0] - seen[1, 0], width))
        bones = [bone(seen[:, joint + 1] - seen[:, joint], share) for joint, share in enumerate(shares)]
        chains = np.cumsum([roots, *bones], axis=0).transpose(1, 0, 2)
        return chains[np.argsort(-chains[:, 0, 0] * pose.facing[0])]  # the side that they face is the far one

    # The shoulders are placed less well than the head, so a straight spine hangs from the head.
    spine = bone(pelvis - pose.joints[0], _NECK_TO_HEAD + _TORSO)
    feet = legs[:, 2].mean(axis=0)
    head = feet + size * (pose.joints[0] - feet)  # in the person's own place, it would show their height
    new_neck, new_pelvis = head + spine * _NECK_TO_HEAD / (_NECK_TO_HEAD + _TORSO), head + spine
    facing = pose.facing + (0, 0.05)
    return Skeleton(
        size * stature,
        head,
        limbs(arms, new_neck, _SHOULDERS, _ARM),
        limbs(legs, new_pelvis, _HIPS, _LEG),
        facing / max(_length(facing), 1e-6),
    )


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1)
