"""The worlds that a scenario can name."""

from sim.world.lab import lab

__all__ = ["lab"]
