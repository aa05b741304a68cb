"""Decodes depth images and a camera's organised point clouds to metres, and encodes them again."""

from __future__ import annotations

import struct
from dataclasses import replace
from io import BytesIO
from typing import Any

import cv2
import numpy as np

from veilwing.anonymizer.footage.bags.clouds import coordinate_views
from veilwing.anonymizer.footage.bags.image_messages import pixel_bytes
from veilwing.anonymizer.footage.location import words_of
from veilwing.anonymizer.footage.pictures import open_picture
from veilwing.core.errors import InputError

_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}  # in millimetres, and in metres, by REP 118
_HEADER = struct.Struct("<iff")  # of compressedDepth: a format, and the two constants of inverse depth


def is_depth(topic: str, message: Any) -> bool:
    """Whether an image message is a depth map. Infrared and thermal cameras use the same encodings."""
    form = getattr(message, "format", "")
    return "compressedDepth" in form or ("depth" in words_of(topic) and getattr(message, "encoding", "") in _TYPES)


class DepthMessage:
    """An uncompressed depth image, in `metres`. `name` labels errors."""

    def __init__(self, message: Any, name: str) -> None:
        if message.encoding not in _TYPES:
            raise InputError(f"{name} has the encoding '{message.encoding}' among its depth images")
        kind = np.dtype((">" if getattr(message, "is_bigendian", False) else "<") + _TYPES[message.encoding])
        self._message, self._stored = message, pixel_bytes(message, kind.itemsize, name).view(kind)[..., 0]
        self._units = 1000 if kind.kind == "u" else 1
        self.metres = self._stored.astype(np.float32) / self._units

    def with_metres(self, metres: np.ndarray) -> Any:
        """Returns a copy of the message with these depths."""
        values = metres if self._units == 1 else (metres * self._units).round().clip(0, 65535)
        stored = values.astype(self._stored.dtype)
        return replace(self._message, data=stored.view(np.uint8).ravel(), step=stored[0].nbytes)


class CompressedDepthMessage:
    """A message of compressed_depth_image_transport in PNG, which stores floats as inverse depth."""

    def __init__(self, message: Any, name: str) -> None:
        data = message.data.tobytes()
        if data[_HEADER.size :][:4] != b"\x89PNG":
            raise InputError(f"{name} has the format '{message.format}', and only compressedDepth in PNG is read")
        self._message, self._header = message, data[: _HEADER.size]
        self._stored = np.asarray(open_picture(BytesIO(data[_HEADER.size :]), name))
        if self._stored.dtype != np.uint16:
            raise InputError(f"{name} has a compressed depth image that is not in 16 bits")
        self._inverse = _HEADER.unpack(self._header)[1:] if message.format.startswith("32FC1") else None
        values = self._stored.astype(np.float32)
        with np.errstate(divide="ignore", invalid="ignore"):
            metres = self._inverse[0] / (values - self._inverse[1]) if self._inverse else values / 1000
        self.metres = np.where(self._stored > 0, metres, 0)

    def with_metres(self, metres: np.ndarray) -> Any:
        """Returns a copy of the message with these depths."""
        stored, is_changed = self._stored.copy(), metres != self.metres
        values = (
            self._inverse[0] / metres[is_changed] + self._inverse[1] if self._inverse else 1000 * metres[is_changed]
        )
        stored[is_changed] = values.round().clip(1, 65535)
        data = self._header + cv2.imencode(".png", stored)[1].tobytes()
        return replace(self._message, data=np.frombuffer(data, np.uint8))


class OrganisedCloudMessage:
    """A PointCloud2 with a point for each pixel. `metres` is each point's distance along the optical axis."""

    def __init__(self, message: Any, name: str) -> None:
        self._message = replace(message, data=message.data.copy())
        self._views = coordinate_views(self._message)
        if not all(axis in self._views for axis in "xyz"):
            raise InputError(f"{name} is an organised cloud without x, y and z")
        points = np.dstack([self._views[axis] for axis in "xyz"])
        forward = np.nansum(np.where(np.isfinite(points), points, 0), axis=(0, 1))  # z for most cameras, x for a ZED
        self.metres = np.abs(points[..., np.abs(forward).argmax()]).astype(np.float32)

    def with_metres(self, metres: np.ndarray) -> Any:
        """Returns the cloud with each point moved along its ray. A moved point's normal is cleared."""
        is_moved = np.isfinite(metres) & (metres != self.metres)
        for name, values in self._views.items():
            values[is_moved] *= metres[is_moved] / self.metres[is_moved] if name in ("x", "y", "z") else 0
        return self._message


def depth_decoder(message: Any) -> type[DepthMessage | CompressedDepthMessage | OrganisedCloudMessage]:
    """The decoder for a depth map of any of the three kinds."""
    if hasattr(message, "point_step"):
        return OrganisedCloudMessage
    return CompressedDepthMessage if hasattr(message, "format") else DepthMessage
