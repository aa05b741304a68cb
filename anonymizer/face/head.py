"""Finding the outline of a real head, with its hair, headwear, ears and neck."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.face.face_cache import PoseCache
from veilwing.anonymizer.face.face_record import HeadOutline
from veilwing.anonymizer.face.face_space import HeadPose
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.raster import CLASSES
from veilwing.anonymizer.models.runtime import open_network
from veilwing.anonymizer.tracking import Face

SIZE, SEGMENTER_SIZE = 112, 160
_FACE_WIDTH_PX = SIZE / 2.3  # in a head's crop, whatever its size
_MARGIN_PX, _NECK_MARGIN_PX = 3, -3
# Hair that is left stains the fill. So the region has a margin, and the background's logit is lowered near sure hair.
# Both grow with the face's width, since only a large head shows loose hairs.
_WIDTHS_PX, _MARGINS_PX, _HAIR_BIASES, _HAIR_REACHES_PX = (_FACE_WIDTH_PX, 100), (1, _MARGIN_PX), (1.5, 4.5), (4, 10)
_CERTAIN_HAIR = 1.5
_NECK_DEPTH = 0.92  # in face widths below the face's middle. The new neck has to fade into what is left below.
_HAIR, _NECK = CLASSES.index("hair"), CLASSES.index("neck")


def head_crop(pose: HeadPose, size: int = SIZE) -> Crop:
    """Returns the upright crop around the whole head. A larger one takes in more, at the same scale."""
    return Crop(pose.origin[:2], size / _FACE_WIDTH_PX * pose.face_width_px, size, pose.roll)


def segmenter_input(patch: np.ndarray) -> np.ndarray:
    """Normalises a BGR head crop by its central brightness, as (3, size, size) float32."""
    middle = slice(len(patch) // 2 - SIZE // 6, len(patch) // 2 + SIZE // 6)
    level = np.float32(patch[middle, middle].mean())
    return ((patch - level) / (level + 20)).clip(-3, 3).transpose(2, 0, 1)


def head_region(labels: np.ndarray, margin_px: int = _MARGIN_PX, neck_margin_px: int = _MARGIN_PX) -> np.ndarray:
    """One polygon around all that is labelled, in the crop's pixels. The middle always belongs to it.

    With a negative `neck_margin_px` the neck's rim stays outside, and its inside is then filled with its own colour.
    """
    head = cv2.circle(((labels > 0) & (labels != _NECK)).view(np.uint8), (len(labels) // 2,) * 2, SIZE // 6, 1, -1)
    grow = cv2.dilate if neck_margin_px > 0 else cv2.erode
    whole = grow((labels > 0).view(np.uint8), _disc(abs(neck_margin_px)))
    return _largest_outline(cv2.max(cv2.dilate(head, _disc(margin_px)), whole))


def _largest_outline(mask: np.ndarray) -> np.ndarray:
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_TC89_KCOS)
    return max(outlines, key=cv2.contourArea)[:, 0].astype(float)


def _disc(radius_px: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1,) * 2)


class Segmenter:
    """The semantic segmentation network for heads."""

    def __init__(self, weights: Path) -> None:
        self._session = open_network(weights / "segmenter.onnx")
        self._size = self._session.get_inputs()[0].shape[-1]

    def outline(self, image: np.ndarray, pose: HeadPose, face: Face) -> HeadOutline:
        """Returns the head's outline in the image's pixels. A track keeps it until the head turns."""
        cached = face.temporal_filter.cached_outline or face.surrogate.filters_by_eye[0].cached_outline
        if not (cached and cached.holds_for(pose, face.time_us)):
            labels = self.labels(image, pose)
            neck = _largest_outline(cv2.circle((labels == _NECK).view(np.uint8), (len(labels) // 2,) * 2, 1, 1))
            margin_px = np.interp(pose.face_width_px, _WIDTHS_PX, _MARGINS_PX)
            outline = HeadOutline(head_region(labels, round(margin_px), _NECK_MARGIN_PX), neck)
            cached = face.temporal_filter.cached_outline = PoseCache(outline, pose, face.time_us)
        return HeadOutline(*map(head_crop(pose, self._size).to_picture, cached.value))

    def labels(self, image: np.ndarray, pose: HeadPose) -> np.ndarray:
        """Returns the indices into CLASSES for the `head_crop` of the network's size."""
        patch = segmenter_input(head_crop(pose, self._size).cut(image))
        [[logits]] = self._session.run(None, {"input": patch[None]})
        bias, reach_px = (np.interp(pose.face_width_px, _WIDTHS_PX, each) for each in (_HAIR_BIASES, _HAIR_REACHES_PX))
        is_certain = (logits[_HAIR] == logits.max(axis=0)) & (logits[_HAIR] > logits[0] + _CERTAIN_HAIR)
        logits[0] -= bias * cv2.dilate(is_certain.view(np.uint8), _disc(round(reach_px)))
        logits[_NECK, round(self._size / 2 + _NECK_DEPTH * _FACE_WIDTH_PX) :] = -np.inf
        return _best_classes(logits)


def _best_classes(logits: np.ndarray) -> np.ndarray:
    """`argmax` over the first axis as uint8. numpy's own is several times slower there."""
    from_last = np.arange(len(logits), dtype=np.uint8)[::-1, None, None]  # so that the first of equal classes wins
    return len(logits) - 1 - ((logits == logits.max(axis=0)) * from_last).max(axis=0)
