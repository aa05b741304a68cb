"""Random hairstyles on a standard skull, and the labels that they give in a head's pose.

Lengths are in face widths, in the head frame of `HeadPose`.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from veilwing.anonymizer.face.face_space import HeadPose
from veilwing.anonymizer.face.landmarks import mesh_indices
from veilwing.anonymizer.face.skin_tone import Tone
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.raster import hull

SKIN, EARS, HAIR, NECK = 1, 2, 3, 4
_SKULL_CENTRE, _SKULL_RADII = np.array([0, -0.27, 0.45]), np.array([0.51, 0.66, 0.66])
_SQUARENESS = 0.75  # 1 would give an ellipsoid, whose crown is too pointed
_NAPE_RADIUS = 0.85  # the skull's vertical radius below its centre
_AZIMUTHS = np.linspace(-180, 180, 61)  # in degrees from the nose
_ROWS = np.linspace(0, 1, 10)[:, None]  # from the crown to where the hair ends
_RING = np.linspace(0, 2 * np.pi, 16, endpoint=False)[:, None]
_NECK_RING = np.cos(_RING) * (0.3, 0, 0) + np.sin(_RING) * (0, 0, 0.3)
_NECK = np.vstack([_NECK_RING + (0, 0.1, 0.58), _NECK_RING + (0, 1.1, 0.72)])
_SKULL_BASE = 1.35 * _NECK_RING + (0, -0.05, 0.6)
_EAR_CENTRE = np.array([0.54, -0.02, 0.5])
_EAR = np.cos(_RING) * (0.07, 0, 0.11) + np.sin(_RING) * (-0.035, 0.21, -0.02)
_COLOURS = np.array([(30, 29, 32), (36, 40, 47), (47, 55, 68), (63, 75, 94), (98, 118, 137), (128, 130, 134)])
_LONG_SHARE = 0.5
_NAPE_SHARE = 0.5  # of a real neck's height. That part is joined to the skull, where the old hair hid the rest.
_SUPERSAMPLING = 2
_CHIN = mesh_indices(152)  # the neck reaches it, or a gap would show under a shorter face than the real one


@dataclass(frozen=True, eq=False)
class Hairstyle:
    """A hair surface, as a (rows, azimuths, 3) grid of points, its place on a scale from black to grey, and ears."""

    surface: np.ndarray
    shade: float
    ear: np.ndarray  # the outline of the one on the image's right

    @staticmethod
    def random(seed: int) -> Hairstyle:
        """Draws a style that is short, or covers the ears. Longer hair would not suit every body."""
        rng = np.random.default_rng([seed, 1])
        is_long = rng.random() < _LONG_SHARE
        ear = _EAR_CENTRE + rng.normal(0, 0.025, 3) + rng.uniform(0.75, 1.15) * _EAR
        return Hairstyle(_surface(rng, is_long), rng.beta(1.1, 1.7), ear)

    def colour(self, tone: Tone) -> np.ndarray:
        """The BGR colour from 0 to 1. It is darker in dim light and on dark skin, and grey in a grey picture."""
        level = min(1.1, tone.colour.mean() / 0.6)
        place = self.shade * min(level, 1) * (len(_COLOURS) - 1)
        colour = np.array([np.interp(place, range(len(_COLOURS)), channel) for channel in _COLOURS.T]) / 255
        vivid = min(1.0, np.hypot(tone.red, tone.yellow) / 8)
        return (colour.mean() + vivid * (colour - colour.mean())) * np.sqrt(level)

    def parts(self, pose: HeadPose, landmarks: np.ndarray, neck: np.ndarray, crop: Crop) -> np.ndarray:
        """Each crop pixel's shares of SKIN, EARS, HAIR and NECK, as (size, size, 4).

        `landmarks` are the new face's, and `neck` is a polygon that the neck takes in. Both are in the image's pixels.
        """
        large = Crop(crop.centre, crop.side, _SUPERSAMPLING * crop.size, crop.roll)
        labels = np.zeros((large.size, large.size), np.uint8)

        def projected(points: np.ndarray) -> np.ndarray:
            return large.to_crop(pose.place(points.reshape(-1, 3)))[:, :2].reshape(*points.shape[:-1], 2)

        def fill(polygons: np.ndarray, label: int) -> None:
            cv2.fillPoly(labels, list(polygons.round().astype(np.int32)), label)

        grid = projected(self.surface)
        quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2).reshape(-1, 4, 2)
        (x0, y0), (x1, y1) = (quads[:, 2] - quads[:, 0]).T, (quads[:, 3] - quads[:, 1]).T
        faces_camera = x0 * y1 > x1 * y0
        ears = [(projected(self.ear * (side, 1, 1)), side * pose.rotation[2, 0] < -0.15) for side in (-1, 1)]
        # From the farthest part to the nearest.
        fill(quads[~faces_camera], HAIR)
        real = large.to_crop(neck)
        nape = real[real[:, 1] <= np.interp(_NAPE_SHARE, (0, 1), (real[:, 1].min(), real[:, 1].max()))]
        fill(hull(projected(_NECK))[None], NECK)
        fill(hull(np.vstack([projected(_SKULL_BASE), nape]))[None], NECK)
        fill(hull(np.vstack([real, large.to_crop(landmarks[_CHIN, :2])]))[None], NECK)
        fill(np.array([outline for outline, is_near in ears if not is_near]), EARS)
        fill(hull(projected(_SKULL).reshape(-1, 2))[None], SKIN)
        fill(hull(large.to_crop(landmarks))[None], SKIN)
        fill(np.array([outline for outline, is_near in ears if is_near]), EARS)
        fill(quads[faces_camera], HAIR)
        one_hot = np.eye(NECK + 1, dtype=np.float32)[:, 1:].take(labels, axis=0)
        return cv2.resize(one_hot, (crop.size, crop.size), interpolation=cv2.INTER_AREA)


def _surface(rng: np.random.Generator, is_long: bool) -> np.ndarray:
    hairline, temple = rng.uniform(-0.67, -0.59), rng.uniform(-0.56, -0.48)
    if is_long:
        length = rng.uniform(0.12, 0.4)
        edge = {0: hairline, 30: hairline + 0.1, 55: -0.35, 72: -0.05, 85: length - 0.1, 180: length}
    else:
        edge = {0: hairline, 40: temple - 0.04, 58: -0.33, 80: -0.08, 88: -0.2, 108: -0.2, 125: 0.1, 180: 0.28}
    bottom = np.interp(np.abs(_AZIMUTHS), list(edge), list(edge.values()))
    parting = rng.normal(0, 0.06) * np.sin(np.radians(3 * _AZIMUTHS.clip(-60, 60)))
    points = _cap(bottom + parting, 1.9 if is_long else _NAPE_RADIUS)
    on_top, on_sides = rng.uniform(0.05, 0.3), rng.uniform(0.06, 0.26) if is_long else rng.uniform(0.02, 0.14)
    thickness = np.interp(points[..., 1], (-0.85, -0.2), (on_top, on_sides))
    waves = np.sin(points @ rng.normal(0, 7, (3, 6)) + rng.uniform(0, 7, 6)).sum(axis=2)
    thickness *= (1 + rng.uniform(0.03, 0.14) * waves) * np.minimum(0.3 + 3 * (1 - _ROWS), 1)
    return points + thickness[..., None] * (points - _SKULL_CENTRE) * np.where(
        points[..., 1:2] > _SKULL_CENTRE[1], (1, 0, 1), 1
    )


def _cap(bottom: np.ndarray, lower_radius: float) -> np.ndarray:
    """The skull's surface from the crown down to the height `bottom` at each azimuth."""
    below = bottom - _SKULL_CENTRE[1]
    polar = _ROWS * np.arccos(-below / np.where(below > 0, lower_radius, _SKULL_RADII[1]))
    azimuth, down = np.radians(_AZIMUTHS), -np.cos(polar)
    down *= np.where(down > 0, lower_radius / _SKULL_RADII[1], 1)
    radius = np.sin(polar) ** _SQUARENESS
    unit = np.dstack([radius * np.sin(azimuth), down, -radius * np.cos(azimuth)])
    return _SKULL_CENTRE + _SKULL_RADII * unit


_SKULL = _cap(np.interp(np.abs(_AZIMUTHS), (30, 90), (-0.4, 0.15)), _NAPE_RADIUS)[:, ::3]
