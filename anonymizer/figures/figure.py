"""Drawing a clothed figure on a skeleton. Lengths are shares of the stature."""

from __future__ import annotations

import numpy as np

from veilwing.anonymizer.figures.canvas import Canvas, ellipse, tube
from veilwing.anonymizer.figures.outfit import FABRIC_PX, Outfit
from veilwing.anonymizer.figures.skeleton import HEAD, Skeleton
from veilwing.anonymizer.imaging.raster import hull

# A limb's radius at places from 0, its root, over 1, its middle joint, to 2, its end.
_ARM = np.array([(0, 0.024), (0.45, 0.026), (1, 0.022), (1.3, 0.022), (2, 0.014)])
_LEG = np.array([(0, 0.05), (0.35, 0.048), (1, 0.033), (1.35, 0.033), (2, 0.02)])
# The trunk from the neck, at 0, to the hips, at 1: its half width from the front and from the side.
_TRUNK = np.array([(0.08, 0.08, 0.045), (0.3, 0.093, 0.066), (0.68, 0.08, 0.058), (0.97, 0.092, 0.064)])
_CLOTH = 0.005
_FEATURES_FROM_PX = 70  # of stature
_EYE, _LIPS = np.array([0.45, 0.45, 0.45]), np.array([0.62, 0.6, 0.8])  # as multiples of the skin's colour


