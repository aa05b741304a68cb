"""Estimating the people in a frame from the frames around it, where the person network does not run."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Sequence, TypeVar

import cv2
import numpy as np

from veilwing.anonymizer.body.person import Body, Head, PeopleFound
from veilwing.anonymizer.detection.boxes import centre_of
from veilwing.anonymizer.imaging.raster import hull
from veilwing.anonymizer.tracking import distances

_Found = TypeVar("_Found", Head, Body)
_SAME_HEAD, _SAME_BODY = 1.5, 0.5  # the most that each moves from one frame to the other, in its own heights
_CELL_PX, _SLACK_LEVELS = 8, 8


def interpolated(before: PeopleFound, after: PeopleFound, share: float, with_bodies: bool = False) -> PeopleFound:
    """The people at `share` of the way from one frame to another, with the union of the masks.

    A head or a body that is in only one of the two stays where it is there. A body's outline holds both of its own.
    """
    if before.mask.shape != after.mask.shape:
        return after
    heads, faint_heads = (
        [_head_between(*pair, share) for pair in _pairs(*both, _SAME_HEAD)]
        for both in ((before.heads, after.heads), (before.faint_heads, after.faint_heads))
    )
    pairs = _pairs(before.bodies, after.bodies, _SAME_BODY) if with_bodies else ()
    bodies = [_body_between(*pair, share) for pair in pairs]
    return PeopleFound(bodies, heads, np.maximum(before.mask, after.mask), after.mask_zoom, faint_heads)


def shows_nothing_new(before: np.ndarray, image: np.ndarray, after: np.ndarray) -> bool:
    """Whether each small cell of an image has a colour within the range that the other two have around that cell.

    It is false at a jolt of the camera, in fast motion, and for someone who shows in this image alone.
    """
    if not before.shape == image.shape == after.shape:
        return False
    size, around = [max(side // _CELL_PX, 1) for side in image.shape[1::-1]], np.ones((3, 3), np.uint8)
    first, cells, last = (_averaged(each, size) for each in (before, image, after))
    cells = cv2.GaussianBlur(cells, (3, 3), 0.7)  # a highlight can fall within one cell here, and between cells there
    lowest, highest = cv2.erode(cv2.min(first, last), around), cv2.dilate(cv2.max(first, last), around)
    return bool(max(cv2.subtract(lowest, cells).max(), cv2.subtract(cells, highest).max()) <= _SLACK_LEVELS)


def _averaged(image: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """Averages 16 pixels of each cell, which is several times as fast as averaging all."""
    return cv2.resize(cv2.resize(image, [2 * side for side in size]), size, interpolation=cv2.INTER_AREA)


def _pairs(before: Sequence[_Found], after: Sequence[_Found], reach: float) -> Iterator[tuple[_Found, _Found]]:
    """Greedily pairs each with the nearest. One that is left over is paired with itself."""
    later = list(after)
    for one in before:
        [apart] = distances([one.box], [each.box for each in later])
        yield one, later.pop(int(apart.argmin())) if apart.min(initial=np.inf) < reach else one
    yield from zip(later, later)


def _head_between(before: Head, after: Head, share: float) -> Head:
    facing = max(before.facing, after.facing, key=lambda each: each[1])
    return replace(before, box=before.box + share * (after.box - before.box), facing=facing)


def _body_between(before: Body, after: Body, share: float) -> Body:
    """The pose is only moved, since the network may have swapped left and right in one of the two."""
    shift = share * (after.box - before.box)
    pose = before.pose and before.pose.moved(centre_of(shift))
    return Body(before.box + shift, before.score, hull(np.vstack([before.outline, after.outline])), pose)
