"""From the person network's maps to heads and to bodies with their outlines and poses."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Sequence

import cv2
import numpy as np

from veilwing.anonymizer.body import maps
from veilwing.anonymizer.body.legs import stretch_to_feet, with_legs_on_mask
from veilwing.anonymizer.body.person import Body, Head, PeopleFound, Pose2D
from veilwing.anonymizer.detection.boxes import (
    box_corners,
    centre_of,
    centres_and_sizes,
    grown_box,
    largest_share_within,
    longer_side,
)
from veilwing.anonymizer.imaging.raster import hull

_LEAST_PERSON, _LEAST_HEAD, _LEAST_FAINT_HEAD = 0.42, 0.52, 0.33
_UNDER_A_HEAD = 0.3  # the least probability of a person in a head's box
_SURE_HEAD, _LEAST_MEAN_HEAD = 0.7, 0.48  # a head under the first must reach the second on average over the passes
_JUDGED_HEADS_PX, _HEAD_REACH = (11, 110), 0.2  # the second is how far its peak may stray, in its size
# Someone weaker is hidden, and gets no figure. The second holds for a person whose head was not found.
_POSED_FROM, _POSED_HEADLESS_FROM = 0.5, 0.7
# Large scenery often scores as a doubtful person. A true one of this size has a partly certain mask.
_LARGE_CELLS, _LEAST_CERTAIN_SHARE = 22, 0.08
# In the network's own pixels. Anyone larger is found in parts, and is left to a pass at half the zoom.
_LARGEST_PERSON_PX, _LARGEST_HEAD_PX, _LARGEST_PATCH_CELLS = 130, 70, 300
_PART_OF = 0.65  # the share of a headless box that lies within another person's, from which it is one of their parts
_SAME_PERSON_IOU, _SAME_HEAD_IOU = 0.5, 0.25
_CUT_WITHIN_PX = 2  # a box that starts this near the image's top edge is cut by it
_CONFIRMS_HEAD_FROM = 0.6  # the score of a person whose pose can confirm a doubtful head
_MOST_PEAKS = 400
_COARSE_LOGITS = 1.0  # taken from the mask for each halving of the zoom
# A patch of the mask is all that is connected at the first level, and enough of it must reach the second.
_MASK_LEVEL, _CERTAIN_LEVEL = round(255 * 0.22), round(255 * 0.88)
_EDGE_LEVEL, _EDGE_PEAK, _EDGE_CELLS = round(255 * 0.05), round(255 * 0.12), 10
_LEAST_STRAY_CELLS, _LEAST_FILL = 5, 0.2
_BOX_MARGIN = 0.15  # how far a person's mask may reach past their box, in its longer side
_HEADS_PER_PERSON, _OWN_HEAD = 7, 1.2  # the second is how far a head may be from the pose's own, in its size


@dataclass(frozen=True, eq=False)
class Maps:
    """The network's (CHANNELS, rows, columns) output for an image that was scaled by `zoom`."""

    values: np.ndarray
    zoom: float

    def mask(self, zoom: float, size: Sequence[int]) -> np.ndarray:
        """Probabilities from 0 to 255, in a map of this width and height with `zoom` pixels for each of the image's."""
        _, rows, columns = self.values.shape
        logits = self.values[maps.MASK].reshape(2, 2, rows, columns).transpose(2, 0, 3, 1).reshape(2 * rows, -1)
        up = zoom * maps.MASK_STRIDE / self.zoom
        matrix = np.array([[up, 0, (up - 1) / 2], [0, up, (up - 1) / 2]])
        # A coarser pass is there for the inside of large people, and would blur everyone's outline.
        mask = cv2.convertScaleAbs(_sigmoid(logits - _COARSE_LOGITS * math.log2(up)), alpha=255)
        return cv2.warpAffine(mask, matrix, size, borderMode=cv2.BORDER_REPLICATE)

    def heads(self, least: float = _LEAST_HEAD) -> list[Head]:
        """A head for each peak of their score from `least` up."""
        return [
            Head(box, score, self.values[maps.FACING, row, column])
            for score, box, row, column in self._peaks(maps.HEAD_SCORE, maps.HEAD_BOX, least)
        ]

    def head_score(self, box: np.ndarray) -> float | None:
        """The score of a head of this size at this place, or None if the network cannot judge that size here."""
        size_px = self.zoom * longer_side(box)
        centre, reach = self.zoom * centre_of(box) / maps.STRIDE, max(_HEAD_REACH * size_px / maps.STRIDE, 0.5)
        (x0, y0), (x1, y1) = (centre - reach).clip(0).astype(int), (centre + reach).astype(int) + 1
        cells = self.values[:, y0:y1, x0:x1].reshape(maps.CHANNELS, -1)
        if not (cells.size and _JUDGED_HEADS_PX[0] <= size_px <= _JUDGED_HEADS_PX[1]):
            return None
        best = cells[:, cells[maps.HEAD_SCORE].argmax()]
        log_ratio = best[maps.HEAD_BOX][2:].max() - math.log(size_px / maps.STRIDE)
        return float(_sigmoid(best[maps.HEAD_SCORE]) * math.exp(-(log_ratio**2)))

    @cached_property
    def bodies(self) -> list[Body]:
        """A body for each peak of their score, with its box for an outline, and a head of the usual size."""
        bodies = []
        for score, box, row, column in self._peaks(maps.PERSON_SCORE, maps.PERSON_BOX, _LEAST_PERSON):
            offsets = self.values[maps.JOINT_OFFSETS, row, column].reshape(-1, 2)
            unit = maps.box_unit(self.zoom * (box[2:] - box[:2]))
            joints = (maps.cell_centres(row, column) + unit * offsets) / self.zoom
            pose = Pose2D(joints, longer_side(box) / _HEADS_PER_PERSON, np.zeros(2))
            bodies.append(Body(box, score, box_corners(box), pose if score >= _POSED_FROM else None))
        return bodies

    def has_large_people(self) -> bool:
        """Whether the image needs another pass at half the zoom."""
        is_large = [longer_side(body.box) * self.zoom > _LARGEST_PERSON_PX for body in self.bodies]
        is_large += [longer_side(head.box) * self.zoom > _LARGEST_HEAD_PX for head in self.heads()]
        stats = cv2.connectedComponentsWithStats((self.values[maps.MASK][0] > 0).view(np.uint8))[2]
        return any(is_large) or bool((stats[1:, cv2.CC_STAT_AREA] > _LARGEST_PATCH_CELLS).any())

    def _peaks(self, score: int, box: slice, least: float) -> list[tuple[float, np.ndarray, np.ndarray, np.ndarray]]:
        scores = _sigmoid(self.values[score])
        rows, columns = np.nonzero((scores >= least) & (scores == cv2.dilate(scores, np.ones((3, 3), np.uint8))))
        best = np.argsort(-scores[rows, columns])[:_MOST_PEAKS]
        rows, columns = rows[best], columns[best]
        offsets, log_sizes = np.hsplit(self.values[box, rows, columns].T, 2)
        sizes = maps.STRIDE * np.exp(log_sizes.clip(max=6))
        centres = maps.cell_centres(rows, columns) + offsets * maps.box_unit(sizes)
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]) / self.zoom
        return list(zip(scores[rows, columns].tolist(), boxes, rows, columns))


