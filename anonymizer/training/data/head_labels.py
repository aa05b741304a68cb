"""Lee et al.'s nine classes from what the teachers give: a mesh, a person's mask and a hair mask."""

from __future__ import annotations

import cv2
import numpy as np

from veilwing.anonymizer.face.face_space import HeadPose
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.raster import CLASSES, LABELS, label_map, pixel_grid
from veilwing.anonymizer.training.data.labelled_faces import Face

UNKNOWN = 255  # where the crop reaches past the portrait
_SKIN_CHROMA = 0.3


def head_labels(face: Face, pose: HeadPose, crop: Crop) -> np.ndarray:
    """Returns the crop's (size, size) indices into CLASSES, and UNKNOWN outside the portrait."""
    return np.where(is_outside(face, crop), UNKNOWN, extended_labels(face, pose, crop)).astype(np.uint8)


def is_outside(face: Face, crop: Crop) -> np.ndarray:
    """Returns the (size, size) mask of where the crop reaches past the portrait."""
    return crop.cut(np.ones(face.image.shape[:2], np.uint8), cv2.BORDER_CONSTANT) == 0


def extended_labels(face: Face, pose: HeadPose, crop: Crop) -> np.ndarray:
    """Returns the crop's (size, size) indices into CLASSES, with the portrait's border repeated outward.

    No teacher labels ears or necks, so they are the skin-coloured parts of the person beside and below the face.
    """
    image, masks = crop.cut(face.image), crop.cut(face.masks)
    parts = label_map(crop.to_crop(face.landmarks), crop.size) > 0.5
    mesh = parts[0]
    person = masks[..., 0] > 150
    chroma = np.diff(np.log(cv2.GaussianBlur(image, (0, 0), 1) + 12.0), axis=2)
    skin_coloured = np.linalg.norm(chroma - np.median(chroma[mesh], axis=0), axis=2) < _SKIN_CHROMA
    brightness = image.mean(axis=2) / np.median(image[mesh])
    bare = person & skin_coloured & (brightness > 0.2) & (brightness < 1.9)

    # Each pixel's place in face widths from the middle of the skull, which lies behind the face.
    upright = Crop(pose.origin[:2] - 0.35 * pose.face_width_px * pose.gaze[:2], pose.face_width_px, 1, pose.roll)
    pixels = crop.to_picture(pixel_grid(mesh.shape).reshape(-1, 2))
    across, down = upright.to_crop(pixels).T.reshape(2, *mesh.shape)
    labels: np.ndarray = np.zeros(mesh.shape, np.uint8)
    labels[person & (down < 0.1) & (abs(across) < 0.9)] = CLASSES.index("hair")
    labels[bare & (down < -0.25) & (masks[..., 1] < 30)] = CLASSES.index("skin")
    labels[bare & (abs(down) <= 0.3) & (abs(across) < 0.8)] = CLASSES.index("ears")
    labels[bare & (down > 0.3) & (down < 1.25) & (abs(across) < 0.6)] = CLASSES.index("neck")
    labels[mesh] = CLASSES.index("skin")
    throat = (down > 0.3) & (abs(across) < 0.3)  # which the hair teacher often takes for hair
    labels[person & (masks[..., 1] > 150) & ~(mesh & (down > -0.2)) & ~throat] = CLASSES.index("hair")
    labels[person & throat & (down < 0.85) & ~mesh] = CLASSES.index("neck")
    labels = cv2.medianBlur(labels, 5)
    for layer, name in list(enumerate(LABELS))[1:]:
        labels[parts[layer]] = CLASSES.index(name)
    return labels
