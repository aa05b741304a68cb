"""What the person network finds in an image, and a person as the tracker follows them. Everything is in pixels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Sequence

import cv2
import numpy as np

from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.imaging.cover import window
from veilwing.anonymizer.imaging.raster import polygon_mask, polygons_mask

_PAST_EDGE_PX = 8  # the mask, being coarser, may end a little before the image does
_TURNED_AWAY = -0.58  # stricter than the angle needs, because the network often takes a profile for more


@dataclass(frozen=True, eq=False)
class Head:
    """A head, with its hair and headwear."""

    box: np.ndarray
    score: float
    facing: np.ndarray  # its forward vector's components to the image's right, and toward the camera

    @property
    def is_turned_away(self) -> bool:
        """Whether it plainly shows no face."""
        return bool(self.facing[1] < _TURNED_AWAY)


@dataclass(frozen=True, eq=False)
class Pose2D:
    """All that a figure is drawn from."""

    joints: np.ndarray  # (JOINTS, 2)
    head_px: float  # the head's height
    facing: np.ndarray  # as a `Head`'s

    def moved(self, shift: np.ndarray) -> Pose2D:
        """The same pose at another place."""
        return replace(self, joints=self.joints + shift)


@dataclass(frozen=True, eq=False)
class Body:
    """A detected person. One without a pose is a patch of the mask that belongs to no person's box."""

    box: np.ndarray
    score: float
    outline: np.ndarray  # (n, 2): the convex hull of their mask
    pose: Pose2D | None = None


@dataclass(frozen=True, eq=False)
class PeopleFound:
    """The person network's findings in one image."""

    bodies: list[Body]
    heads: list[Head]
    mask: np.ndarray  # the probability, from 0 to 255, that a pixel shows a person, at a lower resolution
    mask_zoom: float  # its pixels for each pixel of the image
    faint_heads: Sequence[Head] = ()  # most are false

    def person_probability(self, box: np.ndarray) -> float:
        """The highest probability of a person within a box, from 0 to 1."""
        return cv2.minMaxLoc(self._within(box)[0])[1] / 255

    def probability_at_centres(self, boxes: np.ndarray) -> np.ndarray:
        """The probability of a person at the centre of each of (n, 4) boxes, from 0 to 1."""
        cells = self.mask_zoom * (boxes[:, :2] + boxes[:, 2:]) / 2
        x, y = cells.clip(0, np.subtract(self.mask.shape[::-1], 1)).astype(int).T
        return self.mask[y, x] / 255

    def trimmed(self, box: np.ndarray, least: float) -> np.ndarray | None:
        """The part of a box in which the probability of a person reaches `least`, or None if it does nowhere."""
        cells, corner = self._within(box)
        x, y, width, height = cv2.boundingRect((cells >= 255 * least).view(np.uint8))
        own = (np.tile(corner, 2) + (x, y, x + width, y + height)) / self.mask_zoom
        own = np.concatenate([np.maximum(own[:2], box[:2]), np.minimum(own[2:], box[2:])])
        return own if (own[2:] > own[:2]).all() else None

    def outlines_within(
        self, polygon: np.ndarray, least: float, added: Sequence[np.ndarray], margin_px: int = 0
    ) -> list[np.ndarray]:
        """The outlines of those parts of a polygon in which the probability of a person reaches `least`.

        The polygons in `added`, which lie within it, are merged with them. The mask is first widened by `margin_px`.
        """
        height, width = self.mask.shape
        area, corner = window(polygon, (round(height / self.mask_zoom), round(width / self.mask_zoom)), _PAST_EDGE_PX)
        size = [max(span.stop - span.start, 1) + _PAST_EDGE_PX for span in area[::-1]]
        matrix = np.column_stack([self.mask_zoom * np.eye(2), self.mask_zoom * (corner + 0.5) - 0.5])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        probability = cv2.warpAffine(self.mask, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
        if margin_px:
            probability = cv2.dilate(probability, np.ones((1, 2 * margin_px + 1), np.uint8))
        inside = polygon_mask(polygon - corner, probability.shape) & (probability >= 255 * least)
        inside |= polygons_mask([each - corner for each in added], inside.shape)
        contours = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        return [contour[:, 0] + corner.astype(float) for contour in contours]

    def _within(self, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mask's cells under a box, and the (x, y) of the first. A box outside the image gets the nearest."""
        first, last = (self.mask_zoom * box.reshape(2, 2)).clip(0, np.subtract(self.mask.shape[::-1], 1)).astype(int)
        return self.mask[first[1] : last[1] + 1, first[0] : last[0] + 1], first


@dataclass(frozen=True, eq=False)
class Person:
    """A tracked person in one image. Without a pose, their region is filled and no figure is drawn."""

    outline: np.ndarray
    pose: Pose2D | None
    surrogate: SurrogateIdentity
    score: float = 0.0  # 0 where they are only expected
    is_new: bool = False  # whether the track began with this frame
    eye: int = 0
    time_us: int = 0
    is_in_still: bool = False  # a picture by itself, as against a frame of a stream

    @property
    def box(self) -> np.ndarray:
        """The outline's bounding box."""
        return np.concatenate([self.outline.min(axis=0), self.outline.max(axis=0)])


def in_crop(people: Sequence[Person], corner: np.ndarray, size: Sequence[int]) -> list[Person]:
    """Those who reach into a crop of this top left corner, width and height, in its pixels."""
    return [
        replace(each, outline=each.outline - corner, pose=each.pose and each.pose.moved(-corner))
        for each in people
        if (each.box[2:] > corner).all() and (each.box[:2] < corner + size).all()
    ]
