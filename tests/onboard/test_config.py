from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest

from veilwing.anonymizer.body.person import Person, Pose2D
from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.detection.detector import load_detector
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.anonymizer.methods.factory import load_method
from veilwing.anonymizer.models import runtime
from veilwing.anonymizer.models.providers import engine_folder, session_providers, use_provider
from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS, open_network
from veilwing.anonymizer.pipeline import Anonymizer
from veilwing.core.errors import InputError, RigError
from veilwing.core.frames import RawFrame
from veilwing.hil.config import load_config
from veilwing.hil.transport.websocket import link_token

EXAMPLE = Path(__file__).parents[2] / "deploy/onboard.toml"
YARD_PATROL = Path(__file__).parents[2] / "scenarios/library/yard_patrol.plan"
ON_SLAM = "[autopilot]\nposition = 'slam'\n[camera]\nsource = '/dev/video0'\nfocal_px = 350\n"


def test_a_file_from_windows_is_read_alike_and_its_paths_count_from_its_folder(tmp_path):
    (tmp_path / "a.toml").write_text(EXAMPLE.read_text())
    (tmp_path / "b.toml").write_bytes(EXAMPLE.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    config = load_config(tmp_path / "b.toml")
    assert config == load_config(tmp_path / "a.toml")
    assert (config.camera.source, config.camera.calibration) == ("/dev/video0", tmp_path / "SN12345.conf")


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("[camera]\nsorce = 1", "`sorce`"),
        ("[camera", "line 1|end of document"),
        ("[camera]\nrate_hz = nan", "camera.rate_hz"),
        ("[camera]\ncalibration = 7", "camera.calibration"),
        ("[anonymizer]\nmethod = 'none'", "raw frames"),
        ("[failsafe]\nstation_lost = 'pray'", "failsafe.station_lost`. Choose from: land, return, hold"),
        ("[anonymizer]\nprovider = 'gpu'", "Choose from: auto, tensorrt, cuda, cpu"),
        ("[anonymizer]\nmethod = 'None'", "raw frames"),
        ("[camera]\nsize = [0, 376]", "camera.size"),
        ("[fence]\nnorth = [3, -3]", "least, most"),
        ("[patrol]\npoints = [[0, 9, 1]]", "east 9.00 m is outside the fence"),
        ("[patrol]\npoints = [[0, 1, 1]]\nplan = 'a.plan'", "points or plan"),
        ("[patrol]\nplan = 'a.plan'", "a.plan: it cannot be read"),
        (f"[patrol]\nplan = '{YARD_PATROL}'", "item 1 .* height 5.00 m is outside the fence"),
        (f"{ON_SLAM}[patrol]\nplan = '{YARD_PATROL}'", "Set patrol.origin = 'takeoff'"),
        ("[autopilot]\nposition = 'slam'\n[camera]\nsource = '/dev/video0'", "stereo camera"),
    ],
)
def test_a_mistake_is_named(tmp_path, toml, cause):
    (tmp_path / "a.toml").write_text(toml)
    with pytest.raises(InputError, match=cause):
        load_config(tmp_path / "a.toml")


def test_a_patrols_plan_is_found_beside_the_file(tmp_path):
    (tmp_path / "a.plan").write_bytes(YARD_PATROL.read_bytes())
    fence = "[fence]\nnorth = [-25, 25]\neast = [-25, 25]\nheight = [1, 15]"
    (tmp_path / "a.toml").write_text(f"{ON_SLAM}[patrol]\nplan = 'a.plan'\norigin = 'takeoff'\n{fence}")
    mission = load_config(tmp_path / "a.toml").read_patrol_plan()
    assert mission.lands and mission.points[2] == pytest.approx((12, -5, 10), abs=0.05)


def test_a_token_is_made_once_for_its_owner_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("VEILWING_TOKEN", raising=False)
    assert link_token(None) == link_token(tmp_path / "veilwing/token")
    assert (tmp_path / "veilwing/token").stat().st_mode & 0o777 == 0o600
    (tmp_path / "empty").touch()
    with pytest.raises(InputError, match="16 or more"):
        link_token(tmp_path / "empty")


@pytest.fixture
def broken_gpu(monkeypatch):
    """An onnxruntime that lists the GPU's providers, and then opens sessions on the CPU."""
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this machine has a GPU")
    listed = ["TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)


def test_a_provider_that_onnxruntime_lacks_is_an_error(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(RigError, match="has no tensorrt"), use_provider("tensorrt"):
        pass


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("provider", ["auto", "cuda"])
def test_a_silent_fall_back_to_the_cpu_is_an_error(broken_gpu, provider):
    with pytest.raises(RigError, match="could not start"), use_provider(provider):
        open_network(SHIPPED_WEIGHTS / "detail.onnx")


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_desktop_takes_cuda_only_if_it_starts(broken_gpu, monkeypatch):
    assert runtime.desktop_provider.__wrapped__() == "cpu"
    monkeypatch.setattr(onnxruntime.InferenceSession, "get_providers", lambda _: ["CUDAExecutionProvider"])
    assert runtime.desktop_provider.__wrapped__() == "cuda"


def test_tensorrt_is_asked_for_fp16_and_keeps_its_engines(broken_gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("VEILWING_CACHE", str(tmp_path))
    with use_provider("auto"):
        (first, options), (second, _), _ = session_providers(engine_folder(SHIPPED_WEIGHTS / "detail.onnx"), None)
    assert (first, second) == ("TensorrtExecutionProvider", "CUDAExecutionProvider")
    assert options["trt_fp16_enable"] and options["trt_engine_cache_enable"]
    assert list(tmp_path.glob("*/*")) == [Path(options["trt_engine_cache_path"])]


@pytest.mark.parametrize("name", ["semantic", "proxy"])
def test_a_face_is_painted_with_the_libraries_on_board(face, name):
    anonymizer = Anonymizer(load_detector("yunet", None), load_method(name))
    assert anonymizer(RawFrame(0, (face,))).faces[0][0].surrogate.paintings == 1


def test_a_whole_person_is_replaced_with_the_libraries_on_board(face):
    scene = cv2.resize(
        np.random.default_rng(0).integers(256, size=(30, 50, 3), dtype=np.uint8), (500, 300), None, 0, 0, 0
    )
    anonymizer = load_anonymizer(AnonymizerConfig(region="person", provider="cpu"))
    scene[30:150, 190:310] = face[60:180, 100:220]
    stream = anonymizer.start(0)
    for frame in range(3):  # a pan, which the remembered background follows
        raw = np.roll(scene, 3 * frame, axis=1)
        result = stream(RawFrame(100_000 * frame, (raw,))).frame.images[0]
    assert (result == raw).all(axis=2)[50:130, 215:295].mean() < 0.01
    joints = np.array(
        [(0, 20), (28, 60), (36, 110), (38, 150), (-28, 60), (-36, 110), (-38, 150)]
        + [(14, 145), (16, 215), (18, 285)] * 2
    )
    person = Person(
        np.array([(50.0, 0), (150, 0), (150, 299), (50, 299)]),
        Pose2D(joints + (100.0, 5), 38, np.array([0, 1.0])),
        SurrogateIdentity(0),
    )
    anonymizer.method.cover(scene, [], None, [person]).painted()
    assert person.surrogate.paintings == person.surrogate.syntheses == 1
