"""What a world is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sim.mesh import Mesh


@dataclass(frozen=True)
class Lighting:
    """`lamps` are positions. `daylight` falls along one direction (NED) and is as strong as it is long."""

    ambient: float = 0.62
    lamps: tuple[tuple[float, float, float], ...] = ()
    daylight: tuple[float, float, float] = (0, 0, 0)
    brightness: float = 1.0


@dataclass(frozen=True)
class World:
    name: str
    scenery: Callable[[], Mesh]  # built on demand, so that listing scenarios costs nothing
    lighting: Lighting
    open_floor: tuple[tuple[float, float], tuple[float, float]]  # south-west and north-east corners
    ceiling_m: float

    def is_open(self, points: np.ndarray) -> np.ndarray:
        """Whether each point (n, 2) or (n, 3) is over the open floor, and under the ceiling."""
        low, high = self.open_floor
        inside = ((points[:, :2] >= low) & (points[:, :2] <= high)).all(axis=1)
        return np.logical_and(inside, (-points[:, 2:] < self.ceiling_m).all(axis=1))
