"""Removing colour, and all else that is not geometry, from PointCloud2 and PointCloud messages."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from veilwing.anonymizer.footage.location import COORDINATE_WORDS, words_of
from veilwing.core.errors import InputError

POINT_CLOUD2, POINT_CLOUD = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/PointCloud"

# Colour goes by too many names to list (rgb, r, grey, hue, f_dc_0), so a field is kept only if all its words are here.
_SCAN = words_of("ring line laser channel azimuth elevation")
_TIME = words_of("t time timestamp stamp offset sec nsec ns")
_GEOMETRY = _SCAN | _TIME | words_of(
    "x y z u v normal nx ny nz curvature range distance distances depth radius vp index id tag return type echo "
    "label instance confidence velocity vx vy vz doppler rcs snr"
)  # fmt: skip
# A lidar's return strength. In a cloud from a camera, the same names hold its grey image.
_RETURN_STRENGTH = words_of("intensity intensities reflectivity reflectance signal")
_SURFACE = words_of("normal nx ny nz curvature range distance depth")
_BYTES = {1: 1, 2: 1, 3: 2, 4: 2, 5: 4, 6: 4, 7: 4, 8: 8, 9: 8, 10: 8, 11: 1}  # by PointField.datatype
_FLOATS = {7: "f4", 8: "f8"}


def strip_cloud(cloud: Any, keep_location: bool) -> list[str]:
    """Removes all but the geometry fields in place, and returns the removed names. The others keep their offsets."""
    if cloud.__msgtype__ == POINT_CLOUD:
        removed = _unwanted([each.name for each in cloud.channels], keep_location)
        cloud.channels = [each for each in cloud.channels if each.name not in removed]
        return removed
    removed = _unwanted([each.name for each in cloud.fields], keep_location)
    points, kept = _points(cloud), np.zeros(cloud.point_step, np.uint8)
    # Padding is zeroed too: colour stays in it when a publisher only leaves the field undeclared.
    for field in sorted(cloud.fields, key=lambda each: each.name in removed):
        size = _BYTES.get(field.datatype, 0) * max(field.count, 1)
        kept[field.offset : field.offset + size] = field.name not in removed
    if points.size != len(cloud.data):
        cloud.row_step = cloud.width * cloud.point_step
    cloud.fields = [each for each in cloud.fields if each.name not in removed]
    cloud.data = (points * kept).ravel()
    return removed


def cloud_coordinates(cloud: Any) -> np.ndarray:
    """The x and y values of a PointCloud2's points, in one array."""
    points, columns = _points(cloud), [np.zeros(0)]
    for field in cloud.fields:
        if field.name in ("x", "y") and field.datatype in _FLOATS:
            dtype = np.dtype((">" if cloud.is_bigendian else "<") + _FLOATS[field.datatype])
            if field.offset + dtype.itemsize <= cloud.point_step:
                columns.append(points[:, field.offset : field.offset + dtype.itemsize].copy().view(dtype).ravel())
    return np.concatenate(columns)


def is_from_a_camera(cloud: Any) -> bool:
    """Whether a PointCloud2 is organised in rows and columns, and not by a lidar's beams."""
    return bool(cloud.height > 1 and len(cloud.data) and not _is_lidar([each.name for each in cloud.fields]))


def coordinate_views(cloud: Any) -> dict[str, np.ndarray]:
    """Writable (height, width) views of an organised cloud's coordinates and normals, by field."""
    views, strides = {}, (cloud.row_step, cloud.point_step)
    for field in cloud.fields:
        if field.datatype in _FLOATS and (field.name in ("x", "y", "z") or words_of(field.name) & _SURFACE):
            dtype = np.dtype((">" if cloud.is_bigendian else "<") + _FLOATS[field.datatype])
            try:
                views[field.name] = np.ndarray((cloud.height, cloud.width), dtype, cloud.data, field.offset, strides)
            except (TypeError, ValueError):
                raise InputError("A point cloud's data does not fit its size") from None
    return views


def _is_lidar(names: Sequence[str]) -> bool:
    """Only a scanning sensor gives each point a beam, a direction or a time of its own."""
    return any(words_of(name) & (_SCAN | _TIME) for name in names)


def _unwanted(names: Sequence[str], keep_location: bool) -> list[str]:
    allowed = _GEOMETRY | _RETURN_STRENGTH if _is_lidar(names) else _GEOMETRY
    if keep_location:
        allowed |= COORDINATE_WORDS | {"alt", "altitude"}
    return [name for name in names if not (words_of(name) and words_of(name) <= allowed)]


def _points(cloud: Any) -> np.ndarray:
    """The bytes of each point, as (n, point_step)."""
    data, row_bytes = cloud.data, cloud.width * cloud.point_step
    if cloud.point_step > 2**16:
        raise InputError(f"has a point cloud with {cloud.point_step} bytes a point")
    if not len(data):
        return np.zeros((0, cloud.point_step), np.uint8)
    if 0 < row_bytes < cloud.row_step and len(data) == cloud.height * cloud.row_step:
        data = data.reshape(cloud.height, -1)[:, :row_bytes]
    if not cloud.point_step or data.size % cloud.point_step:
        raise InputError("has a point cloud whose data does not fit its size")
    return data.reshape(-1, cloud.point_step)