def decode(passes: Sequence[Maps], size: tuple[int, int]) -> PeopleFound:
    """Merges passes at different zooms over an image of this width and height. The first has the largest zoom."""
    zoom = passes[0].zoom / maps.MASK_STRIDE
    mask = np.max([each.mask(zoom, [max(round(zoom * side), 1) for side in size]) for each in passes], axis=0)
    peaks = [head for each in passes for head in each.heads(_LEAST_FAINT_HEAD)]
    peaks = [peaks[index] for index in _strongest(peaks, _SAME_HEAD_IOU, [head.score for head in peaks])]
    found = PeopleFound([], [], mask, zoom)
    peaks = [head for head in peaks if found.person_probability(head.box) >= _UNDER_A_HEAD]
    heads = [head for head in peaks if _is_likely(head, passes)]
    bodies = _merged_bodies(passes)
    heads += _heads_by_pose(bodies, heads, [head for head in peaks if head not in heads])
    bodies = _with_outlines(_with_heads(bodies, heads), mask, zoom)
    return replace(found, bodies=bodies, heads=heads, faint_heads=[head for head in peaks if head not in heads])


def with_edge_patches(found: PeopleFound) -> PeopleFound:
    """Adds a body for each faint patch at the image's edge. The network is never sure of a foot or an arm by itself."""
    mask, bodies = found.mask, list(found.bodies)
    for side in (np.s_[:_EDGE_CELLS], np.s_[-_EDGE_CELLS:], np.s_[:, :_EDGE_CELLS], np.s_[:, -_EDGE_CELLS:]):
        is_faint = np.zeros_like(mask)
        is_faint[side] = mask[side] >= _EDGE_LEVEL
        _, labels, stats, _ = cv2.connectedComponentsWithStats(is_faint)
        at_edge = np.concatenate([labels[[0, -1]].ravel(), labels[:, [0, -1]].ravel()])
        for label in np.intersect1d(at_edge, labels[side][mask[side] >= _EDGE_PEAK]):
            bodies.append(_patch(labels, stats, label, found.mask_zoom))
    return replace(found, bodies=bodies)


