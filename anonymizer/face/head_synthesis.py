"""Painting a new head's hair, ears and neck, before its face. Of the real head it gets only outlines."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.face.face_cache import PoseCache
from veilwing.anonymizer.face.face_record import HeadOutline
from veilwing.anonymizer.face.face_space import HeadPose
from veilwing.anonymizer.face.hairstyle import NECK, Hairstyle
from veilwing.anonymizer.face.head import SIZE, head_crop
from veilwing.anonymizer.face.skin_tone import Tone
from veilwing.anonymizer.face.synthesis import NewFace
from veilwing.anonymizer.imaging.blending import SharpnessMatcher, composite
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.raster import polygons_mask
from veilwing.anonymizer.models.runtime import PictureNet
from veilwing.anonymizer.tracking import Face

CHANNELS = 3 + 1 + 4  # rough composite, region, and labels for skin, ears, hair and neck
_CROP_CENTRE = np.array([[0, -0.1, 0.3]])  # in the head frame
_AROUND = np.ones((5, 5), np.uint8)
_SHADOW_WARMTH = np.array([1.15, 1.08, 0.88], np.float32)  # exponents for BGR: skin is redder in shadow
_ROWS, _NECK_FADE_PX = np.arange(SIZE, dtype=np.float32)[:, None], 6
_NECK_EDGE_PX, _NECK_BLEND_PX, _MOST_HUE_CHANGE = 3, 20, 0.3
_NECK_LEVEL, _JAW_SHADOW, _JAW_SHADOW_PX = 0.93, 0.36, 4


def hair_crop(pose: HeadPose) -> Crop:
    """Returns the head generator's crop, which is centred on the skull."""
    return replace(head_crop(pose), centre=pose.place(_CROP_CENTRE)[0, :2])


def head_input(surroundings: np.ndarray, parts: np.ndarray, skin: np.ndarray, hair: np.ndarray) -> np.ndarray:
    """Builds the head generator's (CHANNELS, SIZE, SIZE) input.

    `parts` is (SIZE, SIZE, 4): each pixel's share of skin, ears, hair and neck. `skin` and `hair` are BGR from 0 to 1.
    """
    soft = cv2.GaussianBlur(parts, (0, 0), 0.8)
    share = soft.sum(axis=2, keepdims=True)
    rough = soft @ np.array([skin, skin, hair, skin], np.float32) + (1 - share) * surroundings / np.float32(255)
    return np.dstack([2 * rough - 1, cv2.dilate((share > 0.5).view(np.uint8), _AROUND), soft]).transpose(2, 0, 1)


class HeadSynthesizer:
    """Generates heads without faces, and composites them over images."""

    def __init__(self, weights: Path, finish: SharpnessMatcher) -> None:
        self._generator, self._finish = PictureNet(weights / "head.onnx"), finish

    def paint(self, covered: np.ndarray, new: NewFace, face: Face, old: HeadOutline) -> None:
        """Draws the head around `new` in place. Its neck keeps within the `old` outline, behind any collar."""
        crop, surrogate = hair_crop(new.pose), face.surrogate
        cached = face.temporal_filter.cached_head or surrogate.filters_by_eye[0].cached_head
        if not (cached and cached.holds_for(new.pose, face.time_us) and cached.tone == new.tone):
            layer = self._layer(crop.cut(covered), new, surrogate.seed, old)
            cached = PoseCache(layer, new.pose, face.time_us, new.tone)
            face.temporal_filter.cached_head = cached
            surrogate.syntheses += 1
        composite(covered, cached.value, crop)

    def _layer(self, surroundings: np.ndarray, new: NewFace, seed: int, old: HeadOutline) -> np.ndarray:
        """The head as a BGRA image of its crop."""
        crop, style = hair_crop(new.pose), Hairstyle.random(seed)
        parts = style.parts(new.pose, new.landmarks, old.neck, crop)
        painted = self._generator(head_input(surroundings, parts, new.tone.colour, style.colour(new.tone)))
        real_neck = polygons_mask([crop.to_crop(old.neck)], parts.shape)
        lowest = np.float32(min(crop.to_crop(np.vstack([old.neck, new.region]))[:, 1].max(), SIZE - 1))
        painted = _with_bare_neck(painted, parts, _neck_colours(surroundings, real_neck, lowest, new.tone), new.tone)
        inside = polygons_mask([crop.to_crop(each) for each in (*old, new.region)], parts.shape)
        neck = parts[..., NECK - 1] * cv2.blur(inside.astype(np.float32), (3, 3))
        neck *= ((lowest - _ROWS) / _NECK_FADE_PX).clip(0, 1)
        finished = self._finish(painted, crop.zoom)
        alpha = cv2.GaussianBlur(parts[..., : NECK - 1].sum(axis=2) + neck, (0, 0), max(0.5, 0.4 * crop.zoom))
        return np.dstack([finished, cv2.convertScaleAbs(cv2.resize(alpha, finished.shape[:2]), alpha=255)])


def _neck_colours(surroundings: np.ndarray, real_neck: np.ndarray, lowest: np.float32, tone: Tone) -> np.ndarray:
    """The neck's (SIZE, 1, 3) colour by row: the face's at the top, and that of the uncovered skin at its lowest."""
    skin = (255 * tone.colour).astype(np.float32)
    edge = surroundings[(real_neck > 0) & (lowest - _NECK_EDGE_PX < _ROWS)]
    below = np.median(edge, axis=0).astype(np.float32) / _NECK_LEVEL if len(edge) else skin
    if np.ptp(np.log((below + 10) / (skin + 10))) > _MOST_HUE_CHANGE:  # a collar
        below = skin
    share = (1 - (lowest - _NECK_FADE_PX - _ROWS) / _NECK_BLEND_PX).clip(0, 1)[..., None]
    return skin + share * (below.clip(0.6 * skin, 1.3 * skin) - skin)


def _with_bare_neck(painted: np.ndarray, parts: np.ndarray, colours: np.ndarray, tone: Tone) -> np.ndarray:
    """Keeps only the broad shading of the neck. The generator has seen collars labelled as necks, and paints some."""
    neck = parts[..., NECK - 1]
    level, share = 255 * float(tone.colour.mean()) + 1, cv2.dilate(neck, _AROUND[1:-1, 1:-1])
    shading = cv2.GaussianBlur(painted.mean(axis=2) * neck, (0, 0), 2) / cv2.GaussianBlur(neck, (0, 0), 2).clip(1e-3)
    shadow = cv2.GaussianBlur(np.roll(parts[..., : NECK - 1].sum(axis=2), _JAW_SHADOW_PX, 0), (0, 0), _JAW_SHADOW_PX)
    shading = ((shading / level).clip(0.6, _NECK_LEVEL) * (1 - _JAW_SHADOW * shadow))[..., None]
    return cv2.blendLinear(colours * shading**_SHADOW_WARMTH, painted, share, 1 - share)
