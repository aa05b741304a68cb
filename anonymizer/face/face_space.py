"""A linear model of faces that keeps pose and expression apart from identity.

It is what lets a new face have this person's pose and expression and nobody's geometry.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.face.landmarks import CHEEKS, COUNT, OUTLINE, RIGID, mesh_indices
from veilwing.anonymizer.face.skin_tone import Tone
from veilwing.core.pose import fit_similarity

IDENTITY_SIZE = 160
TEXTURE_WIDTH, TEXTURE_HEIGHT = 72, 80
# New faces must differ as much as people do, or the little that is left of the person decides a match.
# The last components are mostly noise, which makes a face odd rather than different.
_IDENTITY_GAIN = np.interp(np.arange(IDENTITY_SIZE), (20, 80), (1.5, 0.9))
_PALEST = 0.2
# The mesh teacher draws every face toward the mean. The outline stays modest, since it must fit the head.
_SHAPE_GAIN = np.full((COUNT, 1), 1.5)
_SHAPE_GAIN[CHEEKS], _SHAPE_GAIN[OUTLINE] = 1.2, 0.8
_USUAL = np.array([0, 0, 1.2, 1.2])
_MEASURED = mesh_indices(13, 13, 14, 14, 61, 291, 145, 374, 159, 386, 33, 263, 105, 334)  # in pairs, left and right


@dataclass(frozen=True, eq=False)
class HeadPose:
    """A similarity transform from the head frame, in face widths, to image pixels (x right, y down, z away)."""

    rotation: np.ndarray
    face_width_px: float
    origin: np.ndarray

    @staticmethod
    def fit(neutral: np.ndarray, landmarks: np.ndarray) -> HeadPose:
        """Fits the pose that maps the `neutral` shape onto (COUNT, 3) `landmarks`, using only the rigid points."""
        source, target = neutral[RIGID], landmarks[RIGID]
        rotation, scale = fit_similarity(source, target)
        return HeadPose(rotation, scale, (target - scale * source @ rotation.T).sum(axis=0) / len(RIGID))

    def place(self, shape: np.ndarray) -> np.ndarray:
        """Maps (n, 3) points from the head frame to image pixels."""
        return self.face_width_px * shape @ self.rotation.T + self.origin

    def remove(self, landmarks: np.ndarray) -> np.ndarray:
        """Maps (n, 3) points from image pixels to the head frame."""
        return (landmarks - self.origin) @ self.rotation / self.face_width_px

    @property
    def gaze(self) -> np.ndarray:
        """The unit vector along which the face points; (0, 0, -1) is into the camera."""
        return -self.rotation[:, 2]

    @property
    def upright_gaze(self) -> np.ndarray:
        """The gaze once the roll is taken out, which leaves yaw and pitch."""
        cos, sin = np.cos(self.roll), np.sin(self.roll)
        return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ self.gaze

    @property
    def turn_deg(self) -> float:
        """The angle between the facing direction and the camera's axis, in degrees. It is 0 for a frontal face."""
        return math.degrees(math.acos(min(max(self.rotation[2, 2], -1), 1)))

    @property
    def roll(self) -> float:
        """The in-plane rotation in radians, clockwise in the image."""
        return math.atan2(-self.rotation[0, 1], self.rotation[1, 1])


def expression_features(shape: np.ndarray) -> np.ndarray:
    """Mouth opening, smile, eye opening and brow height of an unposed shape, in face widths."""
    x, y = shape[_MEASURED, :2].T
    upper_lip, lower_lip, corners, lower_lids, upper_lids, eye_corners, brows = (y[::2] + y[1::2]) / 2
    smile = x[5] - x[4] + 2 * (upper_lip - corners)
    return np.array([lower_lip - upper_lip, smile, lower_lids - upper_lids, eye_corners - brows])


