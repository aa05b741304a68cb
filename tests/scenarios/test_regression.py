"""`veilwing compare` and `baseline`, on the committed baseline of lab-walk."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from veilwing import InputError
from veilwing.scenarios.experiments.regression.baselines import load_result, save_baseline
from veilwing.scenarios.experiments.regression.detection import regressions
from veilwing.scenarios.runner.suite_run import SuiteRun
from veilwing.scenarios.scoring.estimates import Estimate

BASELINES = Path(__file__).parents[1] / "suite/baselines"
BASELINE = BASELINES / "lab-walk.json"


def shifted(metric, by, **changes):
    result = load_result(BASELINE)
    old = result.metrics[metric]
    new = Estimate(old.value + by, old.low + by, old.high + by, old.n)
    return replace(result, metrics=result.metrics | {metric: new}, **changes)


@pytest.mark.parametrize(
    ("metric", "noise", "fault"),
    [
        ("recall_at_1", 0.03, 0.2),
        ("exposed_face_rate", 0.002, 0.007),
        ("face_rate", -0.01, -0.04),
        ("keypoint_retention", -0.005, -0.03),
        ("ate_m", 0.015, 0.035),
        ("tracked_rate", -0.01, -0.2),
    ],
)
def test_a_figure_must_be_worse_by_more_than_noise(metric, noise, fault):
    found = [regressions(load_result(BASELINE), shifted(metric, by)) for by in (noise, fault, -fault)]
    assert [[each.metric for each in some] for some in found] == [[], [metric], []]


def test_another_seed_is_allowed_its_intervals():
    assert not regressions(load_result(BASELINE), shifted("exposed_face_rate", 0.007, seed=1))
    assert regressions(load_result(BASELINE), shifted("exposed_face_rate", 0.3, seed=1))


@pytest.mark.parametrize(
    ("position", "repeats"), [("GPS", True), ("RTK GPS", True), ("SLAM on the anonymized frames alone", False)]
)
def test_a_flight_that_repeats_exactly_is_not_allowed_its_intervals(position, repeats):
    rig = load_result(BASELINE).rig | {"position": position}
    before, after = (shifted("exposed_face_rate", by, rig=rig) for by in (0, 0.007))
    assert bool(regressions(before, after)) == repeats


def test_the_summary_is_added_to_and_holds_text_as_text(veilwing, tmp_path):
    worse = shifted("face_rate", -0.05)
    save_baseline(replace(worse, rig=worse.rig | {"anonymizer": "a|b <img src=x>\n# [c](d)"}), tmp_path / "run.json")
    (tmp_path / "run.json").write_text((tmp_path / "run.json").read_text(), "utf-8-sig", newline="\r\n")
    (summary := tmp_path / "summary.md").write_text("Earlier\n")
    done = veilwing("compare", BASELINE, tmp_path / "run.json", GITHUB_STEP_SUMMARY=str(summary))
    assert (done.returncode, done.stdout.splitlines()[-1].split(":")[0]) == (1, "Regression in face_rate")
    assert summary.read_text().startswith("Earlier\n### lab-walk: regression\n")
    assert r"| a\|b \<img src=x\> \# \[c\](d) |" in summary.read_text()


def test_a_baseline_is_small_and_replaces_only_its_own_kind(veilwing, tmp_path):
    assert veilwing("baseline", BASELINE, "-o", tmp_path / "new/a.json").returncode == 0
    assert (tmp_path / "new/a.json").read_text() == BASELINE.read_text() and BASELINE.stat().st_size < 6500
    (tmp_path / "notes.json").write_text(json.dumps({"mine": 1}))
    for taken, said in (("new/a.json", "baseline of lab-walk"), ("notes.json", "not the report"), ("new", "a folder")):
        with pytest.raises(InputError, match=said):
            save_baseline(load_result(BASELINES / "desk.json"), tmp_path / taken)
    with pytest.raises(InputError, match="two scenarios"):
        regressions(load_result(BASELINE), load_result(BASELINES / "desk.json"))


@pytest.mark.parametrize(
    ("metric", "value", "seeds_on"), [("recall_at_1", 0.4, 1), ("exposed_face_rate", 0.1, 1), ("ate_m", None, 0)]
)
def test_the_wide_intervals_of_one_person_hide_no_leak(metric, value, seeds_on):
    desk = load_result(BASELINES / "desk.json")
    worse = replace(desk, seed=desk.seed + seeds_on, metrics=desk.metrics | {metric: Estimate(value, 0, 1, 50)})
    assert [each.metric for each in regressions(desk, worse)] == [metric]


BUILT_IN, YUNET_N = "YuNet built into yuface 2023.5.1", "YuNet from yunet_n_dynamic.onnx (sha256 104ee26c71d5)"
DLIB, OTHER = "dlib ResNet (face-recognition-models 0.3.0)", "mobilefacenet (sha256 0123456789ab)"
HIL = {"slam on raw frames": "orbslam3", "autopilot": "pixhawk"}


def with_rig(**parts):
    """A part that is None is left out."""
    result = load_result(BASELINE)
    rig = result.rig | {"detector": BUILT_IN, "aligner": BUILT_IN, "recognizers": DLIB} | parts
    return replace(result, rig={part: name for part, name in rig.items() if name is not None})


@pytest.mark.parametrize(
    ("before", "after", "incomparable"),
    [
        ({}, {"recognizers": f"{DLIB}, {OTHER}"}, {"recall_at_1"}),
        ({"recognizers": f"{DLIB}, {OTHER}"}, {}, {"recall_at_1"}),
        ({"recognizers": OTHER}, {"recognizers": OTHER.replace("0123", "ffff")}, {"recall_at_1"}),
        ({"recognizers": f"{DLIB}, {OTHER}"}, {"recognizers": f"renamed (sha256 0123456789ab), {DLIB}"}, set()),
        ({}, {"aligner": YUNET_N}, {"recall_at_1", "face_rate"}),
        ({"aligner": None}, {"aligner": None, "detector": YUNET_N}, {"recall_at_1", "face_rate"}),
        ({"aligner": None, "detector": "YuNet built into yuface (sha256 4fe22750b3c6)"}, {}, set()),
        ({}, {"detector": YUNET_N, **HIL}, set()),
        ({}, {"detector": YUNET_N, "aligner": None, **HIL}, set()),
        ({}, {"detector": "the anonymizer's own", "anonymizer": "frosted:Frosted"}, set()),
    ],
)
def test_figures_from_different_attackers_are_not_compared(before, after, incomparable):
    found = regressions(with_rig(**before), with_rig(**after))
    assert {(each.metric, each.comparable) for each in found} == {(metric, False) for metric in incomparable}


def test_other_figures_are_still_compared_when_the_attackers_differ():
    worse = shifted("keypoint_retention", -0.05, rig=with_rig(recognizers=OTHER).rig)
    assert [each.metric for each in regressions(with_rig(), worse) if each.comparable] == ["keypoint_retention"]


@pytest.mark.parametrize(
    ("parts", "code", "said", "headline"),
    [
        ({"recognizers": OTHER}, 1, "Not comparable in recall_at_1: the recognisers differ.", "not comparable"),
        ({"detector": YUNET_N}, 0, "Not like for like: the anonymizer's detectors differ.", "another detector"),
    ],
)
def test_compare_says_which_models_differ(veilwing, tmp_path, parts, code, said, headline):
    save_baseline(with_rig(), tmp_path / "a.json")
    save_baseline(with_rig(**parts), tmp_path / "b.json")
    done = veilwing("compare", tmp_path / "a.json", tmp_path / "b.json", "--summary", tmp_path / "summary.md")
    assert done.returncode == code and said in done.stdout and "No regression" not in done.stdout
    assert (tmp_path / "summary.md").read_text().startswith(f"### lab-walk: {headline}")


def test_a_test_fails_on_other_attackers_and_warns_of_another_detector(tmp_path):
    def flown(**parts):
        return SuiteRun(**vars(with_rig(**parts)), report=tmp_path, _beside=tmp_path, _updates_baselines=False)

    save_baseline(with_rig(), tmp_path / "a.json")
    with pytest.raises(AssertionError, match="Not comparable"):
        flown(recognizers=OTHER).assert_no_regression("a.json")
    with pytest.warns(UserWarning, match="detectors differ"):
        flown(detector=YUNET_N).assert_no_regression("a.json")
