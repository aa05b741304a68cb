"""What a policy returns."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import Union

import numpy as np
from numpy.typing import ArrayLike

from veilwing.core.errors import InputError
from veilwing.hil.flight.plan import GoTo

_FULL_SCALE = np.array([1.5, 1.5, 0.7, 1.0])  # of a Gymnasium action: forward, right and down in m/s, yaw in rad/s


@dataclass(frozen=True)
class Velocity:
    """A velocity in m/s, level and along the vehicle's heading, and a clockwise yaw rate in rad/s."""

    forward: float = 0.0
    right: float = 0.0
    down: float = 0.0
    yaw_rate: float = 0.0

    @staticmethod
    def from_action(action: ArrayLike) -> Velocity:
        """The velocity that the Gymnasium environment flies for an action: four numbers from -1 to 1."""
        numbers = np.asarray(action, float)
        if numbers.shape != (4,) or not np.isfinite(numbers).all():
            raise InputError(f"An action is four finite numbers: forward, right, down and yaw. This is {action!s}.")
        return Velocity(*(_FULL_SCALE * numbers.clip(-1, 1)).tolist())


PolicyCommand = Union[Velocity, GoTo]


def checked_command(returned: object) -> PolicyCommand:
    """Returns a policy's result with plain floats. Raises TypeError or ValueError unless it can be flown."""
    if not isinstance(returned, (Velocity, GoTo)):
        raise TypeError(f"a policy returns a Velocity or a GoTo, and not a {type(returned).__name__}")
    may_be_none = (2, 3) if isinstance(returned, GoTo) else ()  # its height and heading
    numbers = [None if each is None and at in may_be_none else float(each) for at, each in enumerate(astuple(returned))]
    command = type(returned)(*numbers)  # type: ignore[arg-type]
    if not np.isfinite([each for each in numbers if each is not None]).all():
        raise ValueError(f"{command} has a number that is not finite")
    if isinstance(command, GoTo) and command.speed <= 0:
        raise ValueError(f"{command} needs a speed above 0")
    return command
