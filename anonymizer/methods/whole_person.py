"""`--region person`: each person's region is filled, and a synthetic figure is drawn there from their pose alone."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Sequence

import cv2
import numpy as np

from veilwing.anonymizer.body.from_faces import missed_bodies
from veilwing.anonymizer.body.person import Person
from veilwing.anonymizer.detection.boxes import longer_side
from veilwing.anonymizer.face.face_space import HeadPose
from veilwing.anonymizer.face.skin_tone import Tone
from veilwing.anonymizer.face.synthesis import Synthesizer, new_face
from veilwing.anonymizer.figures.background import BackgroundMemory
from veilwing.anonymizer.figures.canvas import Canvas
from veilwing.anonymizer.figures.figure import draw_figure
from veilwing.anonymizer.figures.layer import Layer
from veilwing.anonymizer.figures.outfit import Outfit, outfit_of
from veilwing.anonymizer.figures.recent_figures import RecentFigures
from veilwing.anonymizer.figures.skeleton import HEAD, Skeleton, standard_skeleton
from veilwing.anonymizer.imaging.cover import box_region, covered, filled_from, window
from veilwing.anonymizer.imaging.raster import grown_polygon, polygon_mask
from veilwing.anonymizer.methods.covered_image import CoveredImage
from veilwing.anonymizer.methods.face_replacer import name_with_hashes
from veilwing.anonymizer.time_budget import TimeBudget
from veilwing.anonymizer.tracking import Face
from veilwing.core.clock import Workload
from veilwing.core.frames import megapixels

_FILES = ("generator.onnx", "detail.onnx", "face_space.npz")
_MARGIN, _MARGIN_PX = 0.045, 6  # around a mask, whose rim and exact outline name people; the first in its longer side
_HEAD_COVER = 1.7  # of a face's box
_CANVAS_STATURES_PX = (110, 320)  # a small figure is supersampled, and a large one is enlarged
_FACE_FROM_PX, _MOST_FACE_YAW, _FACE_WIDTH = 26, math.radians(50), 0.66  # the first and last by the head's height
_USUAL_LEVEL = 165  # of the brighter parts of a scene in ordinary light
_GRAIN = 2.5


class WholePerson:
    """Replaces whole people. The figure is given no pixel of them: only their pose, and the scene around them."""

    def __init__(self, weights: Path) -> None:
        small = list(weights.glob("small.onnx"))  # optional
        self.name = name_with_hashes("semantic, whole person", [weights / file for file in _FILES] + small)
        self._synthesizer = Synthesizer(weights, *small)

    def conceal(self, image: np.ndarray, faces: Sequence[Face], budget: TimeBudget | None = None) -> np.ndarray:
        """Fills the region of every face, and of the body below it. Figures need the people that `cover` takes."""
        return self.cover(image, faces, budget).painted()

    def cover(
        self,
        image: np.ndarray,
        faces: Sequence[Face],
        budget: TimeBudget | None = None,
        people: Sequence[Person] = (),
        background: BackgroundMemory | None = None,
        recent: RecentFigures | None = None,
    ) -> CoveredImage:
        """Fills the region of every person and face, and leaves as many figures to draw as the budget allows."""
        budget, recent = budget or TimeBudget(), recent or RecentFigures()
        regions = [_region(person) for person in people]
        heads = [box_region(face.box, _HEAD_COVER) if face.paintable else box_region(face.box) for face in faces]
        hidden = [*heads, *missed_bodies(faces, regions), *regions]
        with budget.clock.running(Workload("cover", megapixels(image), len(people))):
            result = covered(image, hidden)
            if background:
                result = filled_from(result, hidden, *background.update(result, people))
        light = _light(result)
        posed = sorted((each for each in zip(people, regions) if each[0].pose), key=lambda each: each[0].box[3])
        affordable = sum(budget.has_time(count) for count in range(len(posed)))
        drawn = posed[len(posed) - affordable :]  # the nearest come last, and hide the others
        for person, _ in drawn:
            person.surrogate.paintings += 1

        def paint(target: np.ndarray) -> None:
            recent.advance(people[0].time_us)
            for person, region in drawn:
                size = person.box[2:] - person.box[:2]
                with budget.painting(Workload("synthesize", float(np.prod(size)) / 1e6)):
                    if layer := recent.moved(person, target.shape):
                        layer.composite(target)
                    elif layer := self._draw(target, person, region, light):
                        recent.add(person, layer)

        return CoveredImage(result, [paint] if people else [])

    def _draw(self, image: np.ndarray, person: Person, region: np.ndarray, light: np.ndarray) -> Layer | None:
        """Draws the person's figure into the image, and returns it. None if it lies outside."""
        assert person.pose is not None
        outfit = outfit_of(person.surrogate.seed)
        skeleton = standard_skeleton(person.pose, outfit.size_in_still if person.is_in_still else outfit.size)
        area, corner = window(region, image.shape, 0)
        patch, zoom = image[area], float(np.clip(skeleton.stature, *_CANVAS_STATURES_PX)) / max(skeleton.stature, 8)
        if not patch.size:
            return None
        canvas = Canvas(*(max(round(zoom * side), 1) for side in patch.shape[1::-1]))
        draw_figure(canvas, skeleton.scaled(zoom, corner), outfit)
        # Where the person's mask ends, as at a desk in front of them, the figure ends too.
        inside = polygon_mask(region - corner, patch.shape)
        rng = np.random.default_rng([person.surrogate.seed, abs(person.time_us)])
        layer = _lit_layer(canvas, light, inside, corner, rng)
        layer.composite(image)
        if cv2.pointPolygonTest(region, skeleton.head.tolist(), False) > 0:
            self._paint_face(image, person, skeleton, outfit, light)
            cv2.copyTo(patch, (layer.transparency[..., 0] == 0).view(np.uint8), layer.colour)
        return layer

    def _paint_face(
        self, image: np.ndarray, person: Person, skeleton: Skeleton, outfit: Outfit, light: np.ndarray
    ) -> None:
        """Gives a large head that faces the camera a face from the generator, at rest and in the figure's skin tone."""
        head_px, yaw = HEAD * skeleton.stature, math.atan2(*skeleton.facing)
        if head_px < _FACE_FROM_PX or abs(yaw) > _MOST_FACE_YAW:
            return
        rotation = cv2.Rodrigues(np.array([0, -0.8 * yaw, 0]))[0]
        centre = skeleton.head + head_px * np.array([0.15 * skeleton.facing[0], 0.1])
        pose, space = HeadPose(rotation, float(_FACE_WIDTH * head_px), np.append(centre, 0)), self._synthesizer.space
        tone = Tone.nearest(0.92 * light @ outfit.skin / 255)
        new = new_face(space, pose, space.moods[0], self._synthesizer.identity(person.surrogate.seed), tone)
        box = np.concatenate([centre - head_px / 2, centre + head_px / 2])
        self._synthesizer.paint(image, new, Face(box, True, person.surrogate, person.eye, person.time_us))