def _merged_bodies(passes: Sequence[Maps]) -> list[Body]:
    """Of two boxes on one person, that of the coarser pass is the better if the other is too large for its own."""
    zooms = {body: each.zoom for each in passes for body in each.bodies}
    bodies = list(zooms)
    trust = [body.score * min(1, _LARGEST_PERSON_PX / (zooms[body] * longer_side(body.box))) ** 0.5 for body in bodies]
    return [bodies[index] for index in _strongest(bodies, _SAME_PERSON_IOU, trust)]


def _is_likely(head: Head, passes: Sequence[Maps]) -> bool:
    """A true head shows at every zoom that suits its size. Hands, lamps and folds of cloth seldom do.

    Of a head that is cut by the image's top edge, too little may show for a coarser pass.
    """
    if head.score >= _SURE_HEAD:
        return True
    if head.score < _LEAST_HEAD:
        return False
    if head.box[1] < _CUT_WITHIN_PX:
        return True
    scores = [score for each in passes if (score := each.head_score(head.box)) is not None]
    return len(scores) < 2 or bool(np.mean(scores) >= _LEAST_MEAN_HEAD)


def _heads_by_pose(bodies: Sequence[Body], heads: Sequence[Head], doubtful: Sequence[Head]) -> list[Head]:
    """The doubtful heads that are where a pose has its head, if it has no surer one."""
    poses = [body.pose for body in bodies if body.pose and body.score >= _CONFIRMS_HEAD_FROM]
    confirmed = [_head_of(pose, doubtful) for pose in poses if not _head_of(pose, heads)]
    return [head for head in doubtful if head in confirmed]


def _strongest(found: Sequence[Head | Body], same_iou: float, scores: Sequence[float]) -> list[int]:
    boxes = [np.concatenate([each.box[:2], each.box[2:] - each.box[:2]]).tolist() for each in found]
    return np.ravel(cv2.dnn.NMSBoxes(boxes, scores, 0, same_iou)).astype(int).tolist()


def _with_heads(bodies: Sequence[Body], heads: Sequence[Head]) -> list[Body]:
    """Gives each pose its detected head, which is placed better than its own, and has a size and a direction.

    A body that is left without one, and is weak or lies within another, may be a limb or a bag. It gets no figure.
    """
    free = list(heads)
    result: list[Body] = []
    for body in sorted(bodies, key=lambda body: -body.score * longer_side(body.box) ** 0.5):
        if body.pose and (head := _head_of(body.pose, free)):
            free.remove(head)
            joints = np.vstack([centre_of(head.box), body.pose.joints[1:]])
            body = replace(body, pose=Pose2D(joints, longer_side(head.box), head.facing))
        elif (
            body.score < _POSED_HEADLESS_FROM
            or largest_share_within(body.box, [each.box for each in result]) > _PART_OF
        ):
            body = replace(body, pose=None)
        result.append(body)
    return result


