"""What the person network should give for a sample: Gaussian peaks with boxes around them, after Liu et al. (2020)."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import find_objects

from veilwing.anonymizer.body import maps
from veilwing.anonymizer.training.people.labels import UNSURE
from veilwing.anonymizer.training.people.samples import SIDE, Sample, SamplePerson

_CELLS = SIDE // maps.STRIDE
_CENTRES = maps.STRIDE * (np.arange(_CELLS) + 0.5)
_PERSON_SIGMA, _HEAD_SIGMA, _LEAST_SIGMA_PX = 0.14, 0.2, 3.5  # the first two as shares of the box
_FEWEST_PIXELS, _FEWEST_HEAD_PIXELS, _LEAST_HEAD_SHOWN = 24, 8, 0.06
_TORSO = [1, 4, 10, 7]  # indices of `maps.JOINTS`
_BONES = np.array([(1, 4), (1, 2), (2, 3), (4, 5), (5, 6), (7, 8), (8, 9), (10, 11), (11, 12)])
_FACING_PX, _POSE_PX = (
    (7, 16),
    (24, 60),
)  # the sizes over which a head begins to show its direction, and a body its pose


class Targets(NamedTuple):
    """A value and a loss weight for each channel and cell."""

    values: np.ndarray
    weights: np.ndarray


def targets_of(sample: Sample) -> Targets:
    """Builds the targets for one sample."""
    targets = Targets(*np.zeros((2, maps.CHANNELS, _CELLS, _CELLS), np.float32))
    owners = np.ascontiguousarray(sample.pixels[..., 3])
    sure = 1 - _shrunk(owners == UNSURE, maps.STRIDE)
    targets.weights[[maps.PERSON_SCORE, maps.HEAD_SCORE]] = sure
    has_mask, knows_head = np.ones((2, 256), bool)
    is_certain = np.zeros(owners.shape, bool)  # the pixels that are surely a person's, of those who have no mask
    found = [(at, number) for number, at in enumerate(find_objects(owners, max(len(sample.people), 1)), 1) if at]
    for window, number in sorted(found, key=lambda each: -owners[each[0]].size):  # the small go on top
        person, is_own = sample.people[number - 1], owners[window] == number
        box = np.array([window[1].start, window[0].start, window[1].stop, window[0].stop], float)
        # A render gives the place of a head that is hidden, too. In a photograph an unlabelled head may show.
        has_mask[number], knows_head[number] = person.has_mask, np.isfinite(person.joints[0]).all()
        if is_own.sum() >= _FEWEST_PIXELS:
            _add_person(targets, person, box, box[:2] + np.argwhere(is_own).mean(axis=0)[::-1] + 0.5)
        if np.isfinite(person.head).all():
            _add_head(targets, person, owners, number)
        if not person.has_mask:
            is_certain[window] |= is_own & _skeleton(person)[window]
    has_mask[UNSURE] = False
    targets.weights[maps.HEAD_SCORE] *= _shrunk(knows_head[owners], maps.STRIDE)
    for channel in (maps.PERSON_SCORE, maps.HEAD_SCORE):
        targets.weights[channel] = np.maximum(targets.weights[channel], targets.values[channel])
    targets.values[maps.MASK] = _by_cell(_shrunk(owners > 0, maps.MASK_STRIDE))
    targets.weights[maps.MASK] = _by_cell(_shrunk(has_mask[owners] | is_certain, maps.MASK_STRIDE)) > 0.99
    return targets


def _skeleton(person: SamplePerson) -> np.ndarray:
    """A mask of the middle of the head, of the torso and of the limbs, as far as they are labelled."""
    mask = np.zeros((SIDE, SIDE), np.uint8)
    if np.isfinite(head_px := person.head[3] - person.head[1]):
        cv2.circle(mask, person.joints[0].astype(int).tolist(), int(0.33 * head_px), 1, cv2.FILLED)
        for bone in person.joints[_BONES]:
            if np.isfinite(bone).all():
                cv2.polylines(mask, [bone.astype(np.int32)], False, 1, max(int(0.25 * head_px), 1))
    if np.isfinite(torso := person.joints[_TORSO]).all():
        cv2.fillPoly(mask, [torso.astype(np.int32)], 1)
    return mask.view(bool)


def _add_person(targets: Targets, person: SamplePerson, box: np.ndarray, centroid: np.ndarray) -> None:
    """The peak is at the centroid, because the middle of an occluded person's box may show someone else."""
    rows, columns, weights = _add_box(targets, maps.PERSON_SCORE, maps.PERSON_BOX, box, centroid, _PERSON_SIGMA)
    offsets = (person.joints - maps.cell_centres(rows, columns)[:, None]) / maps.box_unit(box[2:] - box[:2])
    targets.values[maps.JOINT_OFFSETS, rows, columns] = np.nan_to_num(offsets).reshape(len(rows), -1).clip(-3, 3).T
    # Little can be known of a joint that is far outside the box.
    is_near = np.abs(person.joints - centroid).max(axis=1) < 0.8 * (box[2:] - box[:2]).max()
    by_joint = np.isfinite(person.joints[:, 0]) * (0.15 + 0.85 * is_near)
    weights = weights * np.interp(max(box[2:] - box[:2]), _POSE_PX, (0.2, 1))
    targets.weights[maps.JOINT_OFFSETS, rows, columns] = np.repeat(by_joint, 2)[:, None] * weights


