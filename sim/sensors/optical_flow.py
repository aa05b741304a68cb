"""The image motion that the camera's and the people's movement cause, on a coarse grid of cells."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import cv2
import numpy as np

from veilwing.core.camera import StereoCamera
from veilwing.core.pose import Pose
from veilwing.sim.rendering.renderer import View

CELL_PX = 8
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_NEAREST_M = 0.05

Window = tuple[slice, slice]  # rows and columns of an image


@dataclass(frozen=True, eq=False)
class Motion:
    """How the vehicle and the people move at the moment of a frame. By default nothing does."""

    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))  # of the body's origin: NED, in m/s
    rates: np.ndarray = field(default_factory=lambda: np.zeros(3))  # about the FRD body axes, in rad/s
    people: Sequence[np.ndarray] = ()  # for each, (n, 6): NED points on the body, and their velocities


@lru_cache(maxsize=8)
def cell_centres(camera: StereoCamera) -> np.ndarray:
    """The (rows, columns, 2) pixel coordinates of the cells. One more cell lies outside the image on every side."""
    x, y = ((np.arange(-1, -(-side // CELL_PX) + 1) + 0.5) * CELL_PX - 0.5 for side in (camera.width, camera.height))
    return np.dstack(np.meshgrid(x, y)).astype(np.float32)


def at_pixels(grid: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Interpolates values on the cells at (rows, columns, 2) pixel coordinates."""
    cells = ((pixels + 0.5) / CELL_PX + 0.5).astype(np.float32)
    return cv2.remap(grid, cells[..., 0], cells[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def upsampled(grid: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Interpolates the (x, y) on the cells to the two maps of `cv2.remap`, for the pixels of a window."""
    cells = tuple(slice(span.start // CELL_PX, -(-span.stop // CELL_PX) + 2) for span in window)
    starts = [CELL_PX + span.start % CELL_PX for span in window]
    crop = tuple(slice(start, start + span.stop - span.start) for start, span in zip(starts, window))
    x, y = (cv2.resize(each, None, fx=CELL_PX, fy=CELL_PX)[crop] for each in cv2.split(grid[cells]))
    return x, y


def optical_flow(camera: StereoCamera, view: View, body: Pose, eye: Pose, motion: Motion) -> np.ndarray:
    """The (rows, columns, 2) velocity of each cell of a view with depth, in px/s. `body` and `eye` are world poses.

    This is the motion field of Longuet-Higgins and Prazdny (1980), with each person's own velocity added. Near surfaces
    and people also claim the cells next to them, so that their outlines move and blur as a whole.
    """
    centres = cell_centres(camera)
    columns, rows = centres[0, :, 0].clip(0, camera.width - 1), centres[:, 0, 1].clip(0, camera.height - 1)
    cells = np.ix_(rows.astype(int), columns.astype(int))
    depth, labels = cv2.erode(view.depth_at(cells), _NEIGHBOURS), cv2.dilate(view.person[cells], _NEIGHBOURS)
    # Components go on the first axis, where numpy is fastest.
    x, y = ((centres[..., axis] - camera.centre[axis]) / camera.focal_px for axis in (0, 1))
    rates = body.rotation @ motion.rates
    eye_velocity = (motion.velocity + np.cross(rates, eye.position - body.position)) @ eye.rotation
    relative = np.full((3, *depth.shape), -eye_velocity[:, None, None], np.float32)
    for label in np.unique(labels[labels > 0]).tolist() if motion.people else ():
        person, covered = motion.people[label - 1], labels == label
        points = eye.inverse().apply(person[:, :3]).astype(np.float32)
        to_x, to_y = (points[:, :2] / points[:, 2:].clip(_NEAREST_M)).T[..., None]
        weights = 1 / np.square(np.square(x[covered] - to_x) + np.square(y[covered] - to_y) + 1e-6)
        relative[:, covered] += (person[:, 3:] @ eye.rotation).T.astype(np.float32) @ weights / weights.sum(axis=0)
    (vx, vy, vz), (wx, wy, wz) = relative / depth, (rates @ eye.rotation).tolist()
    towards = vz - wx * y + wy * x
    return camera.focal_px * cv2.merge([vx - wy + wz * y - x * towards, vy + wx - wz * x - y * towards])
