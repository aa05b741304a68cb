"""`recording.mcap` as ROS 2's tools read it, and the ZIP files of the first release."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from veilwing import InputError, RunOptions, load_scenario, replay
from veilwing.hil.perception.pipeline import OnboardOutput
from veilwing.scenarios.evidence.events import Event
from veilwing.scenarios.gallery import Gallery
from veilwing.scenarios.recording.reader import Recording
from veilwing.scenarios.recording.recorder import Recorder
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.runner.run_spec import RunSpec
from veilwing.scenarios.runner.simulated_flight import SimulatedFlight
from veilwing.scenarios.scoring.flight_log import FlightOutcome

# Two frames of a run that release 0.1.0 recorded, with coarser pictures and one gallery picture, to keep it small.
FORMAT_1 = Path(__file__).with_name("recording-format-1.zip")


@pytest.fixture(scope="module")
def recorded(short_script, tmp_path_factory):
    path, scenario = (
        tmp_path_factory.mktemp("run") / "recording.mcap",
        replace(load_scenario(short_script), camera_hz=1),
    )
    with closing(TwinRig(scenario, 0)) as rig, closing(Recorder(path, RunSpec.of(scenario, 0, rig, False))) as recorder:
        samples = [each for each, _ in zip(SimulatedFlight(scenario, rig, 0).samples(), range(3))]
        for sample in samples:
            recorder.add(sample, OnboardOutput())
        recorder.finish(FlightOutcome({}, None, None, []), Gallery(), [Event("slam_lost", 1.0, 1)])
    return path, samples, rig.rectifier


def test_a_ros_user_can_project_a_person_into_the_rectified_image_by_the_messages_alone(recorded):
    path, samples, rectifier = recorded
    with AnyReader([path]) as reader:
        last = {each.topic: reader.deserialize(data, each.msgtype) for each, _, data in reader.messages()}
    info = last["/right/camera_info"]
    lens = info.k.reshape(3, 3), info.d, info.r.reshape(3, 3), info.p.reshape(3, 4)
    raw = cv2.imdecode(last["/right/image_raw/compressed"].data, cv2.IMREAD_COLOR)
    rectified = cv2.remap(raw, *cv2.initUndistortRectifyMap(*lens, (info.width, info.height), cv2.CV_32FC1), 1)
    assert np.abs(rectified.astype(int) - rectifier(samples[-1].raw).images[1]).mean() < 0.5

    links = {each.child_frame_id: each.transform for each in last["/tf"].transforms}
    for seen, feet in zip(samples[-1].truth.sightings[1], last["/ground_truth/people"].poses, strict=True):
        point = np.array([feet.position.x, feet.position.y, 1.55])
        for link in (links["base_link"], links["left_camera_optical_frame"]):
            at, turn = link.translation, link.rotation
            point = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).inv().apply(point - (at.x, at.y, at.z))
        x, y, depth = lens[3] @ (*point, 1)
        assert (x / depth, y / depth) == pytest.approx(seen.points.mean(axis=0), abs=45)
    assert last["/imu"].linear_acceleration.z == pytest.approx(9.8, abs=4)  # with the rotors' vibration
    assert (last["/events"].name, last["/events"].stamp.sec) == ("slam_lost", samples[1].raw.time_us // 10**6)


def test_a_replay_reads_back_every_pixel_and_imu_sample_or_refuses_the_file(recorded, tmp_path):
    path, samples, _ = recorded
    for read, sample in zip(Recording(path.parent).samples(float), samples, strict=True):
        assert np.array_equal(read.raw.images, sample.raw.images) and np.array_equal(read.imu, sample.imu)
    assert np.diff(np.vstack([each.imu for each in samples])[:, 0]).tolist() == [4000] * (
        sum(len(each.imu) for each in samples) - 1
    )
    whole = path.read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:100_000] + bytes(9) + whole[100_009:], b""):
        (tmp_path / "damaged.mcap").write_bytes(damaged)
        with pytest.raises(InputError, match="not a whole recording"):
            list(Recording(tmp_path / "damaged.mcap").samples(float))


def test_a_recording_of_the_first_release_replays(tmp_path):
    result = replay(FORMAT_1, tmp_path, RunOptions(anonymizer="none"))
    assert [each.expected for each in result.criteria] == ["<= 0.02", "<= 0.05", "<= 0.3"]
    assert (result.metrics["exposed_face_rate"].value, result.metrics["exposed_face_rate"].n) == (1, 8)
