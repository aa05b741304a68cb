"""IMU samples, as rows of the time in microseconds, the specific force (m/s^2) and the angular rate (rad/s).

On a vehicle, both vectors are in its FRD body frame.
"""

from __future__ import annotations

import math
from collections import deque
from typing import Sequence

import numpy as np
from numpy.typing import ArrayLike

IMU_COLUMNS = 7
_MOST_SAMPLES = 2500  # 10 s of the twin's, which bounds the memory where nothing takes them


def imu_rows(samples: ArrayLike = ()) -> np.ndarray:
    """Returns samples as an (n, 7) array of floats."""
    return np.asarray(samples, float).reshape(-1, IMU_COLUMNS)


class ImuBuffer:
    """The latest samples that have not been taken. One thread may add them while another takes them."""

    def __init__(self) -> None:
        self._samples: deque[Sequence[float]] = deque(maxlen=_MOST_SAMPLES)
        self.append = self._samples.append

    def extend(self, samples: np.ndarray) -> None:
        """Adds rows, in order of time."""
        self._samples.extend(samples.tolist())

    def take(self, until_us: float = math.inf) -> np.ndarray:
        """Removes and returns the samples up to a time."""
        taken = []
        while self._samples and self._samples[0][0] <= until_us:
            taken.append(self._samples.popleft())
        return imu_rows(taken)
