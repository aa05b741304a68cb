"""What a run says about a privacy criterion that had no face to measure."""

import re
from contextlib import closing
from dataclasses import replace

import pytest

from veilwing import ExposedFaces, Land, Pillar, Recall1, RunOptions, Scenario, Takeoff, run, walker, worlds
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.scoring.visibility import VisibilityLog

LOOKING_UP = -35  # degrees; from the floor, this shows the face of someone 2 m away


def scenario_with(cast, pitch=LOOKING_UP, world=None):
    expect = [ExposedFaces(at_most=0.01), Recall1(at_most=0.1)]
    return Scenario(world or worlds.lab(), cast, [Takeoff(1.4), Land()], expect, "zed-vga", 1, camera_pitch=pitch)


def first_frame(scenario):
    with closing(TwinRig(scenario, 0)) as rig:
        return rig.capture()[1]


def explanation(scenario, truth=None, scored=True, required_px=40):
    log = VisibilityLog()
    log.add(truth or first_frame(scenario), scored)
    return log.explain(required_px, scenario.stereo)


def standing(north, facing=180):
    return walker([(north, 0)], facing=facing, watches=False, keeps_off=0)


@pytest.mark.parametrize(
    ("cast", "pitch", "seen", "advice"),
    [
        ([], 0, "the cast is empty", "Add a walker"),
        ([standing(-2)], 0, "0 of 1 person came into view.", "Point the camera at the people"),
        ([standing(2, facing=0)], LOOKING_UP, "1 of 1 person came into view (1 only turned away)", "in front of them"),
        ([standing(2)], 20, "(1 with the face outside the image)", "camera_pitch to 0 instead of 20"),
        ([standing(3), standing(-2)], LOOKING_UP, "1 of 2 people came into view (1 with a visible face)", "1.2 m"),
    ],
)
def test_each_cause_is_named_with_its_remedy(cast, pitch, seen, advice):
    said = explanation(scenario_with(cast, pitch))
    assert seen in said
    assert advice in said
    assert ("largest face" in said) == ("with a visible face" in seen)


def test_a_face_behind_a_pillar_is_called_hidden():
    scenario = scenario_with([standing(4)], -15, worlds.lab().with_props(Pillar(3.4, 0, width=0.25)))
    assert "(1 with the face hidden)" in explanation(scenario)


def test_a_large_face_in_a_dropped_frame_is_not_called_too_small():
    said = explanation(scenario_with([standing(2)]), scored=False, required_px=10)
    assert "dropped or skipped (1 of 1 frames" in said
    assert "Fly" not in said


def test_a_rig_that_labels_only_faces_does_not_claim_that_nobody_was_in_view():
    scenario = scenario_with([standing(2)], pitch=20)
    said = explanation(scenario, replace(first_frame(scenario), people_in_view=None))
    assert said.startswith("the faces of 0 of 1 person came into view")


@pytest.mark.long
def test_a_run_gives_the_largest_face_against_the_size_that_each_criterion_needs(tmp_path):
    result = run(scenario_with([standing(4)], pitch=0), tmp_path, RunOptions(anonymizer="solid"))
    exposure, recall = result.criteria[:2]
    assert exposure.passed and result.metrics["exposed_face_rate_10_to_23_px"].n > 0  # 10 px is enough for that
    width = int(re.search(r"largest face was (\d+) px wide.* and 40 px is needed", recall.note)[1])
    assert not recall.passed
    assert width == pytest.approx(350 * 0.14 / 3.8, abs=3)
    assert "2.5 m with camera='zed-720'" in recall.note
