"""PX4's numbers, and the byte stream over which it is spoken to."""

from __future__ import annotations

import struct
from enum import Enum
from typing import Protocol

FORCE_DISARM = 21196  # the second parameter of the command, which stops the motors in the air too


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


def mode_name(custom_mode: int) -> str:
    main, sub = custom_mode >> 16 & 255, custom_mode >> 24
    others = {(1, 0): "Manual", (2, 0): "Altitude", (4, 2): "Takeoff", (4, 4): "Mission", (4, 5): "Return"}
    return {**others, **{mode.value: mode.name.title() for mode in Mode}}.get((main, sub), f"Mode {main}.{sub}")


OFFBOARD_LOSS_ACTION = "COM_OBL_RC_ACT"
LAND_ON_LOSS, HOLD_ON_LOSS = 4, 5
# Position, height and heading from vision, and nothing from GPS. An int is an integer parameter.
VISION_ONLY = {"EKF2_EV_CTRL": 11, "EKF2_GPS_CTRL": 0, "EKF2_HGT_REF": 3}
VISION_DELAY_MS = "EKF2_EV_DELAY"
HIL_MODE = "SYS_HITL"


def integer_parameter(value: int) -> float:
    """PX4 carries an integer parameter as its own four bytes in the float field."""
    return float(struct.unpack("<f", struct.pack("<i", value))[0])


def integer_of(parameter: float) -> int:
    return int(struct.unpack("<i", struct.pack("<f", parameter))[0])
