"""Draws identities without the strongest signs of sex and age, so that they suit more bodies.

Matching the person's own sex or age would tell an attacker both.
"""

from __future__ import annotations

import numpy as np

from veilwing.anonymizer.face.face_space import IDENTITY_SIZE, TEXTURE_HEIGHT, FaceSpace
from veilwing.anonymizer.face.landmarks import mesh_indices

# The most of a moustache, a beard, lipstick, dark eyelids, heavy brows, folds beside the nose, and bags under the eyes,
# in standard deviations from the mean. Fixed values would make new faces too alike to be told apart.
_LIMITS = np.array([0, 0, 0.3, 0, 0.8, 0.3, 0.3])
_SPREAD = 1.1  # makes up for the variety that the limits take


class NeutralIdentities:
    """The distribution of `FaceSpace.identity`, moved to within limits on a few linear traits."""

    def __init__(self, space: FaceSpace) -> None:
        self._space, self._traits = space, trait_directions(space)
        covariance = space.identity_root @ space.identity_root.T
        of_traits = self._traits @ covariance @ self._traits.T
        self._gain = covariance @ self._traits.T @ np.linalg.pinv(of_traits)
        self._limits = _LIMITS * np.sqrt(np.diag(of_traits))

    def __call__(self, seed: int) -> np.ndarray:
        """Returns the identity coefficients for a seed."""
        identity = _SPREAD * self._space.identity(seed)
        return identity + self._gain @ np.minimum(self._limits - self._traits @ identity, 0)


def trait_directions(space: FaceSpace) -> np.ndarray:
    """Returns a row for each of the traits, which measures it on the texture when multiplied by an identity."""
    basis = space.texture_basis[-IDENTITY_SIZE:].reshape(IDENTITY_SIZE, TEXTURE_HEIGHT, -1, 3)

    def colour(*mesh_numbers: int, reach: int = 1) -> np.ndarray:
        """The mean BGR around the midpoint of some landmarks."""
        x, y = space.texture_points[mesh_indices(*mesh_numbers)].mean(axis=0).round().astype(int)
        return basis[:, y - reach : y + reach + 1, x - reach : x + reach + 1].mean(axis=(1, 2))

    cheek = colour(117, 50, reach=2)
    darker = {
        "moustache": cheek - colour(98, 37, 40, reach=2),
        "beard": cheek - (colour(199, 148, reach=2) + colour(210, reach=2)) / 2,
        "eyelids": cheek - colour(160, 33),
        "brows": cheek - colour(105, 52),
        "folds": colour(50) + colour(98, 40) - 2 * colour(129, 207),
        "bags": colour(117, 50, 209) - colour(145, 117, 188),
    }
    moustache, beard, *others = (each.mean(axis=1) for each in darker.values())
    return np.array([moustache, beard, (colour(84, 87) - cheek) @ (0, -1, 1), *others])
