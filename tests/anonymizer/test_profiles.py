"""Faces seen from the side, checked against the renderer's labels."""

from contextlib import closing

import numpy as np

from veilwing import worlds
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.tracking import Face
from veilwing.core.camera import CAMERAS
from veilwing.core.pose import Pose
from veilwing.sim.people.figure import Stance
from veilwing.sim.rendering.mesh import Part
from veilwing.sim.sensors.camera import StereoRig


def test_a_small_profile_that_is_painted_keeps_no_raw_jaw(figures, detector, semantic):
    rng, left_raw = np.random.default_rng(0), []
    with closing(StereoRig(CAMERAS["zed-vga"], worlds.lab(), rng)) as stereo:
        for _ in range(12):
            posed = figures[0].posed(Stance(np.array([rng.uniform(1.5, 1.7), 0.9]), heading=rng.uniform(2.15, 2.4)))
            for view in stereo.capture(Pose(np.array([0, 0, -1.5]), np.eye(3)), [posed]):
                faces = [Face(found.box, True, SurrogateIdentity(0)) for found in detector.upright(view.image)[:1]]
                unchanged = (semantic.conceal(view.image, faces) == view.image).all(axis=2)
                if faces and faces[0].surrogate.paintings:
                    left_raw.append(unchanged[view.labels().part >= Part.FACE.value].mean())
    assert len(left_raw) >= 4 and max(left_raw) < 0.04
