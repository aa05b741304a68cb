"""`--sim airsim`: our requests beside those of the published clients, whole runs, and what Unreal is given."""

import json
import re
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from threading import Event

import cv2
import numpy as np
import pytest
import trimesh

from veilwing import RigError, load_scenario, walker, worlds
from veilwing.core.camera import CAMERAS
from veilwing.core.pose import Pose
from veilwing.scenarios.rigs.airsim.level import world_is_spawned
from veilwing.scenarios.rigs.airsim.rig import AirSimRig
from veilwing.scenarios.rigs.autopilots import built_in
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.sim.airsim.assets import person_asset
from veilwing.sim.airsim.client import AirSim, Picture
from veilwing.sim.airsim.rpc import Caller, Listener
from veilwing.sim.airsim.structs import ImageType
from veilwing.sim.people.portrait import load_portraits
from veilwing.sim.sensors.camera import StereoRig

pytestmark = pytest.mark.xdist_group("another server")
POSE = Pose(np.array([1.0, 2, 3]), np.eye(3))


@contextmanager
def listening(**answers):
    """A server that notes each call's arguments. It answers with an empty list unless told otherwise."""
    heard, stop = {}, Event()

    def serve():
        while not stop.is_set():
            for request in listener.requests(0.01):
                heard[request.name] = request.arguments
                request.reply(answers.get(request.name, []))

    with closing(Listener(0)) as listener, ThreadPoolExecutor(1) as pool:
        pool.submit(serve)
        try:
            yield listener.port, heard
        finally:
            stop.set()


@pytest.fixture(scope="module")
def address(serving, short_script):
    with serving(short_script) as port:
        yield f"127.0.0.1:{port}"


@pytest.mark.parametrize(("package", "version"), [("airsim", 1), ("cosysairsim", 4)])
def test_our_requests_are_those_of_the_published_clients(package, version):
    airsim = __import__(package)
    answers = {"getMinRequiredClientVersion": version, "simGetVehiclePose": {}, "simSetObjectPose": True}
    with (
        listening(**answers, simGetCameraInfo={"fov": 90}) as (port, heard),
        closing(AirSim(f"127.0.0.1:{port}")) as ours,
    ):
        ours.height_of("Guest", "front_left")
        ours.pictures([("front_left", ImageType.SCENE), ("front_right", ImageType.SEGMENTATION)])
        ours.field_of_view_deg("front_left")
        ours.move_vehicle(POSE)
        ours.move("Guest", POSE)
        ours.spawn("Guest", "Asset", POSE, True)
        mine = dict(heard)
        heard.clear()
        client, pose = airsim.MultirotorClient(port=port), airsim.Pose(airsim.Vector3r(1, 2, 3))
        client.getMinRequiredClientVersion()
        client.simGetVehiclePose()
        client.simAddDetectionFilterMeshName("front_left", airsim.ImageType.Scene, "Guest")
        client.simGetDetections("front_left", airsim.ImageType.Scene)
        client.simClearDetectionMeshNames("front_left", airsim.ImageType.Scene)
        kinds = {"front_left": airsim.ImageType.Scene, "front_right": airsim.ImageType.Segmentation}
        client.simGetImages([airsim.ImageRequest(name, kind, False, False) for name, kind in kinds.items()])
        client.simGetCameraInfo("front_left")
        client.simSetVehiclePose(pose, True)
        client.simSetObjectPose("Guest", pose)
        client.simSpawnObject("Guest", "Asset", pose, airsim.Vector3r(1, 1, 1), False, True)
    assert mine == heard


