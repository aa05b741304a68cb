"""The served twin's cameras, IMU, ground truth and clock on ROS 2 topics."""

from __future__ import annotations

import logging
from collections.abc import Callable

import numpy as np

from veilwing.anonymizer.factory import LoadedAnonymizer
from veilwing.core.clock import FramePacer
from veilwing.core.frames import AnonymizedFrame, RawFrame
from veilwing.hil.perception.drivers import SynchronousPipeline
from veilwing.hil.ros.middleware import open_middleware
from veilwing.scenarios import ros_messages
from veilwing.scenarios.airsim_server.twin import Twin
from veilwing.scenarios.rigs.twin_camera import TwinCamera

_log = logging.getLogger(__name__)


class RosTopics:
    """Publishes in simulation time. With an anonymizer, no raw image is published."""

    def __init__(self, twin: Twin, seed: int, anonymizer: LoadedAnonymizer | None) -> None:
        self._twin, self._seed, self._anonymizer = twin, seed, anonymizer
        self._ros, self._pacer = (
            open_middleware("2", (), "veilwing_twin", ["sensor_msgs"]),
            FramePacer(twin.scenario.camera_hz),
        )
        self._publishers: dict[str, Callable[[bytes], None]] = {}
        self._begin()

    def update(self, imu: np.ndarray) -> None:
        """Call it after each step, with that step's IMU samples."""
        twin, vehicle = self._twin, self._twin.vehicle
        if twin.scene is not self._scene:  # the simulation was reset
            self._camera.close()
            self._begin()
        messages = [ros_messages.clock(twin.time_us), *ros_messages.imu(imu)]
        if self._pacer.take(twin.time_us):
            raw, truth = self._camera.capture(twin.time_us, vehicle.pose, vehicle.velocity, vehicle.rates)
            camera, frame = self._camera.camera, self._outgoing(self._camera.rectifier(raw))
            messages += ros_messages.ground_truth(twin.time_us, truth.body, truth.people, camera)
            for eye, image in enumerate(frame.images):
                topic = f"{'anonymized/' if self._anonymize else ''}{ros_messages.EYES[eye]}/image_rect"
                messages.append(ros_messages.camera_info(twin.time_us, eye, camera, None))
                messages.append(ros_messages.image(topic, twin.time_us, eye, image))
        for message in messages:
            if message.topic not in self._publishers:
                self._publishers[message.topic] = self._publisher_of(message)
            self._publishers[message.topic](message.serialized())

    def close(self) -> None:
        """Releases the renderer, and leaves the ROS graph."""
        self._camera.close()
        self._ros.close()

    def _publisher_of(self, message: ros_messages.TopicMessage) -> Callable[[bytes], None]:
        """A ROS install may have only some of the message packages."""
        try:
            return self._ros.publisher(message.topic, message.type_name)
        except ModuleNotFoundError as error:
            _log.warning("%s is not published, because ROS's %s is not found.", message.topic, error.name)
            return lambda _: None

    def _begin(self) -> None:
        self._scene = self._twin.scene
        self._camera = TwinCamera(self._twin.scenario, self._scene.cast, np.random.default_rng([self._seed, 7]))
        baseline_m = self._camera.camera.baseline_m
        self._anonymize = self._anonymizer and SynchronousPipeline(self._anonymizer, self._seed, baseline_m)

    def _outgoing(self, raw: RawFrame) -> RawFrame | AnonymizedFrame:
        return self._anonymize(raw).frame if self._anonymize else raw
