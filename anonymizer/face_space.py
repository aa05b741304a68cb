"""A linear model of faces that keeps pose and expression apart from identity.

It is what lets a new face have this person's pose and expression and nobody's geometry.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anonymizer.landmarks import RIGID, at
from anonymizer.record import Tone
from veilwing_core.pose import fit_similarity

IDENTITY_SIZE = 96
TEXTURE_WIDTH, TEXTURE_HEIGHT = 72, 80


@dataclass(frozen=True, eq=False)
class HeadPose:
    """Carries a shape in face widths into the picture."""

    rotation: np.ndarray
    face_width_px: float
    origin: np.ndarray

    @staticmethod
    def fit(neutral: np.ndarray, landmarks: np.ndarray) -> HeadPose:
        rotation, scale = fit_similarity(neutral[RIGID], landmarks[RIGID])
        origin = landmarks[RIGID].mean(axis=0) - scale * rotation @ neutral[RIGID].mean(axis=0)
        return HeadPose(rotation, scale, origin)

    def place(self, shape: np.ndarray) -> np.ndarray:
        return self.face_width_px * shape @ self.rotation.T + self.origin

    def remove(self, landmarks: np.ndarray) -> np.ndarray:
        return (landmarks - self.origin) @ self.rotation / self.face_width_px

    @property
    def gaze(self) -> np.ndarray:
        """The unit vector along which the face points; (0, 0, -1) is into the camera."""
        return -self.rotation[:, 2]

    @property
    def turn_deg(self) -> float:
        return float(np.degrees(np.arccos(np.clip(-self.gaze[2], -1, 1))))

    @property
    def roll(self) -> float:
        down = self.rotation[:, 1]
        return float(np.arctan2(-down[0], down[1]))


def measure(shape: np.ndarray) -> np.ndarray:
    """Mouth opening, smile, eye opening and brow height of an unposed shape, in face widths."""

    def gap(lower: tuple[int, ...], upper: tuple[int, ...], axis: int = 1) -> float:
        return float(shape[at(*lower), axis].mean() - shape[at(*upper), axis].mean())

    smile = gap((291,), (61,), axis=0) + 2 * gap((13,), (61, 291))
    return np.array([gap((14,), (13,)), smile, gap((145, 374), (159, 386)), gap((33, 263), (105, 334))])


def expression_of(shape: np.ndarray, typical: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The four measures in standard deviations.

    Eye opening and brow height differ between people as much as between moods, so only the part
    beyond the usual range counts as expression. The rest is identity, and is left behind.
    """
    score = (measure(shape) - typical) / spread
    usual = np.array([0, 0, 1.2, 1.2])
    return np.clip(score - np.clip(score, -usual, usual), -3, 5)


def shape_drivers(pose: HeadPose, expression: np.ndarray) -> np.ndarray:
    """What a shape depends on besides identity. Landmarks slide a little as the head turns."""
    across, down, _ = pose.gaze
    return np.array([1, *expression, across, down, across**2])


def texture_drivers(expression: np.ndarray, tone: Tone) -> np.ndarray:
    """What a texture depends on besides identity. Eyes and teeth stand out more from darker skin."""
    return np.array([1, *expression, (np.clip(tone.lightness, 8, 20) - 15) / 3])


@dataclass(frozen=True, eq=False)
class FaceSpace:
    """An identity is IDENTITY_SIZE numbers, each of unit variance over the training faces."""

    neutral: np.ndarray  # (landmarks, 3), in face widths
    typical: np.ndarray  # mean and standard deviation of `measure`
    spread: np.ndarray
    triangles: np.ndarray  # (n, 3) landmark indices
    texture_points: np.ndarray  # (landmarks, 2): where each landmark is in a texture
    shape_basis: np.ndarray  # (drivers + identity, landmarks * 3)
    texture_basis: np.ndarray  # (drivers + identity, pixels of the left half * 3)
    usual_identities: np.ndarray  # a square root of the covariance of the most ordinary faces

    @staticmethod
    def load(path: Path) -> FaceSpace:
        with np.load(path) as stored:
            arrays = {name: stored[name] for name in stored}
        arrays["texture_basis"] = arrays["texture_basis"].astype(np.float32)
        return FaceSpace(**arrays)

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **{**vars(self), "texture_basis": self.texture_basis.astype(np.float16)})

    def identity(self, seed: int) -> np.ndarray:
        """A face that belongs to nobody."""
        return self.usual_identities @ np.random.default_rng(seed).standard_normal(IDENTITY_SIZE)

    def read(self, landmarks: np.ndarray) -> tuple[HeadPose, np.ndarray]:
        """The pose and expression of a face, and nothing of who it is."""
        pose = HeadPose.fit(self.neutral, landmarks)
        return pose, expression_of(pose.remove(landmarks), self.typical, self.spread)

    def landmarks(self, pose: HeadPose, expression: np.ndarray, identity: np.ndarray) -> np.ndarray:
        shape = np.concatenate([shape_drivers(pose, expression), identity]) @ self.shape_basis
        return pose.place(shape.reshape(-1, 3))

    def texture(self, expression: np.ndarray, tone: Tone, identity: np.ndarray) -> np.ndarray:
        """Colour as a multiple of the skin tone. It is symmetric, so it holds no side light."""
        weights = np.concatenate([texture_drivers(expression, tone), identity]).astype(np.float32)
        half = np.exp(weights @ self.texture_basis).reshape(TEXTURE_HEIGHT, -1, 3)
        return np.hstack([half, half[:, ::-1]])
