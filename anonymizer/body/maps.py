"""The person network's interface: a BGR image from 0 to 255 in, and one map for each of these channels out."""

from __future__ import annotations

import numpy as np

STRIDE = 8  # image pixels for each cell of the maps
MASK_STRIDE = 4
SIDE_MULTIPLE = 32  # of the image's width and height
# Left and right are the person's own. The network often swaps a pair of arms or of legs.
JOINTS = (
    "head",
    "left_shoulder", "left_elbow", "left_wrist", "right_shoulder", "right_elbow", "right_wrist",
    "left_hip", "left_knee", "left_ankle", "right_hip", "right_knee", "right_ankle",
)  # fmt: skip
ARMS, LEGS = slice(1, 7), slice(7, 13)

# A box is its centre's offset from the cell, in `box_unit`s, and the logarithms of its width and height in cells.
PERSON_SCORE, PERSON_BOX = 0, slice(1, 5)  # scores are logits, which peak at the object's centre
HEAD_SCORE, HEAD_BOX = 5, slice(6, 10)
FACING = slice(10, 12)  # of a head: its forward vector's components to the image's right, and toward the camera
MASK = slice(12, 16)  # logits for the 2 x 2 pixels of the cell, row by row, at MASK_STRIDE
JOINT_OFFSETS = slice(16, 16 + 2 * len(JOINTS))  # x and y from the cell, in the `box_unit`s of the person's box
CHANNELS = JOINT_OFFSETS.stop


def cell_centres(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The (..., 2) image coordinates of cells. Pixel edges lie on whole numbers."""
    return STRIDE * (np.stack([columns, rows], axis=-1) + 0.5)


def box_unit(sizes: np.ndarray) -> np.ndarray:
    """The length in pixels, shaped (..., 1), in which offsets are counted for boxes of these widths and heights."""
    return np.maximum(sizes.max(axis=-1, keepdims=True), 2 * STRIDE)
