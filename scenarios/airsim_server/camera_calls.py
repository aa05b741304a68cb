"""AirSim's image and detection RPC methods.

cosysairsim omits `external`, or sends an annotation's name in its place.
"""

from __future__ import annotations

from collections import defaultdict
from fnmatch import fnmatch
from functools import cache, partial

import cv2
import numpy as np

from veilwing.core.errors import InputError, unknown_name
from veilwing.core.pose import Pose
from veilwing.scenarios.airsim_server.arguments import decode_pose
from veilwing.scenarios.airsim_server.scene import SceneView
from veilwing.scenarios.airsim_server.twin import Twin
from veilwing.sim.airsim.settings import field_of_view_deg
from veilwing.sim.airsim.structs import TO_OPENCV, ImageType, Struct, geo_point, pose_struct, vector
from veilwing.sim.sensors.navigation import geodetic_of
from veilwing.sim.vehicle.multirotor import rotation_from_vector

_NUMBERED = ("front_center", "front_right", "front_left", "bottom_center", "back_center")
_ALIASES = {"": "front_center", "fpv": "front_center", **{str(n): name for n, name in enumerate(_NUMBERED)}}
_PALETTE = (np.arange(256)[:, None] * (97, 59, 181) % 256).astype(np.uint8)  # a colour of its own for each ID
_WHITE_DEPTH_M, _NEAR_CM = 100, 10


