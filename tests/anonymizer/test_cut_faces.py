"""Faces that enter at the picture's edge."""

from contextlib import closing

import cv2
import numpy as np

from veilwing import worlds
from veilwing.core.camera import CAMERAS
from veilwing.core.pose import Pose
from veilwing.sim.sensors.camera import StereoRig


def chin_at_the_top(picture):
    """A 60 px wide face that the top edge cuts just above the lips, and a point on its chin."""
    image, points = cv2.resize(picture.image, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA), 0.7 * picture.points
    x, y = points[3:].mean(axis=0).round().astype(int)
    return cv2.copyMakeBorder(image[y - 4 :], 0, 40, 40, 40, cv2.BORDER_REPLICATE), np.array([x + 40, 12])


def finds(faces, point):
    return any((face.box[:2] < point).all() and (point < face.box[2:]).all() for face in faces)


def test_a_mouth_and_chin_are_found_without_the_rest_of_the_face(gallery, detector):
    pictures = [chin_at_the_top(picture) for picture in gallery[:32]]
    assert np.mean([finds(detector(image), chin) for image, chin in pictures]) >= 0.9


def test_clutter_is_seldom_taken_for_a_face_at_the_edge_of_an_empty_room(detector):
    with closing(StereoRig(CAMERAS["zed-vga"], worlds.lab(), np.random.default_rng(0))) as rig:
        turns = (cv2.Rodrigues(np.array([0, 0, heading]))[0] for heading in np.linspace(0, 6, 12))
        views = [rig.capture(Pose(np.array([0, 0, -1.4]), turn), [])[0].image for turn in turns]
    boxes = [face.box for view in views for face in detector(view)]
    assert sum((box[:2] < 0).any() or (box[2:] > views[0].shape[1::-1]).any() for box in boxes) <= 2