def _region(person: Person) -> np.ndarray:
    return grown_polygon(person.outline, _MARGIN * longer_side(person.box) + _MARGIN_PX)


def _light(covered_image: np.ndarray) -> np.ndarray:
    """A (3, 3) colour transform into the scene's light: its level, some of its cast, and no colour if it has none."""
    pixels = cv2.resize(covered_image, (32, 24), interpolation=cv2.INTER_NEAREST).reshape(-1, 3).astype(np.float32)
    grey = pixels.mean(axis=1)
    bright = pixels[grey >= np.quantile(grey, 0.6)].mean(axis=0) + 1
    gains = min(bright.mean() / _USUAL_LEVEL, 1.15) * (bright / bright.mean()) ** 0.4
    saturation = min(float(np.ptp(pixels, axis=1).max()) / 12, 1)
    return gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)


def _lit_layer(
    canvas: Canvas, light: np.ndarray, inside: np.ndarray, corner: np.ndarray, rng: np.random.Generator
) -> Layer:
    """The lit canvas with a camera's softness and grain, at the size of the mask `inside` and only where that is 1."""
    grain = _GRAIN * canvas.alpha * rng.standard_normal(canvas.alpha.shape, np.float32)
    colour, alpha = (cv2.GaussianBlur(each, (3, 3), 0.6) for each in (canvas.colour, canvas.alpha))
    lit = cv2.add(cv2.transform(colour, light), cv2.merge([grain] * 3), dtype=cv2.CV_8U)
    interpolation = cv2.INTER_AREA if len(lit) > len(inside) else cv2.INTER_LINEAR
    lit, opacity = (
        cv2.copyTo(cv2.resize(each, inside.shape[::-1], interpolation=interpolation), inside)
        for each in (lit, cv2.convertScaleAbs(alpha, alpha=255))
    )
    return Layer(corner, lit, cv2.merge([255 - opacity] * 3))
