"""Ground truth for whole people in one image: each person's mask, head and joints."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from scipy.ndimage import find_objects

from veilwing.anonymizer.privacy.bodies.picture import BILLBOARD_HEIGHTS_M, BILLBOARD_WIDTH_M
from veilwing.core.camera import StereoCamera
from veilwing.core.pose import Pose
from veilwing.sim.people.figure import PosedFigure
from veilwing.sim.rendering.mesh import Part
from veilwing.sim.sensors.eye_capture import EyeCapture

# The usual names of the skeleton's `JOINTS`, in their order. Left and right are the person's own.
KEYPOINTS = (
    "pelvis", "spine", "neck", "head",
    "left_shoulder", "left_elbow", "left_wrist", "right_shoulder", "right_elbow", "right_wrist",
    "left_hip", "left_knee", "left_ankle", "right_hip", "right_knee", "right_ankle",
)  # fmt: skip
_STEEPEST, _NEAREST_M = np.radians(65), 0.3


class Viewpoint(Protocol):
    """The camera that took an image."""

    @property
    def camera(self) -> StereoCamera:
        """Its rectified intrinsics."""

    @property
    def pose(self) -> Pose:
        """Its pose in the world frame, with OpenCV's axes."""

    def skewed(self, pixels: np.ndarray, /) -> np.ndarray:
        """Moves (n, 2) pixels as its rolling shutter does."""


class Skeleton(NamedTuple):
    """A person's true joints, and their place on the ground, in the NED world frame."""

    joints: np.ndarray  # (KEYPOINTS, 3)
    feet: np.ndarray | None


@dataclass(frozen=True, eq=False)
class PersonAnnotation:
    """The visible part of one person, with all that they wear, in one rectified image."""

    person: int  # index into the gallery
    box: tuple[int, int, int, int]  # x0, y0, and one past x1, y1
    mask: np.ndarray  # of the box's size
    head: np.ndarray  # likewise: the head, with its hair and headwear
    joints: np.ndarray  # (KEYPOINTS, 2) pixels, also outside the image; NaN behind the camera
    joints_in_view: np.ndarray  # (KEYPOINTS,): whether it lies in `mask`, where their own body may still hide it
    feet: np.ndarray | None = None  # their place on the ground, in the NED world frame
    billboard: np.ndarray | None = None  # as in `BodyPicture`; None if it is seen too steeply or too near

    @staticmethod
    def of(
        person: int, mask: np.ndarray, head: np.ndarray, corner: Sequence[int], view: Viewpoint, skeleton: Skeleton
    ) -> PersonAnnotation:
        """Builds the annotation from boolean masks whose top left pixel is at `corner` in the image."""
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        mask, head = (each[y : y + height, x : x + width].copy() for each in (mask, head))
        x, y = x + corner[0], y + corner[1]
        in_camera = view.pose.inverse().apply(skeleton.joints)
        joints = view.skewed(view.camera.project(np.where(in_camera[:, 2:] > 0, in_camera, np.nan)))
        in_box = joints.round() - (x, y)
        in_view = ((in_box >= 0) & (in_box < (width, height))).all(axis=1)
        columns, rows = in_box[in_view].astype(int).T
        in_view[in_view.copy()] = mask[rows, columns]
        billboard = None if skeleton.feet is None else _billboard(view, skeleton.feet, in_camera[0])
        box = x, y, x + width, y + height
        return PersonAnnotation(person, box, mask, head, joints, in_view, skeleton.feet, billboard)

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of `box`."""
        return np.s_[self.box[1] : self.box[3], self.box[0] : self.box[2]]


def annotate_people(view: EyeCapture, posed: Sequence[PosedFigure], who: Sequence[int]) -> list[PersonAnnotation]:
    """Annotates everyone who has a pixel in `view`, which shows `posed`.

    `who` holds each posed figure's index in the gallery.
    """
    annotations, labels = [], view.labels(Part.CLOTHES)
    for label, window in enumerate(find_objects(labels.person) if labels.person.size else [], 1):
        if window is not None:
            mask, figure = labels.person[window] == label, posed[label - 1]
            head = mask & (labels.part[window] >= Part.HEADWEAR.value)
            corner = window[1].start + labels.corner[0], window[0].start + labels.corner[1]
            skeleton = Skeleton(figure.joints, figure.feet)
            annotations.append(PersonAnnotation.of(who[label - 1], mask, head, corner, view, skeleton))
    return annotations


def _billboard(view: Viewpoint, feet: np.ndarray, pelvis_in_camera: np.ndarray) -> np.ndarray | None:
    north, east, down = feet - (0, 0, 1) - view.pose.position
    if (distance_m := np.hypot(north, east)) <= abs(down) / np.tan(_STEEPEST):
        return None
    across, (top, bottom) = BILLBOARD_WIDTH_M / 2 * np.array([-east, north, 0]) / distance_m, BILLBOARD_HEIGHTS_M
    corners = feet + np.outer((-1, 1, 1, -1), across) - np.outer((top, top, bottom, bottom), (0, 0, 1))
    in_camera = np.vstack([view.pose.inverse().apply(corners), pelvis_in_camera])
    if (in_camera[:, 2] < _NEAREST_M).any():
        return None
    pixels = view.camera.project(in_camera)
    return np.asarray(pixels[:4] + view.skewed(pixels[4:]) - pixels[4:])  # the rolling shutter moves it with them
