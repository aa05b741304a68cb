"""Reads a stereo calibration from a ZED's factory file or from a Kalibr camchain."""

import configparser
import re
from pathlib import Path
from typing import List, Literal, Optional, Tuple

import cv2
import msgspec
import numpy as np
from typing_extensions import Annotated

from veilwing.core.calibration import Intrinsics, StereoCalibration
from veilwing.core.errors import InputError

_ZED_MODES = {(672, 376): "VGA", (1280, 720): "HD", (1920, 1080): "FHD", (2208, 1242): "2K"}
_MAX_SIDE_PX = 4096
_BASELINE_RANGE_M = 0.01, 2.0

_Four = Tuple[float, float, float, float]
_Transform = Tuple[_Four, _Four, _Four, _Four]
_Side = Annotated[int, msgspec.Meta(ge=64, le=_MAX_SIDE_PX)]


class _KalibrCamera(msgspec.Struct):
    camera_model: str
    intrinsics: List[float]
    distortion_model: str
    distortion_coeffs: List[float]
    resolution: Tuple[_Side, _Side]
    from_previous: Optional[_Transform] = msgspec.field(default=None, name="T_cn_cnm1")
    from_imu: Optional[_Transform] = msgspec.field(default=None, name="T_cam_imu")


class _Camchain(msgspec.Struct):
    cam0: _KalibrCamera
    cam1: _KalibrCamera


def is_camchain(path: Path) -> bool:
    """Whether a calibration file is Kalibr's, going by its name. Any other is taken for a ZED's."""
    return path.suffix.lower() in (".yaml", ".yml")


def read_calibration(path: Path, size: Tuple[int, int]) -> StereoCalibration:
    """Reads a camchain, which has an image size of its own, or else a ZED's mode with eyes of `size`.

    Raises InputError for a file that cannot be read or rectified.
    """
    try:
        text = path.read_text("utf-8-sig", "replace")
        calibration = _camchain(text) if is_camchain(path) else _zed(text, size)
        _require_plausible(calibration)
    except OSError as error:
        raise InputError(f"The calibration {path} cannot be read: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"The calibration {path}: {error}") from error
    return calibration


def _require_plausible(calibration: StereoCalibration) -> None:
    for lens in (calibration.left, calibration.right):
        if not all(10 < focal < 5 * _MAX_SIDE_PX for focal in (lens.fx, lens.fy)):
            raise InputError(f"Its focal lengths must be in pixels, and are {lens.fx:g} and {lens.fy:g}.")
        if not np.isfinite([lens.cx, lens.cy, *lens.distortion]).all():
            raise InputError("Its principal points and distortion must be finite numbers.")
    translation, (shortest, longest) = np.array(calibration.translation_m), _BASELINE_RANGE_M
    if not shortest <= (baseline := np.linalg.norm(translation)) <= longest:
        raise InputError(f"Its baseline is {baseline:g} m, and must be from {shortest:g} to {longest:g} m.")
    if not (-translation[0] > np.linalg.norm(translation[1:]) and np.linalg.norm(calibration.rotation_vector) < 1):
        raise InputError("Its eyes must be side by side and look the same way.")
    _ = calibration.rectified


def _zed(text: str, size: Tuple[int, int]) -> StereoCalibration:
    """Interprets an SN*.conf as Stereolabs' zed-open-capture does."""
    if not (mode := _ZED_MODES.get(size)):
        raise InputError(f"A ZED has no eyes of {size[0]}x{size[1]}. Over USB 2 it offers only size = [1344, 376].")
    file = configparser.ConfigParser(strict=False, interpolation=None)
    try:
        file.read_string(text)
        left, right = (_zed_lens(file[f"{side}_CAM_{mode}"]) for side in ("LEFT", "RIGHT"))
        stereo = file["STEREO"]
        rx, ry, rz = (float(stereo[f"{axis}_{mode}"]) for axis in ("RX", "CV", "RZ"))
        offset_mm = stereo["Baseline"], stereo.get(f"TY_{mode}", "0"), stereo.get(f"TZ_{mode}", "0")
        x, y, z = (-float(each) / 1000 for each in offset_mm)
    except KeyError as error:
        raise InputError(f"It has no {error}, which a camera with eyes of {size[0]}x{size[1]} needs.") from error
    except (ValueError, configparser.Error) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise InputError(f"It is not a ZED's factory file ({reason}). A camchain's name ends in .yaml.") from error
    return StereoCalibration(size, left, right, (rx, ry, rz), (x, y, z))


def _zed_lens(section: configparser.SectionProxy) -> Intrinsics:
    fx, fy, cx, cy, k1, k2 = (float(section[key]) for key in ("fx", "fy", "cx", "cy", "k1", "k2"))
    optional = [float(section.get(key, "0")) for key in ("p1", "p2", "k3")]  # the first ZEDs have none
    return Intrinsics(fx, fy, cx, cy, (k1, k2, *optional))


def _camchain(text: str) -> StereoCalibration:
    """Reads `cam0` and `cam1`. Whichever of them is on the left becomes the left eye."""
    try:
        # OpenCV's header, which OpenVINS asks for, is not valid YAML. YAML 1.1 reads 1e-05 as text, hence not strict.
        chain = msgspec.yaml.decode(re.sub("(?m)^%YAML.*", "", text), type=_Camchain, strict=False)
    except msgspec.DecodeError as error:
        reason = " ".join(str(error).replace("`$.", "`").split())
        raise InputError(f"It is not a Kalibr camchain of two cameras: {reason}.") from error
    first, second = chain.cam0, chain.cam1
    if first.resolution != second.resolution:
        raise InputError("cam0 and cam1 must have the same resolution.")
    if second.from_previous:
        transform = np.array(second.from_previous)
    elif first.from_imu and second.from_imu:
        transform = np.array(second.from_imu) @ _inverse(np.array(first.from_imu))
    else:
        raise InputError("cam1 has no T_cn_cnm1.")
    if transform[0, 3] > 0:
        first, second, transform = second, first, _inverse(transform)
    (rx, ry, rz), (x, y, z) = cv2.Rodrigues(transform[:3, :3])[0].ravel().tolist(), transform[:3, 3].tolist()
    return StereoCalibration(first.resolution, _kalibr_lens(first), _kalibr_lens(second), (rx, ry, rz), (x, y, z))


def _inverse(transform: np.ndarray) -> np.ndarray:
    rotation = transform[:3, :3].T
    return np.block([[rotation, -rotation @ transform[:3, 3:]], [0, 0, 0, 1]])


def _kalibr_lens(camera: _KalibrCamera) -> Intrinsics:
    if camera.camera_model != "pinhole" or camera.distortion_model not in ("radtan", "equidistant", "none"):
        raise InputError(
            f"Its model is {camera.camera_model}-{camera.distortion_model}. "
            "Calibrate with pinhole-radtan or pinhole-equi."
        )
    distortion = [0.0] * 4 if camera.distortion_model == "none" else camera.distortion_coeffs
    if len(camera.intrinsics) != 4 or len(distortion) != 4:
        raise InputError("Each camera must have four intrinsics and four distortion_coeffs.")
    fx, fy, cx, cy = camera.intrinsics
    model: Literal["radtan", "equidistant"] = "equidistant" if camera.distortion_model == "equidistant" else "radtan"
    return Intrinsics(fx, fy, cx, cy, tuple(distortion), model)
