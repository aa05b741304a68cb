"""Clips, bags and pictures of any size, made from real photographs of groups. Each is written once."""

from __future__ import annotations

import json
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from veilwing.anonymizer.footage.pictures import read_picture, write_picture
from veilwing.anonymizer.footage.video.writer import video_writer

RATE_HZ = 30
_FACES, _FACE_PX = range(8, 13), range(30, 80)
_NOISE_LEVELS = 5


def clip(data: Path, out: Path, size: tuple[int, int], frames: int) -> Path:
    """An MP4 that pans and zooms over a group."""
    if not (path := out / f"clip-{size[1]}p-{frames}.mp4").exists():
        with video_writer(path, Fraction(RATE_HZ)) as write:
            for number, image in enumerate(_panned(data, size, frames)):
                write(number * 10**6 // RATE_HZ, image)
    return path


def bag(data: Path, out: Path, frames: int) -> Path:
    """A ROS 2 bag with the same view, as raw 360p images."""
    if not (path := out / f"bag-{frames}").exists():
        store, kind = get_typestore(Stores.ROS2_HUMBLE), "sensor_msgs/msg/Image"
        with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
            connection = writer.add_connection("/camera/image_raw", kind, typestore=store)
            for number, image in enumerate(_panned(data, (640, 360), frames)):
                time_ns = 10**9 + number * 10**9 // RATE_HZ
                stamp = store.types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))
                header = store.types["std_msgs/msg/Header"](stamp, "camera")
                message = store.types[kind](header, 360, 640, "bgr8", 0, 3 * 640, image.ravel())
                writer.write(connection, time_ns, store.serialize_cdr(message, kind))
    return path


def still(data: Path, out: Path) -> Path:
    """A JPEG of 20 megapixels."""
    if not (path := out / "still.jpg").exists():
        write_picture(path, next(_panned(data, (5472, 3648), 1)))
    return path


def _panned(data: Path, size: tuple[int, int], frames: int) -> Iterator[np.ndarray]:
    """Views of the first picture in `crowds` that has about ten faces of middling size, with sensor noise."""
    name, boxes = next(
        (name, np.array(boxes))
        for name, boxes in json.loads((data / "crowds/boxes.json").read_text()).items()
        if len(boxes) in _FACES and round(np.median([box[3] - box[1] for box in boxes])) in _FACE_PX
    )
    picture, rng = read_picture(data / "crowds" / name), np.random.default_rng(0)
    for number in range(frames):
        zoom = size[0] / picture.shape[1] * (1.15 + 0.08 * np.sin(number / 40))
        centre = picture.shape[1] * (0.5 + 0.04 * np.sin(number / 25)), boxes[:, 3].mean() + 8 * np.sin(number / 17)
        matrix = np.column_stack([zoom * np.eye(2), np.divide(size, 2) - zoom * np.array(centre)])
        image = cv2.warpAffine(picture, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        yield cv2.add(image, np.asarray(rng.integers(_NOISE_LEVELS, size=image.shape, dtype=np.uint8)))