def test_colosseums_arrays_are_sent_and_read_in_the_order_of_its_source():
    picture = [bytes([1, 2, 3]), [], [4, 5, 6], "front_left", [1, 0, 0, 0], 0, "", False, False, 1, 1, 0]
    answers = {"getMinRequiredClientVersion": 1, "simGetImages": [picture]}
    with listening(**answers) as (port, heard), closing(AirSim(f"127.0.0.1:{port}")) as ours:
        ours.move_vehicle(POSE)
        [found] = ours.pictures([("front_left", ImageType.SEGMENTATION)])
    assert heard["simSetVehiclePose"] == [[[1, 2, 3], [1, 0, 0, 0]], True, ""]
    assert heard["simGetImages"] == [[["front_left", 5, False, False]], "", False]
    assert (found.pixels.tolist(), found.eye.position.tolist()) == ([[[1, 2, 3]]], [4, 5, 6])


def test_cosys_airsims_rgb_becomes_bgr():
    picture = [bytes([1, 2, 3]), [], [0, 0, 0], "", [1, 0, 0, 0], 0, "", False, False, 1, 1, 0]
    answers = {"getMinRequiredClientVersion": 4, "simGetVehiclePose": {}, "simGetImages": [picture]}
    with listening(**answers) as (port, _), closing(AirSim(f"127.0.0.1:{port}")) as ours:
        assert ours.pictures([("0", ImageType.SCENE)])[0].pixels.tolist() == [[[3, 2, 1]]]


def test_objects_are_placed_in_the_frame_that_the_cameras_report():
    vehicle = {"simGetVehiclePose": [[0, 0, -1], [1, 0, 0, 0]], "simGetObjectPose": [[0, 0, -0.75], [1, 0, 0, 0]]}
    answers = {"getMinRequiredClientVersion": 1, "listVehicles": ["Drone"], "simSetObjectPose": True, **vehicle}
    with listening(**answers) as (port, heard), closing(AirSim(f"127.0.0.1:{port}")) as ours:
        ours.find_start()
        ours.move("Guest", POSE)
    assert heard["simSetObjectPose"][1][0] == [1, 2, 3.25]


def test_nothing_is_spawned_in_a_project_that_lacks_our_assets(short_script):
    answers = {"getMinRequiredClientVersion": 1, "getSettingsString": "{}", "simListAssets": ["Cube"]}
    with (
        listening(**answers) as (port, heard),
        closing(AirSim(f"127.0.0.1:{port}")) as airsim,
        pytest.raises(RigError, match=r"lacks the asset Veilwing_\w+ and 6 more"),
    ):
        AirSimRig(load_scenario(short_script), 0, None, built_in(), airsim)
    assert "simSpawnObject" not in heard


@pytest.mark.parametrize(
    ("actor_id", "is_placed"),
    [
        ("Veilwing_lab_2", True),
        ("StaticMeshActor_0", True),
        ("StaticMeshActor_0", False),
        ("Veilwing_lab_annex", False),
    ],
)
@pytest.mark.long
def test_the_world_is_spawned_only_in_a_level_without_it_whatever_its_actors_id(
    address, short_script, monkeypatch, actor_id, is_placed
):
    call, level = Caller.__call__, [actor_id]

    def as_in_unreal(caller, name, *arguments):
        if name == "simSpawnObject" and arguments[1] == "Veilwing_lab":
            level.append(arguments[0])
            return arguments[0]
        if name == "simDestroyObject" and arguments[0] in level:
            return level.remove(arguments[0])
        reply = call(caller, name, *arguments)
        if name == "simListSceneObjects":
            return [each for each in reply if each != "Veilwing_lab"] + [
                each for each in level if re.fullmatch(arguments[0], each)
            ]
        if name == "simGetImages" and not is_placed:
            return [each | {"image_data_float": [65504.0] * len(each["image_data_float"])} for each in reply]
        return [*reply, "Veilwing_lab"] if name == "simListAssets" else reply

    monkeypatch.setattr(Caller, "__call__", as_in_unreal)
    scenario = replace(load_scenario(short_script), cast=[])
    with closing(AirSim(address)) as airsim, closing(AirSimRig(scenario, 0, None, built_in(), airsim)):
        assert level == ([actor_id] if is_placed else [actor_id, "Veilwing_lab"])
    assert level == [actor_id]