def _add_head(targets: Targets, person: SamplePerson, owners: np.ndarray, number: int) -> None:
    """The target is the part of the head that shows: an edge, a pillar or someone else may hide the rest."""
    x0, y0, x1, y1 = person.head.round().clip(0, SIDE).astype(int)
    shown = owners[y0:y1, x0:x1] == number
    if shown.sum() > max(_LEAST_HEAD_SHOWN * np.prod(person.head[2:] - person.head[:2]), _FEWEST_HEAD_PIXELS):
        x, y, width, height = cv2.boundingRect(shown.view(np.uint8))
        box = np.array([x0 + x, y0 + y, x0 + x + width, y0 + y + height], float)
        centre = (box[:2] + box[2:]) / 2
        rows, columns, weights = _add_box(targets, maps.HEAD_SCORE, maps.HEAD_BOX, box, centre, _HEAD_SIGMA)
        targets.values[maps.FACING, rows, columns] = person.facing[:, None]
        targets.weights[maps.FACING, rows, columns] = weights * np.interp(max(box[2:] - box[:2]), _FACING_PX, (0.05, 1))


def _add_box(
    targets: Targets, score: int, channels: slice, box: np.ndarray, peak: np.ndarray, sigma: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the rows and columns of the cells that must predict the box, and their weights, which add up to 1."""
    size = box[2:] - box[:2]
    across, down = np.exp(-0.5 * ((_CENTRES - peak[:, None]) / np.maximum(sigma * size, _LEAST_SIGMA_PX)[:, None]) ** 2)
    heat = np.outer(down, across) / (down.max() * across.max())
    rows, columns = np.nonzero((heat > 0.25) & (heat >= targets.values[score]))
    targets.values[score] = np.maximum(targets.values[score], heat)
    offsets = ((box[:2] + box[2:]) / 2 - maps.cell_centres(rows, columns)) / maps.box_unit(size)
    log_sizes = np.broadcast_to(np.log(size / maps.STRIDE), offsets.shape)
    weights = heat[rows, columns] / heat[rows, columns].sum()
    targets.values[channels, rows, columns] = np.hstack([offsets, log_sizes]).T
    targets.weights[channels, rows, columns] = weights
    return rows, columns, weights


def _shrunk(mask: np.ndarray, stride: int) -> np.ndarray:
    return cv2.resize(255 * mask.view(np.uint8), (SIDE // stride,) * 2, interpolation=cv2.INTER_AREA) / np.float32(255)


def _by_cell(fine: np.ndarray) -> np.ndarray:
    return fine.reshape(_CELLS, 2, _CELLS, 2).transpose(1, 3, 0, 2).reshape(4, _CELLS, _CELLS)
