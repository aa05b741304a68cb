"""The protocol of the user's own SLAM, which is named as `module:object`."""

from __future__ import annotations

from typing import Callable, Optional, Protocol, Sequence

import numpy as np
from numpy.typing import ArrayLike

from veilwing.slam_eval.backends.settings import SlamCamera

Tracker = Callable[[int, Sequence[np.ndarray], np.ndarray], Optional[ArrayLike]]
_ROTATION_TOLERANCE = 1e-3


class SlamPlugin(Protocol):
    """What `module:object` names: a class, or a function that returns the callable."""

    def __call__(self, camera: SlamCamera, /) -> Tracker:
        """Starts a map. The callable takes a frame's `time_us`, its `images` and the `imu` samples since the last.

        It returns the left eye's pose in the map as a 4x4 matrix, or None while it is lost.
        """


def checked_pose(returned: ArrayLike | None) -> np.ndarray | None:
    """Returns a tracker's result as an array. Raises ValueError unless it is None or a rigid transform."""
    if returned is None:
        return None
    matrix = np.array(returned, float)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
        raise ValueError("it must return None, or a pose as a 4x4 matrix of finite numbers")
    rotation = matrix[:3, :3]
    is_rigid = np.allclose(rotation @ rotation.T, np.eye(3), atol=_ROTATION_TOLERANCE) and np.linalg.det(rotation) > 0
    if not (is_rigid and np.allclose(matrix[3], (0, 0, 0, 1))):
        raise ValueError("its matrix must be a rotation and a translation, with a last row of 0, 0, 0, 1")
    return matrix
