"""Checks that a plug-in keeps to its protocol, for the user's own tests. Each raises AssertionError with the cause."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from veilwing.anonymizer.detection.boxes import overlaps
from veilwing.anonymizer.detection.detector import CONFIRMED_SCORE
from veilwing.anonymizer.detection.plugin import DetectorPlugin, rows_of
from veilwing.anonymizer.plugins import AnonymizerPlugin, images_of
from veilwing.anonymizer.privacy.exposure.raw_detail import is_exposed
from veilwing.core.camera import CAMERAS
from veilwing.core.frames import RawFrame
from veilwing.core.imu import imu_rows
from veilwing.sim.people.body import Body
from veilwing.sim.people.figure import Figure
from veilwing.sim.people.portrait import load_portraits
from veilwing.sim.sensors.studio import studio_pictures
from veilwing.slam_eval.backends.plugin import SlamPlugin, checked_pose
from veilwing.slam_eval.backends.settings import SlamCamera

_SHAPES = ((32, 32, 3), (97, 61, 3), (376, 672, 3))
_LEAST_IOU = 0.4
_FRAME_US, _SHIFT_PX, _WALL_DISPARITY_PX = 100_000, 3, 18


def check_detector(plugin: DetectorPlugin) -> None:
    """Checks the form of a detector's rows at several image sizes, and that it finds a plain face where that is."""
    image, box = _portrait()
    try:
        for shape in _SHAPES:
            rows_of(plugin, np.zeros(shape, np.uint8))
        rows = rows_of(plugin, image)
    except ValueError as error:
        raise AssertionError(f"The detector breaks its protocol: {error}.") from error
    if not (overlaps(box, rows[rows[:, 4] >= CONFIRMED_SCORE, :4]) > _LEAST_IOU).any():
        raise AssertionError(
            f"The detector must give a score of {CONFIRMED_SCORE} or more to a clear face at about "
            f"{box.round().tolist()}, or no face will be painted. It gave {rows.round(2).tolist()}."
        )


def check_anonymizer(plugin: AnonymizerPlugin) -> None:
    """Checks an anonymizer on one and two images of several sizes, and on a plain face.

    That face must be hidden in both eyes, and streams with one seed must agree, also when they run on several threads.
    """
    image, box = _portrait()

    def on_portrait(seed: int) -> tuple[np.ndarray, ...]:
        return images_of(plugin(seed), RawFrame(0, (image, image)))

    try:
        for shape, eyes in zip(_SHAPES, (1, 1, 2)):
            stream = plugin(0)
            for time_us in (0, 100_000):
                images_of(stream, RawFrame(time_us, (np.zeros(shape, np.uint8),) * eyes))
        first = on_portrait(1)
    except TypeError as error:
        raise AssertionError(f"The anonymizer breaks its protocol: {error}.") from error
    x0, y0, x1, y1 = box.round().astype(int)
    for eye, output in zip(("left", "right"), first):
        if is_exposed(image[y0:y1, x0:x1], output[y0:y1, x0:x1], np.ones((y1 - y0, x1 - x0), bool)):
            raise AssertionError(f"The anonymizer leaves a clear face exposed in the {eye} eye.")
    with ThreadPoolExecutor(2) as threads:
        if not all(np.array_equal(first, again) for again in threads.map(on_portrait, [1] * 4)):
            raise AssertionError("The anonymizer gives other images for the same seed, so a run cannot be repeated.")


def check_slam(plugin: SlamPlugin) -> None:
    """Checks a SLAM on a stereo camera that moves 0.4 m past a textured wall, with the IMU samples of that motion.

    It must give rigid transforms, and its last must be within 10 cm and 5 degrees of the truth, from its first.
    """
    camera, frames = SlamCamera.of(CAMERAS["zed-vga"], 1e6 / _FRAME_US), 21
    width, height = camera.size
    texture = np.random.default_rng(0).integers(256, size=(height // 6 + 1, width // 3), dtype=np.uint8)
    wall = cv2.blur(cv2.resize(texture, None, fx=6, fy=6, interpolation=cv2.INTER_NEAREST), (3, 3))[:height]
    metres_a_pixel, track, poses = camera.baseline_m / _WALL_DISPARITY_PX, plugin(camera), {}
    for number in range(frames):
        time_us, left = number * _FRAME_US, number * _SHIFT_PX
        images = [wall[:, x : x + width].copy() for x in (left, left + _WALL_DISPARITY_PX)]
        imu = imu_rows([(time_us - ago_us, 0, 0, -9.81, 0, 0, 0) for ago_us in range(_FRAME_US - 4000, -1, -4000)])
        try:
            pose = checked_pose(track(time_us, images, imu if number else imu_rows()))
        except ValueError as error:
            raise AssertionError(f"The SLAM breaks its protocol: {error}.") from error
        if pose is not None:
            poses[number] = pose
    if len(poses) < frames / 2:
        raise AssertionError(f"The SLAM gave a pose for only {len(poses)} of {frames} frames of a textured wall.")
    moved = np.linalg.inv(poses[min(poses)]) @ poses[max(poses)]
    true = np.array([(max(poses) - min(poses)) * _SHIFT_PX * metres_a_pixel, 0, 0])
    if np.linalg.norm(moved[:3, 3] - true) > 0.1 or np.linalg.norm(cv2.Rodrigues(moved[:3, :3])[0]) > np.radians(5):
        raise AssertionError(
            f"The camera moved by {true.round(2).tolist()} m without turning, and the SLAM has it move by "
            f"{moved[:3, 3].round(2).tolist()}. A pose is the left eye's in the map, in metres, with x to the right."
        )


def _portrait() -> tuple[np.ndarray, np.ndarray]:
    """A studio picture of one of the cast, and the box of the face from brows to chin."""
    [(image, points)] = studio_pictures([Figure(Body.load(), load_portraits()[0])])
    reach = np.ptp(points, axis=0).max() * np.array([0.85, 0.95])
    return image, np.concatenate([points.mean(axis=0) - reach, points.mean(axis=0) + reach])
