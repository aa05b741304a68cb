"""The calibration of a real stereo camera, and the rectified pinhole pair that follows from it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Tuple

import cv2
import numpy as np

from veilwing.core.camera import StereoCamera
from veilwing.core.errors import InputError

_CHECKED_POINTS = 17  # along each side of the rectified image, to find whether the lens covers it

Vector = Tuple[float, float, float]


@dataclass(frozen=True)
class Intrinsics:
    """One eye's focal lengths and principal point in pixels, and its lens distortion, as OpenCV defines them."""

    fx: float
    fy: float
    cx: float
    cy: float
    distortion: Tuple[float, ...] = (0, 0, 0, 0)  # radtan: k1, k2, p1, p2 and perhaps k3; equidistant: k1 to k4
    model: Literal["radtan", "equidistant"] = "radtan"

    @staticmethod
    def from_matrix(matrix: np.ndarray) -> "Intrinsics":
        """The pinhole of a camera matrix or a projection matrix."""
        return Intrinsics(*matrix[(0, 1, 0, 1), (0, 1, 2, 2)].tolist())

    @property
    def matrix(self) -> np.ndarray:
        """The (3, 3) camera matrix."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    def undistorted(self, size: Tuple[int, int]) -> "Intrinsics":
        """The widest pinhole whose image a radtan lens fills, since SLAM would track a black border's corners."""
        if not any(self.distortion):
            return self
        return Intrinsics.from_matrix(cv2.getOptimalNewCameraMatrix(self.matrix, np.array(self.distortion), size, 0)[0])

    def pixel_map(self, rotation: np.ndarray, pinhole: "Intrinsics", size: Tuple[int, int]) -> np.ndarray:
        """For each pixel of an image from `pinhole`, the (x, y) at which this lens shows the same ray.

        `rotation` takes this eye's frame to the pinhole's. The result is (height, width, 2) `float32`.
        """
        build = cv2.fisheye.initUndistortRectifyMap if self.model == "equidistant" else cv2.initUndistortRectifyMap
        distortion = np.array(self.distortion, float)
        return cv2.merge(build(self.matrix, distortion, rotation, pinhole.matrix, size, cv2.CV_32FC1))


@dataclass(frozen=True)
class StereoCalibration:
    """An unrectified stereo pair. A point p in the left eye's frame is `R @ p + translation_m` in the right eye's."""

    size: Tuple[int, int]  # each eye's width and height
    left: Intrinsics
    right: Intrinsics
    rotation_vector: Vector  # of R, in rad
    translation_m: Vector

    @property
    def rectified(self) -> StereoCamera:
        """The pair after rectification, with square pixels and a centred principal point.

        It keeps the lenses' focal length, so that a face loses no pixels, unless it must zoom in to fill its image.
        """
        return _rectified(self)

    def pixel_map(self, eye: int, margin_px: int = 0) -> np.ndarray:
        """For each pixel of an eye's rectified image, the (x, y) in its unrectified image. The left eye is 0.

        With a margin, the map reaches that far beyond the rectified image on every side.
        """
        camera = self.rectified
        pinhole = Intrinsics(camera.focal_px, camera.focal_px, *np.add(camera.centre, margin_px))
        size = camera.width + 2 * margin_px, camera.height + 2 * margin_px
        return (self.left, self.right)[eye].pixel_map(rectifying_rotations(self)[eye], pinhole, size)


def rectifying_rotations(calibration: StereoCalibration) -> Tuple[np.ndarray, ...]:
    """The rotation from each eye's frame to its rectified frame, by Bouguet's method. No lens enters into it."""
    lens = calibration.left.matrix, np.zeros(4)
    rotation = cv2.Rodrigues(np.array(calibration.rotation_vector, float))[0]
    translation = np.array(calibration.translation_m, float)[:, None]
    return cv2.stereoRectify(*lens, *lens, calibration.size, rotation, translation)[:2]


@lru_cache(maxsize=16)
def _rectified(calibration: StereoCalibration) -> StereoCamera:
    lenses, rotations = (calibration.left, calibration.right), rectifying_rotations(calibration)
    last_pixel, last_point = np.subtract(calibration.size, 1), _CHECKED_POINTS - 1
    own_focal_px = max(round(sum(lens.fx + lens.fy for lens in lenses) / 4), 1)
    for focal_px in range(own_focal_px, 2 * own_focal_px):
        fx, fy = focal_px * last_point / last_pixel
        coarse, size = Intrinsics(fx, fy, last_point / 2, last_point / 2), (_CHECKED_POINTS, _CHECKED_POINTS)
        pixels = np.array([lens.pixel_map(rotation, coarse, size) for lens, rotation in zip(lenses, rotations)])
        if ((pixels > -0.01) & (pixels < last_pixel + 0.01)).all():
            return StereoCamera(*calibration.size, float(focal_px), float(np.linalg.norm(calibration.translation_m)))
    raise InputError("Its eyes share less than half of their view, so the pair cannot be rectified.")