@pytest.mark.parametrize("make", [worlds.lab, worlds.street, worlds.plaza])
@pytest.mark.long
def test_a_world_is_told_from_the_others_by_depth_and_half_of_it_is_refused(make):
    camera = CAMERAS["zed-vga"]
    eye = camera.eyes[0]
    with closing(StereoRig(camera, make(), np.random.default_rng(0))) as stereo:
        depth = stereo.view(eye, [], with_depth=True).depth.astype(np.float16).astype(np.float32)  # as AirSim's
    for other in (worlds.lab, worlds.street, worlds.plaza):
        assert world_is_spawned(Picture(depth, eye), camera, other(), Pose.at()) == (other is make)
    lowered = Pose.at((0, 0, 0.4))
    assert world_is_spawned(Picture(depth, lowered @ eye), camera, make(), lowered)
    depth[:, :336] = 1
    with pytest.raises(RigError, match="--own-level"):
        world_is_spawned(Picture(depth, eye), camera, make(), Pose.at())


def test_other_cameras_than_the_scenarios_are_refused(address, short_script):
    with closing(AirSim(address)) as airsim, pytest.raises(RigError, match="is 672x376, not 1280x720"):
        AirSimRig(load_scenario(short_script).with_settings(["camera=zed-720"]), 0, None, built_in(), airsim)


@pytest.mark.parametrize("as_cosys", [False, True])
@pytest.mark.long
def test_airsims_ground_truth_agrees_with_the_twins_own(address, short_script, monkeypatch, as_cosys):
    call = Caller.__call__
    monkeypatch.setattr(
        Caller, "__call__", lambda *words: 4 if as_cosys and words[1] == "getMinRequiredClientVersion" else call(*words)
    )
    scenario = replace(load_scenario(short_script), cast=[walker([(3.4, 0.3)])])
    with closing(AirSim(address)) as airsim, closing(AirSimRig(scenario, 3, None, built_in(), airsim)) as rig:
        frame, truth = rig.capture()
        bodies = rig.person_annotations()
    with closing(TwinRig(replace(scenario, sensors="ideal"), 3)) as twin:
        own_frame, own = twin.capture()
        own_bodies = twin.person_annotations()
    assert truth.left_eye.matrix() == pytest.approx(own.left_eye.matrix(), abs=1e-6)
    assert np.mean(cv2.absdiff(frame.images[1], own_frame.images[1])) < 3
    for [seen], [exact] in zip(truth.sightings, own.sightings, strict=True):
        assert (seen.person, seen.box) == (exact.person, pytest.approx(exact.box, abs=2))
        assert seen.points == pytest.approx(exact.points, abs=0.1)
    for [body], [exact_body] in zip(bodies, own_bodies, strict=True):
        assert body.person == exact_body.person
        assert body.joints == pytest.approx(exact_body.joints, abs=0.1)
        assert body.billboard == pytest.approx(exact_body.billboard, abs=0.1)
        for part, least_iou in (("mask", 0.95), ("head", 0.85)):
            masks = np.zeros((2, *frame.images[0].shape[:2]), bool)
            for mask, each in zip(masks, (body, exact_body)):
                mask[each.window] = getattr(each, part)
            assert masks.all(axis=0).sum() > least_iou * masks.any(axis=0).sum()
    assert [each.person for each in truth.people_in_view] == [each.person for each in own.people_in_view]
    actors = [person_asset(load_portraits()[exact.person].name, "actor")]
    with closing(AirSim(address)) as airsim, closing(AirSimRig(scenario, 3, None, built_in(), airsim, actors)) as rig:
        [guessed] = rig.capture()[1].sightings[1]
        assert rig.person_annotations() is None
    assert guessed.points == pytest.approx(exact.points, abs=4)
    assert guessed.box == pytest.approx(exact.box, abs=5)


