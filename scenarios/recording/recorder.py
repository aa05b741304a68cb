"""Writing `recording.mcap`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mcap.writer import Writer

from veilwing.core.array_codec import encode_document
from veilwing.core.frames import RawFrame
from veilwing.core.pose import Pose
from veilwing.hil.perception.pipeline import OnboardOutput
from veilwing.scenarios import ros_messages
from veilwing.scenarios.evidence.events import Event
from veilwing.scenarios.gallery import Gallery
from veilwing.scenarios.recording.layout import FLIGHT, FORMAT, RAW_TOPICS, SAMPLE_TOPIC, RecordedFlight
from veilwing.scenarios.rigs.rig import FrameSample
from veilwing.scenarios.runner.run_spec import RunSpec
from veilwing.scenarios.scoring.flight_log import FlightOutcome


class Recorder:
    """Writes a recording, one frame at a time."""

    def __init__(self, path: Path, spec: RunSpec) -> None:
        self._spec, self._file = spec, path.open("wb")
        self._writer = Writer(self._file)
        self._writer.start(profile="ros2", library="veilwing")
        self._schemas: dict[str, int] = {}  # their IDs, by the message's type
        self._channels: dict[str, int] = {}  # by topic
        self._frames, self._first_us = 0, 0
        self._map: Pose | None = None  # SLAM's frame in the world, by its first pose

    def add(self, sample: FrameSample, output: OnboardOutput) -> None:
        """Appends a frame with its ground truth, and with what the onboard pipeline made of it."""
        time_us, truth, camera = sample.raw.time_us, sample.truth, self._spec.camera
        messages = [
            *ros_messages.imu(sample.imu),
            *ros_messages.ground_truth(time_us, truth.body, truth.people, camera),
        ]
        for eye, (topic, image) in enumerate(zip(RAW_TOPICS, sample.raw.images)):
            messages.append(ros_messages.camera_info(time_us, eye, camera, self._spec.calibration))
            messages.append(ros_messages.compressed_image(topic, time_us, eye, image, "png"))
        for eye, image in enumerate(output.anonymized.frame.images if output.anonymized else ()):
            topic = f"anonymized/{ros_messages.EYES[eye]}/image_rect/compressed"
            messages.append(ros_messages.compressed_image(topic, time_us, eye, image, "jpeg"))
        if output.pose:
            self._map = self._map or truth.left_eye @ output.pose.inverse()
            messages.append(ros_messages.slam_pose(time_us, self._map @ output.pose @ camera.eyes[0].inverse()))
        document = encode_document(replace(sample, raw=RawFrame(time_us, ())))
        for message in (*messages, ros_messages.byte_array(SAMPLE_TOPIC, time_us, document)):
            self._write(message)
        self._first_us, self._frames = self._first_us if self._frames else time_us, self._frames + 1

    def finish(self, outcome: FlightOutcome, gallery: Gallery, events: Sequence[Event]) -> None:
        """Writes the events, the flight's document and the index, without which the recording cannot be replayed."""
        for each in events:
            self._write(ros_messages.event(self._first_us + round(1e6 * each.time_s), each.kind, str(each)))
        rest = gallery.faces, gallery.bodies, gallery.other_clothes, gallery.strides_m, outcome.incidents
        flight = RecordedFlight(FORMAT, self._spec, self._frames, outcome.metrics, outcome.failure, *rest)
        self._writer.add_attachment(0, 1000 * self._first_us, FLIGHT, "application/msgpack", encode_document(flight))
        self._writer.finish()

    def close(self) -> None:
        """Closes the file."""
        self._file.close()

    def _write(self, message: ros_messages.TopicMessage) -> None:
        topic, kind, time_ns = str(PurePosixPath("/", message.topic)), message.type_name, 1000 * message.time_us
        if kind not in self._schemas:
            definition = ros_messages.typestore().generate_msgdef(kind, ros_version=2)[0]
            self._schemas[kind] = self._writer.register_schema(kind, "ros2msg", definition.encode())
        if topic not in self._channels:
            metadata = {"offered_qos_profiles": ""}
            self._channels[topic] = self._writer.register_channel(topic, "cdr", self._schemas[kind], metadata)
        self._writer.add_message(self._channels[topic], time_ns, message.serialized(), time_ns)
