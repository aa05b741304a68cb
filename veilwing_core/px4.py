"""PX4's numbers, and the byte stream over which it is spoken to."""

from __future__ import annotations

import struct
from enum import Enum
from typing import Protocol


class Link(Protocol):
    """One end of a MAVLink byte stream. Neither call waits."""

    def write(self, data: bytes) -> None: ...

    def read(self) -> bytes: ...


class Mode(Enum):
    """Main and sub mode, from PX4's px4_custom_mode.h."""

    POSITION = (3, 0)
    HOLD = (4, 3)
    LAND = (4, 6)
    OFFBOARD = (6, 0)

    @property
    def custom_mode(self) -> int:
        """As HEARTBEAT carries it."""
        return int(self.value[0] << 16 | self.value[1] << 24)


OFFBOARD_LOSS_ACTION = "COM_OBL_RC_ACT"
LAND_ON_LOSS, HOLD_ON_LOSS = 4, 5
# Position, height and heading from vision, and nothing from GPS. An int is an integer parameter.
VISION_ONLY = {"EKF2_EV_CTRL": 11, "EKF2_GPS_CTRL": 0, "EKF2_HGT_REF": 3}
VISION_DELAY_MS = "EKF2_EV_DELAY"


def integer_parameter(value: int) -> float:
    """PX4 carries an integer parameter as its own four bytes in the float field."""
    return float(struct.unpack("<f", struct.pack("<i", value))[0])
