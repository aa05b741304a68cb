"""Ground-truth masks of spawned objects in AirSim's segmentation or depth images."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree
from trimesh.remesh import subdivide_to_size

from veilwing.anonymizer.imaging.cover import window
from veilwing.core.camera import StereoCamera
from veilwing.core.pose import Pose
from veilwing.sim.airsim.client import Picture
from veilwing.sim.rendering.mesh import Mesh

_NEAREST_M = 0.05
_EDGE_PER_REACH = 2  # no point of a triangle with such edges is much further than the reach from a vertex
# An average adult's eyes, nose tip and mouth corners, and the space from brow to chin, from the top of the head.
_FIVE_POINTS = np.array(
    [(0.09, 0.031, 0.115), (0.09, -0.031, 0.115), (0.12, 0, 0.15), (0.1, 0.025, 0.185), (0.1, -0.025, 0.185)]
)
_FACE_SPACE = np.mgrid[0.03:0.13:6j, -0.055:0.055:7j, 0.1:0.22:7j].reshape(3, -1).T


@dataclass(frozen=True, eq=False)
class Surface:
    """Points on an object or on a part of it, in metres in the object's frame."""

    points: KDTree
    reach_m: float  # a point within this distance of one of them belongs to the surface

    @staticmethod
    def of_mesh(mesh: Mesh, reach_m: float) -> Surface:
        """Samples a mesh densely enough for `reach_m`."""
        vertices, triangles = subdivide_to_size(mesh.points, mesh.triangles, _EDGE_PER_REACH * reach_m)
        return Surface(KDTree(np.unique(vertices[np.unique(triangles)], axis=0)), reach_m)

    def mask(self, pose: Pose, camera: StereoCamera, picture: Picture, colour: np.ndarray | None) -> np.ndarray:
        """Returns the (height, width) mask of the surface's visible pixels, with its object at `pose` in NED.

        `picture` is a segmentation image in which the object has `colour`, or a planar depth image if `colour` is None.
        """
        mask, to_camera = np.zeros(picture.pixels.shape[:2], bool), picture.eye.inverse() @ pose
        points = to_camera.apply(self.points.data)
        if not len(points := points[points[:, 2] > _NEAREST_M]):
            return mask
        area, corner = window(camera.project(points), mask.shape, 1)
        seen = picture.pixels[area]
        if seen.size and colour is not None:
            mask[area] = cv2.inRange(seen, colour, colour)
        elif seen.size:
            rays = (np.indices(seen.shape)[::-1].transpose(1, 2, 0) + corner - camera.centre) / camera.focal_px
            local_points = to_camera.inverse().apply(np.dstack([rays * seen[..., None], seen]))
            mask[area] = self.points.query(local_points, distance_upper_bound=self.reach_m)[0] < np.inf
        return mask


def average_face(height_m: float) -> tuple[np.ndarray, Surface]:
    """The five landmarks and the surface of an average adult's face, for an actor whose origin is at its feet."""
    return _FIVE_POINTS - (0, 0, height_m), Surface(KDTree(_FACE_SPACE - (0, 0, height_m)), 0.018)