@pytest.mark.long
def test_a_run_with_the_users_actors_says_what_it_could_not_measure(veilwing, address, short_script, tmp_path):
    actors = [word for each in load_portraits()[:2] for word in ("--actor", person_asset(each.name, "actor"))]
    words = ["--sim", "airsim", "--airsim", address, *actors, "--anonymizer", "none", "--out", tmp_path]
    done = veilwing("run", short_script, *words)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (done.returncode, [each["passed"] for each in report["criteria"]]) == (1, [False, True, True])
    assert report["criteria"][0]["note"].startswith("not measured: an actor's face")
    assert report["caveats"]["recall_at_1"].startswith("coarser")
    assert report["metrics"]["chance"]["n"] == 98


def test_without_an_airsim_the_run_says_so(veilwing, short_script, tmp_path):
    with closing(Listener(0)) as gone:
        pass
    done = veilwing("run", short_script, "--sim", "airsim", "--airsim", f"127.0.0.1:{gone.port}", "--out", tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (3, 1)
    assert "No AirSim answers" in done.stderr


def glb_parts(path):
    """Points, texture positions and the texture, read by glTF's specification and without our writer's library."""
    stored = path.read_bytes()
    assert struct.unpack("<4sII", stored[:12]) == (b"glTF", 2, len(stored))
    end = 20 + struct.unpack("<I", stored[12:16])[0]
    tree, data = json.loads(stored[20:end]), stored[end + 8 :]

    def viewed(holder):
        view = tree["bufferViews"][holder["bufferView"]]
        return data[view["byteOffset"] :][: view["byteLength"]]

    [mesh] = tree["meshes"]
    assert mesh["name"] == path.stem
    named = mesh["primitives"][0]["attributes"]
    points, uv = (np.frombuffer(viewed(tree["accessors"][named[each]]), "<f4") for each in ("POSITION", "TEXCOORD_0"))
    texture = cv2.imdecode(np.frombuffer(viewed(tree["images"][0]), np.uint8), cv2.IMREAD_COLOR)
    return points.reshape(-1, 3), uv.reshape(-1, 2), texture


@pytest.mark.long
def test_the_export_has_upright_people_with_their_faces_and_matching_settings(
    veilwing, gallery, short_script, tmp_path
):
    (tmp_path / "faces").mkdir()
    for number in (0, 1):
        cv2.imwrite(str(tmp_path / f"faces/é {number}.png"), gallery[number].image)
    done = veilwing("export", short_script, "--set", f"portraits={tmp_path / 'faces'}", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("assets/Veilwing_*.glb"))) == 1 + 2 * 3
    for path in tmp_path.glob("assets/*.glb"):
        [shape] = trimesh.load(path, process=False).geometry.values()
        assert np.linalg.norm(shape.vertex_normals, axis=1) == pytest.approx(1, abs=1e-3)
    room = glb_parts(tmp_path / "assets/Veilwing_lab.glb")[0]
    assert [*room.min(axis=0), *room.max(axis=0)] == pytest.approx([-3.6, 0, -4.4, 6.8, 3.2, 4.4], abs=0.01)
    points, uv, texture = glb_parts(tmp_path / f"assets/{person_asset('é 0.png', 'face')}.glb")
    nose = points[:, 0].argmax()
    assert points[nose] == pytest.approx([0.03, -0.04, 0], abs=0.02)
    assert uv[points[:, 1].argmin(), 1] > uv[nose, 1] > uv[points[:, 1].argmax(), 1]  # chin below nose below brow
    assert texture[64, 64, 2] > texture[64, 64, 0] + 20  # skin is more red than blue
    versions = [json.loads(path.read_text())["SettingsVersion"] for path in tmp_path.glob("settings-*.json")]
    assert versions == [2.0] * 3  # Cosys-AirSim's minimum; the other two accept anything from 1.2
    for name, over_serial in (("sitl", False), ("hitl", True)):
        [vehicle] = json.loads((tmp_path / f"settings-{name}.json").read_text())["Vehicles"].values()
        assert (vehicle["VehicleType"], vehicle["UseSerial"]) == ("PX4Multirotor", over_serial)
        assert vehicle["Cameras"]["front_right"]["Y"] == -vehicle["Cameras"]["front_left"]["Y"] == 0.06
