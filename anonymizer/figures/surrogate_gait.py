"""A figure's own gait. Legs that followed the person's would show the length of their stride, which names them."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from veilwing.anonymizer.body import maps
from veilwing.anonymizer.body.person import Pose2D

_STRIDES_PER_S = (0.7, 1.15)
_MEAN_US, _DEVIATION_US = 500_000, 700_000  # time constants, longer than a step
_WALKING = (0.018, 0.036)  # the mean deviation of half the feet's separation, over which the swing fades in
_SIDEWAYS, _LIFT = (0.5, 0.85), 0.02  # the first is the sine of the angle between facing and the camera


class SurrogateGait:
    """Averages one track's legs over time. While they swing, it swings the average at a cadence of its own."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng([seed, 2])
        self._rate_hz, self._phase = rng.uniform(*_STRIDES_PER_S), rng.uniform(0, math.tau)
        # Hips, knees and ankles, in statures: their midpoints from the head, and half of their separations.
        self._middle, self._half = np.zeros((3, 2)), np.zeros((3, 2))
        self._stature_px, self._deviation = 0.0, 0.0
        self._time_us: int | None = None

    def update(self, pose: Pose2D, time_us: int) -> None:
        """Takes the person's next pose."""
        elapsed_us = math.inf if self._time_us is None else time_us - self._time_us
        quick, slow = (1 - math.exp(-elapsed_us / each) for each in (_MEAN_US, _DEVIATION_US))
        legs = pose.joints[maps.LEGS].reshape(2, 3, 2) - pose.joints[0]
        self._stature_px += quick * (max(float(np.linalg.norm(legs, axis=2).max()), 1) - self._stature_px)
        middle, half = legs.mean(axis=0) / self._stature_px, (legs[0] - legs[1]) / (2 * self._stature_px)
        across = np.array([middle[2, 1], -middle[2, 0]])
        half[half @ across < 0] *= -1  # uncrossed, since either leg may be in front
        self._middle += quick * (middle - self._middle)
        self._half += quick * (half - self._half)
        self._deviation += slow * (float(np.linalg.norm(half[2] - self._half[2])) - self._deviation)
        self._time_us = time_us

    def applied(self, pose: Pose2D, time_us: int) -> Pose2D:
        """Returns the pose with the figure's legs."""
        walking = np.interp(self._deviation, _WALKING, (0, 1))
        sideways = np.interp(abs(pose.facing[0]) / max(float(np.linalg.norm(pose.facing)), 1e-6), _SIDEWAYS, (0, 1))
        swing, half = math.sin(math.tau * self._rate_hz * time_us / 1e6 + self._phase), self._half.copy()
        # From the side the legs pass each other, and the mean of |sin| is 2 / pi. From the front the feet rise in turn.
        half[1:, 0] *= 1 + walking * sideways * (math.pi / 2 * swing - 1)
        half[2, 1] += walking * (1 - sideways) * _LIFT * swing
        joints = pose.joints.copy()
        joints[maps.LEGS] = joints[0] + self._stature_px * np.vstack([self._middle + half, self._middle - half])
        return replace(pose, joints=joints)
