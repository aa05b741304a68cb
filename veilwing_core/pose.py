"""Where a body or a camera is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Pose:
    """Maps a local point p to the parent frame as `rotation @ p + position`."""

    position: np.ndarray  # (3,), metres
    rotation: np.ndarray  # (3, 3)

    def __matmul__(self, child: Pose) -> Pose:
        return Pose(self.apply(child.position), self.rotation @ child.rotation)

    def apply(self, points: np.ndarray) -> np.ndarray:
        """Local points (..., 3) in the parent frame."""
        return points @ self.rotation.T + self.position

    def inverse(self) -> Pose:
        return Pose(-self.rotation.T @ self.position, self.rotation.T)

    def matrix(self) -> np.ndarray:
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation, self.position
        return matrix


def fit_similarity(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
    """The rotation and scale that best carry centred `source` points onto centred `target` points.

    Umeyama (1991), equations 40 and 42. Both arrays are (n, d).
    """
    source, target = source - source.mean(axis=0), target - target.mean(axis=0)
    u, singular, vt = np.linalg.svd(target.T @ source)
    signs = np.ones(len(singular))
    signs[-1] = np.sign(np.linalg.det(u @ vt))
    return (u * signs) @ vt, float(singular @ signs / max((source**2).sum(), 1e-18))