class _Painter:
    def __init__(self, canvas: Canvas, skeleton: Skeleton, outfit: Outfit) -> None:
        self._canvas, self._skeleton, self._outfit, self._unit = canvas, skeleton, outfit, skeleton.stature
        self._down = _direction(skeleton.pelvis - skeleton.neck)
        self._right = np.array([self._down[1], -self._down[0]])
        shoulders = abs(np.subtract(*skeleton.arms[:, 0]) @ self._right) / self._unit
        self._frontal = float(np.clip(shoulders / 0.17, 0, 1))  # 0 from the side

    def leg(self, joints: np.ndarray) -> None:
        """Paints a leg with its shoe, which points the way that the figure faces."""
        self._limb(joints, _LEG, self._outfit.legs, self._outfit.trousers, loosest=0.027)
        down = _direction(joints[2] - joints[1])
        forward = self._skeleton.facing[0] * np.array([down[1], -down[0]]) + 0.2 * self._skeleton.facing[1] * down
        heel = joints[2] + 0.025 * self._unit * down
        shoe = np.array([heel - 0.01 * self._unit * forward, heel + self._unit * (0.075 * forward + 0.008 * down)])
        self._canvas.solid(tube(shoe, self._unit * np.array([0.023, 0.018])), 0.02 * self._unit, self._outfit.shoes)

    def arm(self, joints: np.ndarray) -> None:
        """Paints an arm with its hand."""
        along = self._unit * _direction(joints[2] - joints[1])
        hand = joints[2] + np.outer((0, 0.035, 0.07), along)
        radii = self._unit * np.array([0.013, 0.019, 0.011])
        self._canvas.solid(tube(hand, radii), 0.016 * self._unit, self._outfit.skin)
        joints = np.vstack([joints[0] + 0.012 * self._unit * self._down, joints[1:]])  # a shoulder slopes
        self._limb(joints, _ARM, self._outfit.sleeves, self._outfit.top, loosest=0.017)

    def trunk(self) -> None:
        """Paints the seat of the trousers, the neck and the top."""
        skeleton, outfit, unit = self._skeleton, self._outfit, self._unit
        spine = skeleton.neck + np.outer(_TRUNK[:, 0], skeleton.pelvis - skeleton.neck)
        widths = unit * outfit.girth * (_TRUNK[:, 1:] @ (self._frontal, 1 - self._frontal))
        rings = [ellipse(at, width * self._right, 0.03 * unit * self._down) for at, width in zip(spine, widths)]
        shoulders = tube(skeleton.arms[:, 0] + 0.012 * unit * self._down, [0.024 * unit] * 2)
        collar = ellipse(
            skeleton.neck - 0.025 * unit * self._down, 0.035 * unit * self._right, 0.02 * unit * self._down
        )
        polygons = [hull(np.vstack([collar, *shoulders, rings[1]])), *map(hull, map(np.vstack, zip(rings, rings[1:])))]
        self._canvas.solid(polygons, 0.06 * unit, outfit.top, self._laid(skeleton.neck, self._down))
        front = skeleton.facing[0] * (1 - 0.7 * self._frontal) * 0.06 * unit * self._right
        if outfit.shirt is not None and skeleton.facing[1] > 0.3:
            opening = tube(spine[[0, 3]] + front, unit * self._frontal * np.array([0.022, 0.017]) + 0.5)
            self._canvas.solid(opening, 0.008 * unit, outfit.shirt)
        throat = np.array([skeleton.head, skeleton.neck - 0.028 * unit * self._down + 0.3 * front])
        self._canvas.solid(tube(throat, [0.026 * unit] * 2), 0.02 * unit, 0.88 * outfit.skin)

    def hair_behind(self) -> None:
        """Paints the hair that hangs behind the face."""
        down, right = self._head_axes()
        back = -0.13 * self._skeleton.facing[0] * right
        crown = ellipse(self._skeleton.head - 0.12 * down + 0.3 * back, 0.43 * right, 0.42 * down)
        ends = ellipse(self._skeleton.head + self._outfit.hair_length * down + back, 0.36 * right, 0.15 * down)
        self._canvas.solid([hull(np.vstack([crown, ends]))], 0.04 * self._unit, self._outfit.hair)

    def face(self) -> None:
        """Paints the skin of the head, with plain features, and the hair above it."""
        (down, right), (across, toward), outfit = self._head_axes(), self._skeleton.facing, self._outfit
        shown = np.interp(toward, (-0.6, 0, 0.7), (0.1, 0.27, 0.35))  # the half width of the skin that shows
        centre = self._skeleton.head + 0.06 * down + (0.42 - shown) * across * right
        jaw = ellipse(centre + 0.24 * down + 0.08 * across * right, 0.62 * shown * right, 0.2 * down)
        skin = hull(np.vstack([ellipse(centre - 0.03 * down, shown * right, 0.32 * down), jaw]))
        self._canvas.solid([skin], 0.03 * self._unit, outfit.skin)
        if self._unit < _FEATURES_FROM_PX or toward < -0.2:
            return
        middle = self._skeleton.head + 0.28 * across * right
        for eye in (middle + side * 0.15 * max(toward, 0) * right for side in (-1, 1)):
            self._canvas.solid([ellipse(eye + 0.02 * down, 0.05 * right, 0.012 * down)], 0, _EYE * outfit.skin)
            self._canvas.solid(
                [ellipse(eye - 0.07 * down, 0.07 * right, 0.004 * down)], 0, (outfit.hair + outfit.skin) / 2
            )
        self._canvas.solid([ellipse(middle + 0.3 * down, 0.09 * right, 0.018 * down)], 0, _LIPS * outfit.skin)

    def _head_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Down and right, each one head height long."""
        down = (
            HEAD * self._unit * _direction(self._skeleton.neck - self._skeleton.head + 0.15 * self._unit * self._down)
        )
        return down, np.array([down[1], -down[0]])

    def _limb(
        self, joints: np.ndarray, profile: np.ndarray, clothed: float, fabric: np.ndarray, loosest: float
    ) -> None:
        """Paints the skin, and over it cloth down to the place `clothed`. Cloth is never narrower than `loosest`."""

        def through(places: np.ndarray, least: float, extra: float) -> list[np.ndarray]:
            points = np.column_stack([np.interp(places, range(3), each) for each in joints.T])
            radii = np.maximum(self._outfit.girth * np.interp(places, *profile.T), least) + extra
            return tube(points, self._unit * radii)

        radius = profile[2, 1] * self._unit
        if clothed < 1.9:
            self._canvas.solid(through(profile[1:, 0], 0, 0), radius, self._outfit.skin)
        places = np.append(profile[profile[:, 0] < clothed - 0.1, 0], clothed - 0.1)
        laid = self._laid(joints[0], _direction(joints[2] - joints[0]))
        self._canvas.solid(through(places, loosest, _CLOTH), radius, fabric, laid)

    def _laid(self, origin: np.ndarray, down: np.ndarray) -> np.ndarray:
        """The map that hangs a fabric from `origin`, so that its folds move with the part."""
        return np.column_stack([0.5 * self._unit / FABRIC_PX * np.array([(down[1], -down[0]), down]).T, origin])


def draw_figure(canvas: Canvas, skeleton: Skeleton, outfit: Outfit) -> None:
    """Paints the whole figure, from the back to the front."""
    painter, shows_back = _Painter(canvas, skeleton, outfit), skeleton.facing[1] < -0.2
    painter.arm(skeleton.arms[0])
    for leg in skeleton.legs:
        painter.leg(leg)
    if not shows_back:
        painter.hair_behind()
    painter.trunk()
    painter.arm(skeleton.arms[1])
    if shows_back:
        painter.hair_behind()
    if skeleton.facing[1] > -0.75:
        painter.face()


def _direction(vector: np.ndarray) -> np.ndarray:
    """The unit vector along `vector`, or straight down for one without a length."""
    vector = vector + (0, 1e-3)
    return vector / np.linalg.norm(vector)
