"""The part of the body that each pixel of a person shows, from their mask and joints."""

from __future__ import annotations

import cv2
import numpy as np

from veilwing.anonymizer.privacy.bodies.picture import BodyPart, BodyPicture
from veilwing.scenarios.rigs.person_annotation import KEYPOINTS, PersonAnnotation

_LONGEST_PX = 192  # larger crops are shrunk to this
# Each bone: its part, the joints at its ends, and the radius in metres of what surrounds it.
_BONES = [
    (BodyPart.CHEST, "neck", "spine", 0.15),
    (BodyPart.WAIST, "spine", "pelvis", 0.14),
    *(
        (part, f"{side}_{start}", f"{side}_{end}", radius_m)
        for side in ("left", "right")
        for part, start, end, radius_m in (
            (BodyPart.UPPER_ARM, "shoulder", "elbow", 0.06),
            (BodyPart.FOREARM, "elbow", "wrist", 0.05),
            (BodyPart.THIGH, "hip", "knee", 0.09),
            (BodyPart.SHIN, "knee", "ankle", 0.06),
            (BodyPart.FOOT, "ankle", "ankle", 0.07),
        )
    ),
]
_PARTS = np.array([bone[0] for bone in _BONES], np.uint8)
_RADII_M = np.array([bone[3] for bone in _BONES], np.float32)
_STARTS, _ENDS = np.array([[KEYPOINTS.index(joint) for joint in bone[1:3]] for bone in _BONES]).T


def body_picture(image: np.ndarray, person: PersonAnnotation) -> BodyPicture:
    """Crops an image to a person's box. Each pixel gets the part of the nearest bone, counted in that bone's radii."""
    picture = BodyPicture(image[person.window], person.mask.astype(np.uint8) + person.head).shrunk(_LONGEST_PX)
    is_head, below_head = picture.parts == 2, picture.parts == 1
    zoom = np.divide(picture.parts.shape, person.mask.shape)[::-1]
    joints = (person.joints - person.box[:2] + 0.5) * zoom - 0.5
    (start_x, start_y), (bone_x, bone_y) = (
        each.T[..., None].astype(np.float32) for each in (joints[_STARTS], joints[_ENDS] - joints[_STARTS])
    )
    rows, columns = np.array(np.nonzero(below_head), np.float32)
    x, y = columns - start_x, rows - start_y  # bones by pixels, which is the fast way round
    along = ((x * bone_x + y * bone_y) / (bone_x**2 + bone_y**2).clip(1e-6)).clip(0, 1)
    squared = ((x - along * bone_x) ** 2 + (y - along * bone_y) ** 2) / _RADII_M[:, None] ** 2
    picture.parts[below_head] = _PARTS[np.fmin(squared, np.inf).argmin(axis=0)]  # NaN behind the camera
    picture.parts[is_head] = BodyPart.HEAD
    return picture


def in_window(image: np.ndarray, person: PersonAnnotation, area: tuple[slice, slice]) -> BodyPicture:
    """A part of the image that holds the person's box, with their parts and their billboard."""
    corner, parts = np.array([area[1].start, area[0].start]), np.zeros(image[area].shape[:2], np.uint8)
    (x, y), (height, width) = person.box[:2] - corner, person.mask.shape
    own = body_picture(image, person).parts
    parts[y : y + height, x : x + width] = cv2.resize(own, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    return BodyPicture(image[area], parts, None if person.billboard is None else person.billboard - corner)
