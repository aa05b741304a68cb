"""What a policy is given for each frame, in flight and in the Gymnasium environment. None of it is ground truth."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count
from typing import Dict

import numpy as np

from veilwing.anonymizer.pipeline import Anonymized
from veilwing.core.camera import StereoCamera
from veilwing.core.pose import Pose, euler_angles, euler_rotation
from veilwing.hil.control.ranging import person_in_camera_frame
from veilwing.hil.flight.mavlink_client import MavlinkClient

MOST_PEOPLE, PERSON_COLUMNS = 16, 9


@dataclass(frozen=True, eq=False)
class TrackedPerson:
    """A person who was detected in the left image."""

    id: int  # from 1; it stays the same for as long as the track lasts
    box: np.ndarray  # x0, y0, x1 and y1, in pixels
    score: float
    position: np.ndarray  # of their trunk from the vehicle: forward, right and down in m, level and along its heading

    @property
    def distance(self) -> float:
        """The horizontal distance from the vehicle, in m."""
        return float(np.hypot(*self.position[:2]))

    @property
    def bearing(self) -> float:
        """The angle to the right of the vehicle's heading, in rad."""
        return float(np.arctan2(self.position[1], self.position[0]))


class Observation(Dict[str, np.ndarray]):
    """A dict of arrays of fixed shapes, as a learned policy takes them, with properties that name their parts."""

    @property
    def time_s(self) -> float:
        """The frame's time since the policy took over."""
        return float(self["seconds"][0])

    @property
    def images(self) -> tuple[np.ndarray, np.ndarray]:
        """The left and right images: anonymized, rectified and BGR."""
        return self["left"], self["right"]

    @property
    def people(self) -> list[TrackedPerson]:
        """The people in the left image, the nearest first."""
        rows = self["people"].astype(float)
        return [TrackedPerson(int(row[0]), row[1:5], float(row[5]), row[6:]) for row in rows if row[0]]

    @property
    def position(self) -> np.ndarray:
        """The autopilot's estimate of north, east and down from the take-off point, in m."""
        return self["state"][:3]

    @property
    def velocity(self) -> np.ndarray:
        """The autopilot's estimate of the NED velocity, in m/s."""
        return self["state"][3:6]

    @property
    def attitude(self) -> np.ndarray:
        """The autopilot's estimate of roll, pitch and yaw, in rad."""
        return self["state"][6:]

    @property
    def slam_pose(self) -> Pose | None:
        """The body's pose from its pose at SLAM's first frame, or None if SLAM is lost or does not run."""
        is_tracking, *numbers = self["slam"].tolist()
        return Pose(np.array(numbers[:3]), euler_rotation(*numbers[3:])) if is_tracking else None


def autopilot_state(client: MavlinkClient, origin: np.ndarray) -> np.ndarray:
    """Returns the NED position from `origin`, the NED velocity, and roll, pitch and yaw."""
    position_yaw = client.position_yaw
    return np.concatenate([position_yaw[:3] - origin, client.velocity, client.tilt, position_yaw[3:]])


class ObservationBuilder:
    """Builds the observations of one stream of frames, and numbers its people."""

    def __init__(self, camera: StereoCamera) -> None:
        self._camera, self._new_ids = camera, count(1)
        self._ids: dict[int, int] = {}  # by the track's seed, which must stay secret, since it decides the new face
        self._started_us: int | None = None

    def __call__(self, anonymized: Anonymized, slam_pose: Pose | None, state: np.ndarray) -> Observation:
        """`slam_pose` is the left eye's in SLAM's map, and `state` is from `autopilot_state`."""
        frame, mount = anonymized.frame, self._camera.eyes[0]
        self._started_us = frame.time_us if self._started_us is None else self._started_us
        slam = np.zeros(7)
        if slam_pose:
            body = mount @ slam_pose @ mount.inverse()
            slam[:] = 1, *body.position, *euler_angles(body.rotation)
        level_from_eye = Pose(np.zeros(3), euler_rotation(state[6], state[7], 0)) @ mount
        left, right = (image.copy() for image in frame.images)  # a policy may draw on them while they are scored
        return Observation(
            left=left,
            right=right,
            state=state.astype(np.float32),
            people=self._people(anonymized, level_from_eye),
            slam=slam.astype(np.float32),
            seconds=np.array([(frame.time_us - self._started_us) / 1e6], np.float32),
        )

    def _people(self, anonymized: Anonymized, level_from_eye: Pose) -> np.ndarray:
        """Those who are only expected keep their number, and are left out: their place is a guess."""
        seeds = [person.surrogate.seed for person in anonymized.tracked]
        self._ids = {seed: self._ids[seed] for seed in seeds if seed in self._ids}
        rows = []
        for seed, person in zip(seeds, anonymized.tracked):
            if person.score and person.pose and not person.is_new:
                self._ids[seed] = self._ids.get(seed) or next(self._new_ids)
                in_camera = person_in_camera_frame(anonymized.frame.images, person.box, self._camera)
                rows.append([self._ids[seed], *person.box, person.score, *level_from_eye.apply(in_camera)])
        nearest = sorted(rows, key=lambda row: np.hypot(row[6], row[7]))[:MOST_PEOPLE]
        table = np.zeros((MOST_PEOPLE, PERSON_COLUMNS), np.float32)
        table[: len(nearest)] = np.reshape(nearest, (-1, PERSON_COLUMNS))
        return table
