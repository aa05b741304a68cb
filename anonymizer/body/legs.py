"""Moving a pose's legs onto the mask. The network's joints stay near a standing pose, where its mask shows a stride."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from veilwing.anonymizer.body import maps
from veilwing.anonymizer.body.person import Pose2D

_LEG_LEVEL = 150  # of the mask, from 0 to 255
_HALF_WIDTH, _MOST_SWING = 0.07, 0.5  # a leg's, in its own length; the second as the tangent of its angle
_ANKLE_HEIGHT = 0.88  # of the way down the leg: a lifted foot does not reach the ankle's own row
_FOOT_LEVEL, _FEET_REACH, _ANKLE_DEPTH, _MOST_STRETCH = 110, 0.15, 0.95, 1.5  # the second and third in a pose's height


def stretch_to_feet(pose: Pose2D, mask: np.ndarray, zoom: float) -> float:
    """The factor by which an upright pose must grow down from its head to end where the mask under it does.

    The network makes large people too short. `mask` is the whole image's, with `zoom` cells for each pixel.
    """
    head, (hip, _, ankle) = zoom * pose.joints[0], zoom * pose.joints[maps.LEGS].reshape(2, 3, 2).mean(axis=0)
    height = ankle[1] - head[1]
    if height < 3 * abs(ankle[0] - head[0]) or height < 1:
        return 1
    left, right, top = np.clip([hip[0] - _FEET_REACH * height, hip[0] + _FEET_REACH * height + 1, hip[1]], 0, None)
    is_on_legs = (mask[int(top) :, int(left) : int(right)] >= _FOOT_LEVEL).any(axis=1)
    if is_on_legs.all():  # they go on below the image
        return 1
    stretch = _ANKLE_DEPTH * (int(top) + is_on_legs.argmin() - head[1]) / height
    return max(float(stretch), 1) if stretch < _MOST_STRETCH else 1  # any more is someone in front of them


def with_legs_on_mask(pose: Pose2D, mask: np.ndarray, corner: np.ndarray, zoom: float) -> Pose2D:
    """Puts the knees and ankles of an upright person on the leftmost and rightmost parts of the mask in their rows.

    `mask` has `zoom` cells for each pixel, and its top left cell is at `corner`.
    """
    joints = pose.joints.copy()
    legs = joints[maps.LEGS].reshape(2, 3, 2)
    hip, knee, ankle = legs.mean(axis=0)
    length = ankle[1] - hip[1]
    if length < 2 * abs(ankle[0] - hip[0]):
        return pose
    columns, left_first = (corner[0] + np.arange(mask.shape[1]) + 0.5) / zoom, np.argsort(legs[:, 2, 0])
    for joint, y in ((1, knee[1]), (2, hip[1] + _ANKLE_HEIGHT * length)):
        if 0 <= (row := int(zoom * y - corner[1])) < len(mask):
            on_legs = columns[
                (mask[row] >= _LEG_LEVEL)
                & (np.abs(columns - hip[0]) < _MOST_SWING * (y - hip[1]) + 2 * _HALF_WIDTH * length)
            ]
            if len(on_legs):
                inset = min(_HALF_WIDTH * length, np.ptp(on_legs) / 2)
                legs[left_first, joint, 0] = on_legs[0] + inset, on_legs[-1] - inset
    return replace(pose, joints=joints)
