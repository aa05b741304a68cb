"""The worlds that a scenario can name."""

from sim.world.lab import lab
from sim.world.plaza import plaza
from sim.world.street import street

__all__ = ["lab", "plaza", "street"]
