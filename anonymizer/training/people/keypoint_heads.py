"""A head's box and direction, estimated from the COCO keypoints that are labelled."""

from __future__ import annotations

import numpy as np

from veilwing.anonymizer.training.people.coco import EARS, EYES, HIPS, NOSE, SHOULDERS, Annotation

# Half of an adult's head height, roughly, as a multiple of each of these distances between keypoints.
_PER_NECK, _PER_TORSO, _PER_EAR_SPAN, _PER_EYE_SPAN, _PER_EAR_TO_NOSE = 0.7, 0.26, 0.85, 2.0, 1.2
_CROWN_TO_SHOULDERS = 2.75  # in half head heights
# Annotators leave out the eye or the ear that a turn hides, which tells the yaw.
_THREE_QUARTER, _PROFILE, _PAST_PROFILE = np.radians([42, 82, 128])


def head_of(person: Annotation) -> tuple[np.ndarray, np.ndarray] | None:
    """The head's box and its facing, as the network's FACING, or None if the keypoints do not tell."""
    points = person.keypoints
    nose, eyes, ears, shoulders, hips = (_mean(points[at]) for at in ([NOSE], EYES, EARS, SHOULDERS, HIPS))
    level = _mean(np.array([eyes, ears]))
    if np.isnan(level).any():
        return _from_behind(person) if np.isnan(nose).any() else None
    torso = np.linalg.norm(shoulders - hips)
    halves = [
        _PER_NECK * np.linalg.norm(level - shoulders),
        _PER_TORSO * torso,
        _PER_EAR_SPAN * np.linalg.norm(np.subtract(*points[EARS])),
        _PER_EYE_SPAN * np.linalg.norm(np.subtract(*points[EYES])),
        _PER_EAR_TO_NOSE * np.fmax.reduce(np.linalg.norm(points[EARS] - nose, axis=1)),
    ]
    if not (halves := [half for half in halves if half > 0]):
        return None
    # Foreshortening only ever makes a distance too small.
    half, yaw = float(np.quantile(halves, 0.65)), _yaw(points)
    if np.isfinite(points[EARS]).all():
        x = ears[0] + 0.15 * half * np.sin(yaw)
    elif np.isfinite(ears).all():
        x = ears[0] + half * (0.6 * np.sign(yaw) * np.cos(yaw) + 0.15 * np.sin(yaw))
    else:
        x = eyes[0] - 0.5 * half * np.sin(yaw)
    return _box(np.array([x, level[1] - 0.08 * half]), half), np.array([np.sin(yaw), np.cos(yaw)])


def _yaw(points: np.ndarray) -> float:
    """Positive toward the image's right. Someone who faces that way shows their right eye and ear."""
    has_eye, has_ear = (np.isfinite(points[pair, 0]) for pair in (EYES, EARS))
    ear_to_ear = np.subtract(*points[EARS, 0])
    if has_ear.all() and ear_to_ear < 0:
        return np.pi
    if has_ear.all():
        return float(np.arctan2(np.nan_to_num(points[NOSE, 0] - points[EARS, 0].mean()), 0.7 * ear_to_ear))
    side = float(np.sign(np.diff(has_ear.astype(int) + has_eye)[0]))
    if has_eye.all():
        return side * _THREE_QUARTER
    return side * (_PROFILE if has_eye.any() or np.isfinite(points[NOSE, 0]) else _PAST_PROFILE)


def _from_behind(person: Annotation) -> tuple[np.ndarray, np.ndarray] | None:
    """With no keypoint on the head, it is what the box holds above shoulders that are seen from behind."""
    left, right = person.keypoints[SHOULDERS]
    half = ((left[1] + right[1]) / 2 - person.box[1]) / _CROWN_TO_SHOULDERS
    if not 1.3 * half < right[0] - left[0] < 4.6 * half:
        return None
    return _box(np.array([(left[0] + right[0]) / 2, person.box[1] + half]), half), np.array([0.0, -1.0])


def _box(centre: np.ndarray, half: float) -> np.ndarray:
    return np.concatenate([centre - (0.88 * half, half), centre + (0.88 * half, half)])


def _mean(points: np.ndarray) -> np.ndarray:
    """The mean of the points that are labelled, or NaN."""
    labelled = points[np.isfinite(points[:, 0])]
    return labelled.mean(axis=0) if len(labelled) else np.full(2, np.nan)
