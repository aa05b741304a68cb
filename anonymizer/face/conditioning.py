"""Builds the generator's input: part labels, and a rough face rendered into the inpainted surroundings."""

from __future__ import annotations

import cv2
import numpy as np

from veilwing.anonymizer.face.face_space import TEXTURE_HEIGHT, FaceSpace, HeadPose
from veilwing.anonymizer.face.skin_tone import Tone
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.raster import LABELS, hull, label_map, piecewise_affine_warp, polygon_mask

SIZE, SMALL_SIZE = 112, 64
CHANNELS = 3 + 1 + len(LABELS)  # rough composite, region, labels
TONE_FLOOR = 0.04  # keeps colour ratios finite in the dark
_CROP_FACE_WIDTHS = 1.62
_MARGIN_FACE_WIDTHS = 0.075
_HAIRLINE_FACE_WIDTHS = 0.14  # the mesh ends on the forehead, and the hairline above it gives people away
_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_MARGIN = _MARGIN_FACE_WIDTHS * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_FOREHEAD_TAPER = 0.15  # the share of its width that a forehead loses toward the hairline


def face_crop(pose: HeadPose, size: int = SIZE) -> Crop:
    """Returns the generator's crop. It depends on the head pose alone, not on the person's outline."""
    return Crop(pose.origin[:2], _CROP_FACE_WIDTHS * pose.face_width_px, size, pose.roll)


def is_small(pose: HeadPose) -> bool:
    """Whether a crop of SMALL_SIZE has about as many pixels as the picture."""
    return _CROP_FACE_WIDTHS * pose.face_width_px < 1.05 * SMALL_SIZE


def face_region(pose: HeadPose, *faces: np.ndarray) -> np.ndarray:
    """Returns the (n, 2) polygon to replace: the hull of all given landmarks, with a margin for the parser's error."""
    ring = pose.face_width_px * np.vstack([_MARGIN, _MARGIN - _HAIRLINE_FACE_WIDTHS * pose.rotation[:2, 1]])
    return hull((hull(np.vstack(faces))[:, None] + ring).reshape(-1, 2))


def with_hairline(pose: HeadPose, landmarks: np.ndarray) -> np.ndarray:
    """The part of a generated face that goes onto a new head: its hull, and a forehead that tapers upward.

    Beside the forehead the generator paints background, which would show as a stripe over the hair.
    """
    outline, reach = hull(landmarks), (_HAIRLINE_FACE_WIDTHS + _MARGIN_FACE_WIDTHS) * pose.face_width_px
    centre, (across, down) = outline.mean(axis=0), pose.rotation[:2, :2].T
    forehead = outline - reach * down - _FOREHEAD_TAPER * np.outer((outline - centre) @ across, across)
    return hull(np.vstack([outline, forehead]))


def render_rough_face(
    space: FaceSpace, landmarks: np.ndarray, texture: np.ndarray, tone: Tone, size: int = SIZE
) -> np.ndarray:
    """Renders a rough face by lighting `texture` and warping it onto `landmarks`: (size, size, 3) BGR, 0 to 1."""
    lit = texture * _light(tone, np.linspace(-1, 1, texture.shape[1])).astype(np.float32) - np.float32(TONE_FLOOR)
    points = (space.texture_points + 0.5) * (len(texture) / TEXTURE_HEIGHT) - 0.5
    return piecewise_affine_warp(lit, points, landmarks, space.triangles, (size, size))


def retoned(face: np.ndarray, old: Tone, new: Tone) -> np.ndarray:
    """Changes the skin colour and side light of a uint8 face crop from `old` to `new`."""
    across = np.linspace(-_CROP_FACE_WIDTHS, _CROP_FACE_WIDTHS, SIZE)
    shifted = (face + 255 * TONE_FLOOR) * _light(new, across) / _light(old, across) - 255 * TONE_FLOOR
    return shifted.round().clip(0, 255).astype(np.uint8)


def generator_input(
    surroundings: np.ndarray, region: np.ndarray, landmarks: np.ndarray, face: np.ndarray
) -> np.ndarray:
    """Stacks the rough composite (BGR, -1 to 1), region mask and part labels as (CHANNELS, size, size).

    All positions are in crop pixels.
    """
    labels = label_map(landmarks, len(face))
    skin = cv2.GaussianBlur(labels[0], (0, 0), 1.5 * len(face) / SIZE)
    new, old = (np.ascontiguousarray(each.transpose(2, 0, 1), np.float32) for each in (face, surroundings))
    composite = 2 * skin * new.clip(0, 1) + (1 - skin) / np.float32(127.5) * old - 1
    return np.concatenate([composite, polygon_mask(region, face.shape)[None], labels])


def _light(tone: Tone, across: np.ndarray) -> np.ndarray:
    """The skin's colour at places from -1, the face's left edge, to 1."""
    return (tone.colour + TONE_FLOOR) * np.exp(tone.side_gain * 0.7 * np.tanh(2.5 * across))[:, None]