def _head_of(pose: Pose2D, heads: Sequence[Head]) -> Head | None:
    centres, sizes = centres_and_sizes([head.box for head in heads])
    apart = np.hypot(*(centres - pose.joints[0]).T) / np.maximum(pose.head_px, sizes)
    apart[(sizes <= 0.5 * pose.head_px) | (sizes >= 6 * pose.head_px)] = np.inf
    return heads[int(apart.argmin())] if apart.min(initial=np.inf) < _OWN_HEAD else None


def _with_outlines(bodies: Sequence[Body], mask: np.ndarray, zoom: float) -> list[Body]:
    """Gives each body the mask near its box, and makes a body of each certain patch that is then left over."""
    is_person = (mask >= _MASK_LEVEL).view(np.uint8)
    left_over, result = is_person.copy(), []
    for body in (_down_to_feet(each, mask, zoom) for each in bodies):
        near = zoom * grown_box(body.box, _BOX_MARGIN * longer_side(body.box))
        x0, y0, x1, y1 = near.round().clip(0).astype(int)
        own, cells = is_person[y0:y1, x0:x1], zoom**2 * np.prod(body.box[2:] - body.box[:2])
        is_large = zoom * longer_side(body.box) > _LARGE_CELLS
        if is_large and not body.pose and (mask[y0:y1, x0:x1] >= _CERTAIN_LEVEL).sum() < _LEAST_CERTAIN_SHARE * cells:
            continue
        # A mask that fills little of its box is doubtful, and the whole box is taken.
        if np.count_nonzero(own) > _LEAST_FILL * cells:
            pose = body.pose and with_legs_on_mask(body.pose, mask[y0:y1, x0:x1], np.array([x0, y0]), zoom)
            body = replace(body, outline=_outline(own, (x0, y0)) / zoom, pose=pose)
        left_over[y0:y1, x0:x1] = 0
        result.append(body)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(left_over)
    patches = cv2.connectedComponents(is_person)[1]
    certain_cells = np.bincount(patches.ravel(), mask.ravel() >= _CERTAIN_LEVEL)
    is_certain = (certain_cells >= np.maximum(_LEAST_CERTAIN_SHARE * np.bincount(patches.ravel()), 1))[patches]
    for label in np.unique(labels[is_certain & (labels > 0)]):
        if stats[label, cv2.CC_STAT_AREA] >= _LEAST_STRAY_CELLS:
            result.append(_patch(labels, stats, label, zoom))
    return result


def _down_to_feet(body: Body, mask: np.ndarray, zoom: float) -> Body:
    if body.pose is None:
        return body
    head, stretch = body.pose.joints[0], stretch_to_feet(body.pose, mask, zoom)
    joints, box = (head + stretch * (points - head) for points in (body.pose.joints, body.box.reshape(2, 2)))
    return replace(body, box=box.ravel(), outline=box_corners(box.ravel()), pose=replace(body.pose, joints=joints))


def _patch(labels: np.ndarray, stats: np.ndarray, label: int, zoom: float) -> Body:
    """A body without a pose, for one connected component of the mask."""
    x, y, width, height, _ = stats[label].tolist()
    outline = _outline((labels[y : y + height, x : x + width] == label).view(np.uint8), (x, y)) / zoom
    return Body(np.array([x, y, x + width, y + height]) / zoom, _LEAST_PERSON, outline)


def _outline(mask: np.ndarray, corner: tuple[int, int]) -> np.ndarray:
    """The convex hull around a mask's cells, with cell edges on whole numbers."""
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    centres = cv2.convexHull(np.vstack(contours)).reshape(-1, 1, 2)
    return hull((centres + box_corners(np.array([0, 0, 1, 1]))).reshape(-1, 2)) + corner


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)
