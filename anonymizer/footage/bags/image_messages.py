"""Decodes ROS Image and CompressedImage messages to BGR, and re-encodes them after anonymization."""

from __future__ import annotations

from dataclasses import replace
from io import BytesIO
from typing import Any

import cv2
import numpy as np

from veilwing.anonymizer.footage.pictures import open_picture, picture_format, refuse_if_huge
from veilwing.anonymizer.footage.stills import Levels, Still, changed_mask
from veilwing.core.errors import InputError
from veilwing.core.frames import AnonymizedFrame

# Bytes a pixel, and OpenCV's conversions to BGR and back. They go by name, since JetPack's OpenCV lacks some.
_PLAIN = {
    "bgr8": (3, "BGRA2BGR", "BGRA2BGR"),
    "rgb8": (3, "RGB2BGR", "BGR2RGB"),
    "bgra8": (4, "BGRA2BGR", "BGR2BGRA"),
    "rgba8": (4, "RGBA2BGR", "BGR2RGBA"),
    "mono8": (1, "GRAY2BGR", "BGR2GRAY"),
    "mono16": (2, "GRAY2BGR", "BGR2GRAY"),
    "uyvy": (2, "YUV2BGR_UYVY", "BGR2YUV_UYVY"),
    "yuyv": (2, "YUV2BGR_YUY2", "BGR2YUV_YUY2"),
}
_SAME_AS = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8", "yuv422": "uyvy", "yuv422_yuy2": "yuyv"}
_BAYER = {"bayer_rggb8": "BG", "bayer_bggr8": "RG", "bayer_gbrg8": "GR", "bayer_grbg8": "GB"}  # as OpenCV counts


IMAGE_TYPES = (
    *(f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage")),
    *(f"foxglove_msgs/msg/{name}" for name in ("RawImage", "CompressedImage", "CompressedVideo")),
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
)


def pixel_bytes(message: Any, depth: int, name: str) -> np.ndarray:
    """A copy of an uncompressed image's bytes as (height, width, depth), without the padding of its rows."""
    refuse_if_huge(name, message.width, message.height)
    row = depth * message.width
    if not 0 < row <= getattr(message, "step", 0) or not 0 < len(message.data) == message.step * message.height:
        raise InputError(f"{name} has a message whose data does not fit its size")
    return np.array(message.data.reshape(message.height, -1)[:, :row]).reshape(message.height, -1, depth)


class ImageMessage:
    """A sensor_msgs/Image, decoded to 8-bit BGR in `image`. `name` labels errors."""

    def __init__(self, message: Any, name: str) -> None:
        self._message, self._encoding = message, _SAME_AS.get(message.encoding, message.encoding)
        if self._encoding not in (*_PLAIN, *_BAYER):
            raise InputError(f"{name} has the encoding '{message.encoding}', in which faces cannot be found")
        depth, to_bgr, _ = _PLAIN.get(self._encoding) or (1, f"Bayer{_BAYER[self._encoding]}2BGR", None)
        pixels, order = pixel_bytes(message, depth, name), ">" if getattr(message, "is_bigendian", False) else "<"
        self._pixels = pixels.view(f"{order}u2") if self._encoding == "mono16" else pixels
        self._levels = Levels(self._pixels)
        self.image = _converted(self._levels.to_8_bit(self._pixels), to_bgr)

    def with_frame(self, frame: AnonymizedFrame) -> Any:
        """Returns a copy of the message with the changed pixels of `frame`, in the original encoding."""
        [new], pixels = frame.images, self._pixels.copy()
        if self._encoding in _BAYER:
            channels = np.reshape(["bgr".index(letter) for letter in self._encoding[6:10]], (2, 2))
            rows, columns = np.indices(new.shape[:2])
            stored = new[rows, columns, channels[rows % 2, columns % 2]]
        else:
            stored = _converted(new, _PLAIN[self._encoding][2])
        where = changed_mask(self.image, new)
        pixels[where] = self._levels.stored(stored.reshape(pixels.shape)[where])
        return replace(self._message, data=pixels.view(np.uint8).ravel(), step=pixels[0].nbytes)


class CompressedImageMessage:
    """A sensor_msgs/CompressedImage, decoded to 8-bit BGR in `image`. `name` labels errors."""

    def __init__(self, message: Any, name: str) -> None:
        if "depth" in message.format.lower() or "bayer" in message.format.lower():
            raise InputError(f"{name} has the format '{message.format}', in which faces cannot be found")
        self._message, self._still = message, Still(open_picture(BytesIO(message.data), name))
        self.image = self._still.image

    def with_frame(self, frame: AnonymizedFrame) -> Any:
        """Returns a copy of the message that holds `frame`, in the format that it had."""
        stored = BytesIO()
        self._still.save(frame, stored, picture_format(BytesIO(self._message.data)) or "JPEG")
        return replace(self._message, data=np.frombuffer(stored.getvalue(), np.uint8))


def _converted(image: np.ndarray, conversion: str) -> np.ndarray:
    return cv2.cvtColor(image, getattr(cv2, f"COLOR_{conversion}"))


def picture_decoder(message: Any) -> type[ImageMessage] | type[CompressedImageMessage]:
    """The decoder for a message that holds one whole picture."""
    return CompressedImageMessage if hasattr(message, "format") else ImageMessage