def expression_z_scores(shape: np.ndarray, typical: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Returns the four values of `expression_features` as z-scores.

    Eye opening and brow height differ between people as much as between emotions, so only the part
    beyond the usual range counts as expression. The rest is identity, and is left behind.
    """
    score = (expression_features(shape) - typical) / spread
    return (score - score.clip(-_USUAL, _USUAL)).clip(-3, 5)


def shape_regressors(pose: HeadPose, expression: np.ndarray) -> np.ndarray:
    """Returns the shape model's regressors other than identity. Gaze is one, as landmarks slide when the head turns."""
    across, down, _ = pose.upright_gaze
    return np.array([1, *expression, across, down, across**2])


def texture_regressors(expression: np.ndarray, tone: Tone) -> np.ndarray:
    """Returns the texture model's regressors other than identity.

    Lightness is one, as eyes and teeth stand out more from darker skin.
    """
    return np.array([1, *expression, (min(max(tone.lightness, 8), 20) - 15) / 3])


@dataclass(frozen=True, eq=False)
class FaceSpace:
    """A linear shape and texture model.

    An identity is IDENTITY_SIZE coefficients, each of unit variance over the training faces.

    An expression is four gestures (`expression_z_scores`) and then four feelings (`emotion_label.feelings`).
    """

    neutral: np.ndarray  # (landmarks, 3), in face widths
    typical: np.ndarray  # mean and standard deviation of `expression_features`
    spread: np.ndarray
    triangles: np.ndarray  # (n, 3) landmark indices
    texture_points: np.ndarray  # (landmarks, 2): where each landmark is in a texture
    shape_basis: np.ndarray  # (drivers + identity, landmarks * 3)
    texture_basis: np.ndarray  # (drivers + identity, pixels of the left half * 3)
    moods: np.ndarray  # (len(EmotionLabel), 8): the expression of each
    usual_identities: np.ndarray  # a square root of the covariance of the most ordinary faces

    @staticmethod
    def load(path: Path) -> FaceSpace:
        """Reads a model from an .npz file."""
        with np.load(path) as stored:
            arrays = {name: stored[name] for name in stored}
        arrays["texture_basis"] = arrays["texture_basis"].astype(np.float32)
        return FaceSpace(**arrays)

    def save(self, path: Path) -> None:
        """Writes the model as a compressed .npz file, with the texture basis in float16."""
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        np.savez_compressed(path, **{**arrays, "texture_basis": self.texture_basis.astype(np.float16)})

    @cached_property
    def identity_root(self) -> np.ndarray:
        """A square root of the covariance from which `identity` samples."""
        return _IDENTITY_GAIN[:, None] * self.usual_identities

    def identity(self, seed: int) -> np.ndarray:
        """Samples the identity coefficients of a synthetic person."""
        return self.identity_root @ self.draw(seed)

    @staticmethod
    @lru_cache(256)
    def draw(seed: int) -> np.ndarray:
        """Returns the standard normal vector from which `identity` is computed. It is cached: do not modify it."""
        return np.random.default_rng(seed).standard_normal(IDENTITY_SIZE)

    def read(self, landmarks: np.ndarray) -> tuple[HeadPose, np.ndarray]:
        """Returns the head pose and the four gestures of a face, without its identity."""
        pose = HeadPose.fit(self.neutral, landmarks)
        return pose, self.gestures(pose, landmarks)

    def gestures(self, pose: HeadPose, landmarks: np.ndarray) -> np.ndarray:
        """Returns the four gestures (see `expression_z_scores`) of landmarks in image pixels."""
        return expression_z_scores(pose.remove(landmarks), self.typical, self.spread)

    def expression(self, gestures: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """Returns an emotion's `usual` expression, with this face's gestures where they clearly differ from it."""
        opening, smile, eyes, brows = gestures
        # How full the lips and how wide the mouth are belongs to the person, so small differences are dropped.
        opening = np.interp(opening, (0.25, 0.7, 5), (-0.45, 0.8, 5))
        smile = min(max(usual[1], smile - 1.4), smile + 2)
        return np.array([opening, smile, eyes, brows, *usual[4:]])

    def landmarks(self, pose: HeadPose, expression: np.ndarray, identity: np.ndarray) -> np.ndarray:
        """Synthesizes (COUNT, 3) landmarks in image pixels."""
        drivers = shape_regressors(pose, expression)
        common = (drivers @ self.shape_basis[: len(drivers)]).reshape(-1, 3)
        own = (identity @ self.shape_basis[len(drivers) :]).reshape(-1, 3)
        return pose.place(common + _SHAPE_GAIN * own)

    def texture(self, expression: np.ndarray, tone: Tone, identity: np.ndarray, halved: bool = False) -> np.ndarray:
        """Synthesizes a (height, width, 3) texture as a multiple of the skin tone.

        It is symmetric, so it has no side light.
        """
        basis, height = (self._halved_basis, TEXTURE_HEIGHT // 2) if halved else (self.texture_basis, TEXTURE_HEIGHT)
        drivers = texture_regressors(expression, tone).astype(np.float32)
        own = identity.astype(np.float32) @ basis[len(drivers) :]
        # A linear model has the opposite of a beard too, which is a pale patch that no face has.
        own = np.minimum(own, _PALEST * np.tanh(np.maximum(own, 0) / _PALEST))
        left = np.exp(drivers @ basis[: len(drivers)] + own).reshape(height, -1, 3)
        return cv2.hconcat([left, cv2.flip(left, 1)])

    @cached_property
    def _halved_basis(self) -> np.ndarray:
        stacked = self.texture_basis.reshape(-1, TEXTURE_WIDTH // 2, 3)
        halved = cv2.resize(stacked, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return halved.reshape(len(self.texture_basis), -1)
