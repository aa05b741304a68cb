"""The synthesizer: paints a new face into a region that has already been covered."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable

import cv2
import numpy as np

from veilwing.anonymizer.face.conditioning import (
    SIZE,
    SMALL_SIZE,
    face_crop,
    face_region,
    generator_input,
    is_small,
    render_rough_face,
    with_hairline,
)
from veilwing.anonymizer.face.eyelids import with_closed_eyes
from veilwing.anonymizer.face.face_cache import CachedFace, CacheKey
from veilwing.anonymizer.face.face_space import FaceSpace, HeadPose
from veilwing.anonymizer.face.neutral_identity import NeutralIdentities
from veilwing.anonymizer.face.skin_tone import Tone, bare_skin
from veilwing.anonymizer.imaging import cover
from veilwing.anonymizer.imaging.blending import SharpnessMatcher, blend, limit_gamut, remove_halo
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.raster import hull, median, polygon_mask
from veilwing.anonymizer.models.runtime import PictureNet
from veilwing.anonymizer.tracking import Face


@dataclass(frozen=True, eq=False)
class NewFace:
    """The parameters and image geometry of a face to synthesize."""

    pose: HeadPose
    expression: np.ndarray
    identity: np.ndarray
    tone: Tone
    landmarks: np.ndarray  # in the picture's pixels
    region: np.ndarray  # the polygon that it replaces
    is_on_new_head: bool = False  # if so, the region shows that head, and its ears and jawline are not painted over
    eyes_closed: bool = False
    elapsed_us: float = np.inf  # since the track's last face, which this one is smoothed against

    def crop(self, size: int = SIZE) -> Crop:
        """Returns the generator's crop around this face, at `size` pixels."""
        return face_crop(self.pose, size)

    def given(self, surroundings: np.ndarray, rough: np.ndarray) -> np.ndarray:
        """Builds the generator's input from the inpainted crop and a rough rendering of the face."""
        crop = self.crop(len(rough))
        return generator_input(surroundings, crop.to_crop(self.region), crop.to_crop(self.landmarks), rough)

    def rough(self, space: FaceSpace, size: int) -> np.ndarray:
        """Renders the face with the linear model alone: (size, size, 3) BGR, from 0 to 1."""
        texture = space.texture(self.expression, self.tone, self.identity, halved=size < SIZE)
        return render_rough_face(space, self.crop(size).to_crop(self.landmarks), texture, self.tone, size)


def new_face(
    space: FaceSpace, pose: HeadPose, expression: np.ndarray, identity: np.ndarray, tone: Tone, *old: np.ndarray
) -> NewFace:
    """Builds a `NewFace` whose region also encloses the `old` landmarks. Only their extent is used."""
    landmarks = space.landmarks(pose, expression, identity)
    return NewFace(pose, expression, identity, tone, landmarks, face_region(pose, landmarks, *old))


Draw = Callable[[np.ndarray, NewFace], np.ndarray]  # from the covered crop to the crop with the face in it


class Synthesizer:
    """Generates faces and blends them into images."""

    def __init__(self, weights: Path, small: Path | None = None) -> None:
        """Without a `small` generator, small faces are painted large."""
        self._generators = {SIZE: PictureNet(weights / "generator.onnx")}
        if small:
            self._generators[SMALL_SIZE] = PictureNet(small)
        self.finish = SharpnessMatcher(weights)
        self.space = FaceSpace.load(weights / "face_space.npz")
        self.identity = NeutralIdentities(self.space)

    def draw(self, surroundings: np.ndarray, face: NewFace) -> np.ndarray:
        """Runs the generator on an inpainted crop. Returns float BGR from 0 to 255."""
        size = len(surroundings)
        return self._generators[size](face.given(surroundings, face.rough(self.space, size)))

    def paint(self, covered: np.ndarray, new: NewFace, face: Face, draw: Draw | None = None) -> None:
        """Blends `new` into `covered` in place, reusing a cached face if it can. `draw` replaces the generator."""
        crop = new.crop(min(self._generators) if is_small(new.pose) else SIZE)
        surroundings, landmarks = crop.cut(covered), crop.to_crop(new.landmarks)
        look = CacheKey(landmarks[:, :2] / crop.size, crop.side, new.tone, face.time_us, face.eye)
        for cached in (memory.cached_face for memory in face.surrogate.filters_by_eye):
            if cached and cached.surroundings.shape == surroundings.shape and cached.look.can_reuse_for(look):
                finished = cached.with_background(surroundings)
                break
        else:
            filled = cover.covered(surroundings, [crop.to_crop(new.region)]) if new.is_on_new_head else surroundings
            painted = face.temporal_filter.smooth_image((draw or self.draw)(filled, new), new.elapsed_us)
            outline = polygon_mask(hull(landmarks), painted.shape)
            skin = cv2.GaussianBlur(outline.astype(np.float32), (0, 0), 3 * crop.size / SIZE)
            painted = limit_gamut(_in_tone(painted, new.tone, landmarks, skin), new.tone, covered, skin)
            if crop.size == SIZE:
                painted = remove_halo(painted, new.tone, surroundings, skin)
            finished = self.finish(painted, crop.zoom)
            face.temporal_filter.cached_face = CachedFace(look, finished, surroundings, 1 - skin)
            face.surrogate.syntheses += 1
        if new.eyes_closed:
            finished = with_closed_eyes(finished, replace(crop, size=len(finished)).to_crop(new.landmarks))
        if new.is_on_new_head:  # which has no grain to match
            blend(covered, finished, crop, with_hairline(new.pose, new.landmarks), None)
        else:
            blend(covered, finished, crop, new.region, new.landmarks)


def _in_tone(painted: np.ndarray, tone: Tone, landmarks: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """Corrects the skin to `tone`. Some identities come out darker or paler, and would not match the neck."""
    made = median(painted.reshape(-1, 3).take(bare_skin(landmarks, painted.shape)[::3], axis=0))
    toned = cv2.transform(painted, np.diag((255 * tone.colour + 10) / (np.maximum(made, 0) + 10)))
    return cv2.blendLinear(toned, painted, skin, 1 - skin)
