"""The autopilot's IMU samples, on the companion's clock."""

from __future__ import annotations

from collections import deque
from typing import Any, Callable

import numpy as np

from veilwing.core.imu import imu_rows

_WINDOW = 250  # samples: 5 s of PX4's onboard stream, within which the clocks drift by well under a millisecond


class AutopilotImu:
    """Converts HIGHRES_IMU messages. The clocks' offset is that of the recent message that was delayed least."""

    def __init__(self, take: Callable[[np.ndarray], None]) -> None:
        self._take, self._boot_us, self._stamped_us = take, 0, 0.0
        self._offsets_us: deque[float] = deque(maxlen=_WINDOW)

    def __call__(self, message: Any, arrival_s: float) -> None:
        """Passes one message on as a row of `veilwing.core.imu`. Its time is always after the last one's."""
        if message.time_usec < self._boot_us:  # the autopilot has rebooted
            self._offsets_us.clear()
        self._boot_us = message.time_usec
        self._offsets_us.append(round(1e6 * arrival_s) - self._boot_us)
        self._stamped_us = max(self._boot_us + min(self._offsets_us), self._stamped_us + 1)
        force, rates = (message.xacc, message.yacc, message.zacc), (message.xgyro, message.ygyro, message.zgyro)
        self._take(imu_rows((self._stamped_us, *force, *rates)))
