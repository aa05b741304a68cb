"""How one person walks, as far as it differs from how others do."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_BRISK_M_S, _SHORTEST_SHARE = 1.3, 0.3


def briskness(speed_m_s: float) -> float:
    """How far the limbs swing at a speed: 0 standing, and 1 at a brisk walk or faster."""
    return min(1.0, float(np.sqrt(speed_m_s / _BRISK_M_S)))


def stride_share(speed_m_s: float) -> float:
    """The length of a stride at a speed, as a share of that at a brisk walk."""
    return max(briskness(speed_m_s), _SHORTEST_SHARE)


@dataclass(frozen=True)
class Gait:
    """A manner of walking. Angles are in radians at a brisk walk, and fade out as the person slows to a stand."""

    leg_swing: float = 0.4  # to either side of the vertical; it sets the length of a step, and so the cadence
    knee: float = 0.85  # its flexion as the leg swings through
    arm_swing: tuple[float, float] = (0.3, 0.3)  # left and right
    elbow: float = 0.0  # added flexion
    arms_out: float = 0.0
    lean: float = 0.0  # of the trunk, forward
    twist: float = 0.08  # of the hips against the shoulders
    feet_apart: float = 0.0  # each leg's angle outward
    toes_out: float = 0.0

    @staticmethod
    def drawn(rng: np.random.Generator, old: bool) -> Gait:
        """Draws a gait. The `old` take shorter steps, lift their feet less and stoop more."""
        vigour = 0.88 if old else 1
        arms, uneven = vigour * rng.uniform(0.12, 0.45), rng.uniform(-0.35, 0.35)
        return Gait(
            leg_swing=vigour * rng.uniform(0.35, 0.45),
            knee=vigour * rng.uniform(0.8, 1.1),
            arm_swing=(arms * (1 - uneven), arms * (1 + uneven)),
            elbow=rng.uniform(0, 0.4),
            arms_out=rng.uniform(0, 0.08),
            lean=rng.uniform(-0.02, 0.06) + 0.06 * old,
            twist=rng.uniform(0.04, 0.14),
            feet_apart=rng.uniform(-0.055, -0.005),
            toes_out=rng.uniform(-0.03, 0.25),
        )