class CameraCalls:
    """The camera RPC methods, for AirSim's five standard cameras. `kind` is an `ImageType` value."""

    def __init__(self, twin: Twin) -> None:
        self._twin = twin
        left, right = (eye @ TO_OPENCV.inverse() for eye in twin.scene.camera.eyes)
        down, back = (rotation_from_vector(np.array(angles)) for angles in ((0, -np.pi / 2, 0), (0, 0, np.pi)))
        mount = np.array(twin.scene.camera.mount)
        others = Pose(mount * (0, 0, 0.5), down), Pose(mount * (-1, 1, 1), back)
        self._mounts = dict(zip(_NUMBERED, (Pose.at(mount), right, left, *others)))
        self._filters: dict[tuple[str, int], list[str]] = defaultdict(list)
        self._radii_cm: dict[tuple[str, int], float] = {}

    def simGetImages(self, requests: list[Struct], vehicle: str, external: bool | None = None) -> list[Struct]:
        """Returns an ImageResponse for each request. Raw pixels are BGR, or RGB for cosysairsim, as it expects."""
        names = [self._resolve_camera(each["camera_name"], external) for each in requests]
        with_depth = any(each["image_type"] not in (ImageType.SCENE, ImageType.SEGMENTATION) for each in requests)
        sight, cameras, responses = cache(partial(self._sight, with_depth=with_depth)), self._twin.anonymized, []
        anonymized: dict[str, np.ndarray] = {}
        for request, name in zip(requests, names):
            if cameras and request["image_type"] == ImageType.SCENE:
                if name not in anonymized:
                    anonymized |= cameras.pictures(name, self._twin.time_us, lambda each: sight(each).view.colour)
                image = anonymized[name]
            else:
                image = self._image(request["image_type"], sight(name))
            responses.append(self._response(request, name, image, external is None))
        return responses

    def simGetImage(self, camera: str, kind: int, vehicle: str, external: bool | str = False) -> bytes:
        """Returns one image as PNG bytes."""
        request = {"camera_name": camera, "image_type": kind, "pixels_as_float": False, "compress": True}
        return bytes(self.simGetImages([request], vehicle, bool(external))[0]["image_data_uint8"])

    def simGetCameraInfo(self, camera: str, vehicle: str, external: bool = False) -> Struct:
        """Returns a camera's NED pose, horizontal field of view in degrees and projection matrix."""
        intrinsics, pose = self._twin.scene.camera, self._pose(self._resolve_camera(camera, external))
        across, down = 2 * intrinsics.focal_px / intrinsics.width, 2 * intrinsics.focal_px / intrinsics.height
        matrix = [[0.0, across, 0.0, 0.0], [0.0, 0.0, -down, 0.0], [0.0, 0.0, 0.0, _NEAR_CM], [-1.0, 0.0, 0.0, 0.0]]
        return {"pose": pose_struct(pose), "fov": field_of_view_deg(intrinsics), "proj_mat": {"matrix": matrix}}

    def simSetCameraPose(self, camera: str, pose: Struct, vehicle: str, external: bool = False) -> None:
        """Sets a camera's pose relative to the vehicle's body."""
        camera = self._resolve_camera(camera, external)
        self._mounts[camera] = decode_pose(self._mounts[camera], pose)

    def simAddDetectionFilterMeshName(
        self, camera: str, kind: int, pattern: str, vehicle: str, external: bool | str
    ) -> None:
        """Adds a case-insensitive wildcard pattern for the names of the objects to detect."""
        self._filters[self._resolve_camera(camera, external), kind].append(pattern.lower())

    def simClearDetectionMeshNames(self, camera: str, kind: int, vehicle: str, external: bool | str) -> None:
        """Removes all detection patterns for this camera and image type."""
        self._filters[self._resolve_camera(camera, external), kind].clear()

    def simSetDetectionFilterRadius(
        self, camera: str, kind: int, radius_cm: float, vehicle: str, external: bool | str
    ) -> None:
        """Limits detections to objects within `radius_cm` of the camera."""
        self._radii_cm[self._resolve_camera(camera, external), kind] = float(radius_cm)

    def simGetDetections(self, camera: str, kind: int, vehicle: str, external: bool | str) -> list[Struct]:
        """Returns the visible objects that pass the filters, with pixel boxes and camera-relative 3D boxes."""
        camera = self._resolve_camera(camera, external)
        sight, to_camera, found = self._sight(camera), self._pose(camera).inverse(), []
        for number, (name, drawn) in enumerate(sight.objects.items(), 1):
            pose = self._twin.scene.objects[name].pose
            near = 100 * np.linalg.norm((to_camera @ pose).position) <= self._radii_cm.get((camera, kind), np.inf)
            x, y, width, height = cv2.boundingRect((sight.view.person == number).view(np.uint8))
            if width and near and any(fnmatch(name.lower(), each) for each in self._filters[camera, kind]):
                points = np.vstack(drawn.vertices)[:, :3]
                low, high = to_camera.apply(np.array([points.min(axis=0), points.max(axis=0)]))
                found.append(
                    {
                        "name": name,
                        "geo_point": geo_point(geodetic_of(pose.position)),
                        "box2D": {"min": vector((x, y)), "max": vector((x + width, y + height))},
                        "box3D": {"min": vector(low), "max": vector(high)},
                        "relative_pose": pose_struct(to_camera @ pose),
                    }
                )
        return found

    def _resolve_camera(self, camera: str, external: bool | str | None) -> str:
        if external:
            raise InputError("The twin has no external cameras and no annotations.")
        if (name := _ALIASES.get(str(camera), camera)) not in self._mounts:
            raise unknown_name("camera", str(camera), self._mounts)
        return name

    def _pose(self, camera: str) -> Pose:
        return self._twin.vehicle.pose @ self._mounts[camera]

    def _sight(self, camera: str, with_depth: bool = False) -> SceneView:
        return self._twin.scene.render(self._pose(camera) @ TO_OPENCV, with_depth)

    def _response(self, request: Struct, camera: str, image: np.ndarray, in_rgb: bool) -> Struct:
        pose, stored, floats = pose_struct(self._pose(camera)), b"", []
        if request["pixels_as_float"]:
            floats = (image if image.ndim == 2 else image[..., 2] / 255).ravel().tolist()
        else:
            if image.ndim == 2:  # Unreal clamps values to 1 in 8-bit images
                image = cv2.cvtColor((255 * image.clip(0, 1)).astype(np.uint8), cv2.COLOR_GRAY2BGR)
            if request["compress"]:
                stored = cv2.imencode(".png", image)[1].tobytes()
            else:
                stored = (cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if in_rgb else image).tobytes()
        return {
            "image_data_uint8": stored,
            "image_data_float": floats,
            "camera_position": pose["position"],
            "camera_name": request["camera_name"],
            "camera_orientation": pose["orientation"],
            "time_stamp": self._twin.stamp_ns,
            "message": "",
            "pixels_as_float": request["pixels_as_float"],
            "compress": request["compress"],
            "width": image.shape[1],
            "height": image.shape[0],
            "image_type": request["image_type"],
        }

    def _image(self, kind: int, sight: SceneView) -> np.ndarray:
        stage, view = self._twin.scene, sight.view
        if kind == ImageType.SCENE:
            return view.colour
        if kind == ImageType.SEGMENTATION:
            colours = _PALETTE[[stage.objects[name].segmentation for name in (stage.world, *sight.objects)]]
            return np.take(colours, view.person, axis=0)
        if kind == ImageType.DEPTH_PERSPECTIVE:
            rows, columns = np.indices(view.person.shape) - np.reshape(stage.camera.centre[::-1], (2, 1, 1))
            return view.depth * np.sqrt(1 + (rows**2 + columns**2) / stage.camera.focal_px**2)
        if kind in (ImageType.DEPTH_PLANAR, ImageType.DEPTH_VIS):
            return view.depth / (_WHITE_DEPTH_M if kind == ImageType.DEPTH_VIS else 1)
        raise InputError(
            f"The twin has no image type {kind}. It has {', '.join(f'{t.name} ({t:d})' for t in ImageType)}."
        )
