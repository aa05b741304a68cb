"""The synthesizer: paints a new face into a region that has already been covered."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from anonymizer.blending import Blender, graded
from anonymizer.crop import Crop
from anonymizer.draft import face_crop, face_region, flat_face, generator_input
from anonymizer.face_space import FaceSpace, HeadPose
from anonymizer.persona import Memory
from anonymizer.raster import hull, polygon_mask
from anonymizer.record import Tone, bare_skin
from anonymizer.runtime import PictureNet


@dataclass(frozen=True, eq=False)
class NewFace:
    pose: HeadPose
    expression: np.ndarray
    identity: np.ndarray
    tone: Tone
    landmarks: np.ndarray  # in the picture's pixels
    region: np.ndarray  # the polygon that it replaces

    @property
    def crop(self) -> Crop:
        return face_crop(self.pose)

    def given(self, surroundings: np.ndarray, rough: np.ndarray) -> np.ndarray:
        """A painter's input, from two pictures of the crop."""
        crop = self.crop
        return generator_input(surroundings, crop.to_crop(self.region), crop.to_crop(self.landmarks), rough)


class Synthesizer:
    def __init__(self, weights: Path) -> None:
        self._generator = PictureNet(weights / "generator.onnx")
        self.blend = Blender(weights)
        self.space = FaceSpace.load(weights / "face_space.npz")

    def new_face(
        self, pose: HeadPose, expression: np.ndarray, identity: np.ndarray, tone: Tone, *old: np.ndarray
    ) -> NewFace:
        """Of the `old` face's landmarks only their extent is used."""
        landmarks = self.space.landmarks(pose, expression, identity)
        return NewFace(pose, expression, identity, tone, landmarks, face_region(pose, landmarks, *old))

    def draw(self, surroundings: np.ndarray, face: NewFace) -> np.ndarray:
        """The face's crop with the face in it."""
        texture = self.space.texture(face.expression, face.tone, face.identity)
        rough = flat_face(self.space, face.crop.to_crop(face.landmarks), texture, face.tone)
        return self._generator(face.given(surroundings, rough))

    def paint(self, covered: np.ndarray, face: NewFace, memory: Memory) -> None:
        self.place(covered, memory.steady_picture(self.draw(face.crop.cut(covered), face)), face)

    def place(self, covered: np.ndarray, painted: np.ndarray, face: NewFace) -> None:
        outline = hull(face.landmarks)
        skin = cv2.GaussianBlur(polygon_mask(face.crop.to_crop(outline), painted.shape).astype(np.float32), (0, 0), 3)
        # Some identities come out darker or paler than they were asked to, and would not match the neck.
        made = np.median(painted[bare_skin(face.crop.to_crop(face.landmarks), painted.shape) > 0][::3], axis=0)
        painted = painted * (1 + skin[..., None] * ((255 * face.tone.colour + 10) / (made.clip(0) + 10) - 1))
        self.blend(covered, graded(painted, face.tone, covered, skin), face.crop, face.region, outline)
