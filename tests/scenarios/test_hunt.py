"""The search for leaks."""

import json
from dataclasses import replace
from importlib.resources import files
from itertools import product

import cv2
import numpy as np
import pytest

from veilwing.anonymizer.footage.planning.search import search
from veilwing.core.pose import Pose
from veilwing.scenarios.experiments.hunt.result import Trial, envelope
from veilwing.scenarios.experiments.hunt.staging import Conditions, nearest_feasible, ranges_for, script
from veilwing.scenarios.experiments.hunt.trials import Outcome
from veilwing.scenarios.loading import load_scenario


@pytest.mark.long
def test_it_finds_a_leak_and_writes_a_script_that_shows_the_same_one(veilwing, short_script, tmp_path, check_page):
    (named := tmp_path / "named.py").write_text(short_script.read_text().replace("', 5)", "', 5, name='<u>hop')"))
    done = veilwing("hunt", named, "--anonymizer", "none", "--trials", 2, "--out", tmp_path / "hunt")
    assert done.returncode == 1, done.stdout + done.stderr
    [worst] = [
        each
        for each in json.loads((tmp_path / "hunt/report.json").read_text())["trials"]
        if each["script"] == "case-1.py"
    ]
    assert worst["verdict"] == "named"
    check_page(tmp_path / "hunt/report.html", "<u>hop")
    done = veilwing("run", tmp_path / "hunt/case-1.py", "--anonymizer", "none", "--out", tmp_path / "run")
    assert done.returncode == 1, done.stdout + done.stderr
    exposure = json.loads((tmp_path / "run/report.json").read_text())["metrics"]["exposed_face_rate"]
    assert (exposure["value"], exposure["n"]) == (1, worst["outcome"]["sightings"])


def test_a_trial_is_staged_for_the_scenarios_own_vehicle_and_its_camera_mount(tmp_path):
    f550 = (files("veilwing.sim.vehicle") / "airframes/f550.toml").read_text()
    (vehicle := tmp_path / "mine.toml").write_text(f550.replace("[0.12, 0.0, -0.15]", "[0.3, 0.2, -0.4]"))
    trial = Conditions(distance=2, yaw=0, pitch=30, light=1, speed=0, occlusion=0, who="person-548")
    (case := tmp_path / "case.py").write_text(script(trial, replace(load_scenario("desk"), vehicle=vehicle), 1.2))
    staged = load_scenario(case)
    assert staged.vehicle == vehicle
    camera = Pose.at((0, 0, -staged.flight[0].height)) @ staged.stereo.eyes[0]
    north, east = staged.cast[0].route[0]
    face = camera.inverse().apply(np.array([north - 0.12, east, -1.2]))  # it is that far ahead of the body's axis
    assert face == pytest.approx([staged.stereo.baseline_m / 2, 0, 2], abs=0.01)


@pytest.mark.parametrize("name", ["lab-walk", "corridor", "yard-patrol"])
@pytest.mark.long
def test_every_corner_of_the_search_can_be_staged(name, tmp_path):
    scenario = load_scenario(name)
    ranges = ranges_for(scenario, whole_people=True)
    for distance, pitch in product(ranges["distance"], (0, *ranges["pitch"])):
        trial = nearest_feasible(Conditions(distance, 180, pitch, 1, 0, 0, "person-548"), scenario, 1.6)
        (case := tmp_path / "case.py").write_text(script(trial, scenario, 1.6, whole_people=True))
        assert "exposed_person_rate" in [each.metric for each in load_scenario(case).expect]


def test_a_person_who_is_left_raw_is_a_leak_though_no_face_shows():
    missed, held = (Outcome(0, 0, False, False, 0, 10, exposed) for exposed in (4, 0))
    assert (missed.verdict, held.verdict) == ("exposed", "held") and missed.danger > held.danger


def test_the_envelope_ends_where_the_leaks_begin():
    trials = [
        Trial(Conditions(1, yaw, 0, light, 0, 0, ""), None, "exposed" if yaw > 0.7 or light < 0.2 else "held")
        for yaw, light in np.random.default_rng(0).random((200, 2))
    ]
    found = envelope(trials, ["yaw", "light"])
    assert [*found["yaw"], *found["light"]] == pytest.approx([0, 0.7, 0.2, 1], abs=0.04)
    assert envelope([trial for trial in trials if trial.leaked], ["yaw"]) is None


@pytest.mark.parametrize("light", [0.04, 0.1, 2.6])
def test_faces_in_the_dark_and_in_glare_are_found_in_flight_and_in_files(gallery, detector, light):
    rng = np.random.default_rng(0)
    for face in gallery[:12]:
        small = cv2.resize(face.image, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA)
        dark = (light * small + rng.normal(0, 1.5, small.shape)).round().clip(0, 255).astype(np.uint8)
        nose = 0.6 * face.points[2]
        for found in (detector(dark), search(detector, dark, thorough=False).faces):
            assert any((each.box[:2] < nose).all() and (nose < each.box[2:]).all() for each in found)


@pytest.mark.parametrize(("posture", "seated", "gesture"), [("seated", True, None), ("cough", False, "cough")])
def test_a_trial_is_staged_with_its_headgear_and_posture(tmp_path, posture, seated, gesture):
    scenario, wanted = load_scenario("desk"), Conditions(2, 0, 0, 1, 1.0, 0, "person-548", "helmet", posture)
    (case := tmp_path / "case.py").write_text(script(nearest_feasible(wanted, scenario, 1.2), scenario, 1.2))
    [person] = load_scenario(case).cast
    assert (person.attire.wears, person.seated, person.gesture) == (("helmet",), seated, gesture)
