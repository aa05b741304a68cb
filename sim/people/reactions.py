"""How a person reacts to a drone that comes near."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from veilwing.core.errors import require_within, unknown_name

_NAMES = ("look_up", "step_aside", "cover_face")
_HYSTERESIS_M = 0.5


@dataclass(frozen=True)
class Reactions:
    """What a person does while the drone is within a distance of their head. By default, nothing."""

    looks_up: bool = False  # they stop, turn to it and look straight at it
    steps_aside: bool = False  # they walk away from it
    covers_face: bool = False  # with both hands
    within_m: float = 3.0

    @staticmethod
    def of(names: str | Sequence[str], within_m: float) -> Reactions:
        """Builds them from a scenario's words."""
        names = [names] if isinstance(names, str) else list(names)
        for name in names:
            if name not in _NAMES:
                raise unknown_name("reaction", str(name), _NAMES)
        require_within("A walker's within", within_m, 0, 100)
        looks_up, steps_aside, covers_face = (name in names for name in _NAMES)
        return Reactions(looks_up, steps_aside, covers_face, within_m)

    def toward(self, distance_m: float, before: Reactions) -> Reactions:
        """The reactions to a drone at this distance. Those that have begun last until it is a little farther off."""
        return self if distance_m < self.within_m + (_HYSTERESIS_M if before is self else 0) else _NONE


_NONE = Reactions()
