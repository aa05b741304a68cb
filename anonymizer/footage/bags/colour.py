"""Recognising messages that hold pixels, and removing per-point colour from meshes, markers and voxels."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any, Sequence

import numpy as np

from veilwing.anonymizer.footage.bags.clouds import POINT_CLOUD, POINT_CLOUD2
from veilwing.anonymizer.footage.bags.definitions import Field, field_names
from veilwing.anonymizer.footage.location import words_of

_MARKER, _GRID_MAP = "visualization_msgs/msg/Marker", "grid_map_msgs/msg/GridMap"
_IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_BYTE_TYPES = ("uint8", "byte", "char")
_PICTURE_TYPE = re.compile(r"Image(?!Marker|Annotation)|Video|theora|FFMPEG|H26[45]", re.IGNORECASE)
_COLOURED_TYPE = re.compile(r"Cloud|Mesh|Colou?r|RGB|Textur|Marker|Voxel|GridMap|Splat|rtabmap|voxblox|nvblox")
_PICTURE_WORDS = words_of("image images img jpeg jpg png pixels thumbnail texture video frame compressed")
COLOUR_WORDS = words_of("color colors colour colours rgb rgba bgr bgra grey gray")
_CHANNELS = ({"r", "g", "b"}, {"red", "green", "blue"})
# The start of a JPEG or PNG file, and the name of OctoMap's coloured tree.
_SIGNATURES = (b"\0\x10JFIF\0", b"Exif\0\0", b"\xff\xd8\xff\xdb\0", b"\x89PNG\r\n\x1a\n", b"\0\0\0ColorOcTree")
# An image's encoding or a cloud's colour field, after the zero bytes of the string's length.
_PIXEL_FORMAT = re.compile(
    rb"\0\0\0(rgba?[\d\0]|bgra?[\d\0]|mono\d|\d\d?[USF]C\d|yuv4|yuyv|uyvy|bayer_|jpe?g\0|png\0|h26\d|intensity\0)"
)


def may_hold_pictures(msgtype: str, fields: Sequence[Field] | None) -> bool:
    """Whether a type may hold pixels that cannot be removed from it. `fields` is None if it has no definition."""
    if _PICTURE_TYPE.search(msgtype):
        return True
    if fields is None:
        return bool(_COLOURED_TYPE.search(msgtype))
    by_owner = defaultdict(list)
    for field in fields:
        by_owner[field.owner].append(field)
    for owner, own_fields in by_owner.items():
        if owner in (*_IMAGES, _MARKER, POINT_CLOUD2):
            continue
        names = {field.name for field in own_fields}
        is_raster = {"width", "height"} <= names or bool({"fields", "encoding"} & names)
        for field in own_fields:
            is_bytes = field.is_array and field.type in _BYTE_TYPES
            if field.type in _IMAGES or (is_bytes and (is_raster or words_of(field.name) & _PICTURE_WORDS)):
                return True
    return False


def contains_image(data: bytes, is_defined: bool) -> bool:
    """Whether a serialized message has a picture inside, by its bytes alone."""
    return any(each in data for each in _SIGNATURES) or (not is_defined and bool(_PIXEL_FORMAT.search(data)))


def may_hold_colour(fields: Sequence[Field]) -> bool:
    """Returns whether a message type with these fields can carry per-element colour."""
    return any(
        field.owner in (POINT_CLOUD, POINT_CLOUD2, _GRID_MAP)
        or words_of(field.name) & COLOUR_WORDS
        or field.name in ("r", "red")
        for field in fields
    )


def strip_colour(message: Any, in_array: bool) -> bool:
    """Removes a message's own per-element colour in place, and says whether it had any.

    Arrays keep their lengths, since they run beside the vertices. One colour for a whole object stays.
    """
    if message.__msgtype__ == _MARKER:
        return _strip_marker(message)
    if message.__msgtype__ == _GRID_MAP:
        layers = [each for name, each in zip(message.layers, message.data) if words_of(name) & COLOUR_WORDS]
        return sum(_zero(layer, "data") for layer in layers) > 0
    names = field_names(message)
    channels = next((each for each in _CHANNELS if each <= set(names)), set())
    coloured = [name for name in names if name in channels or words_of(name) & COLOUR_WORDS]
    return sum(_zero(message, name) for name in coloured if in_array or np.ndim(getattr(message, name))) > 0


def is_marker(message: Any) -> bool:
    """Returns whether a message is a visualization_msgs Marker."""
    return bool(message.__msgtype__ == _MARKER)


def _strip_marker(marker: Any) -> bool:
    """Without per-point colours or a texture, a marker is drawn in its one `color`."""
    had_colour, marker.colors = bool(marker.colors), []
    for name in {"texture", "mesh_file"} & set(field_names(marker)):
        embedded = getattr(marker, name)
        had_colour |= bool(len(embedded.data))
        embedded.data = embedded.data[:0]
    return had_colour


def _zero(message: Any, name: str) -> bool:
    """Zeroes a number or an array of numbers, and says whether that changed it."""
    value = getattr(message, name)
    if not isinstance(value, (np.ndarray, int, float)) or not np.any(value):
        return False
    setattr(message, name, np.zeros_like(value) if isinstance(value, np.ndarray) else type(value)())
    return True
