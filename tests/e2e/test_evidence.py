"""Finding the frame that failed, and a metric of the user's own."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from veilwing import InputError, Metric, RunOptions, load_scenario, replay, run
from veilwing.scenarios.experiments.regression.baselines import load_result, save_baseline
from veilwing.scenarios.experiments.regression.detection import regressions
from veilwing.scenarios.scoring.estimates import exact

pytestmark = pytest.mark.xdist_group("evidence")
LEAKING_FRAME, FAILING_FRAME = 16, 19
# It blacks out everything, except in the right eye of one frame. A later frame makes it fail.
LEAKY = f"""
import itertools

def leaky(seed):
    numbers = itertools.count()
    def anonymize(frame):
        number = next(numbers)
        if number == {FAILING_FRAME}:
            raise RuntimeError
        return [image * (number == {LEAKING_FRAME} and eye == 1) for eye, image in enumerate(frame.images)]
    return anonymize
"""
SCRIPT = """
from veilwing import *

def highest(log):
    return max(-frame.position[2] for frame in log.frames)

def nearest(log):
    return min(abs(frame.people[0][0] - frame.position[0]) for frame in log.frames)

def broken(log):
    return 1 / 0

scenario = Scenario(
    worlds.lab(), [walker([(1.6, 0.4)])], [Takeoff(1.4), Hover(1), Land()],
    [
        ExposedFaces(at_most=0.01),
        Metric("highest_m", highest, at_most=5),
        Metric("nearest", nearest, at_least=2),
        Metric("broken", broken, at_most=1),
        FlightError(at_most=0.3, confidence=0.95),
    ],
    "zed-vga", 5, faults=[Wind(speed=1, at=2)], name="<b>leak",
)
"""


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evidence")
    (folder / "leaky_for_evidence.py").write_text(LEAKY)
    (folder / "script.py").write_text(SCRIPT)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        options = RunOptions(anonymizer="leaky_for_evidence:leaky", record=True)
        return run(folder / "script.py", folder / "run", options), folder / "run"


def test_events_name_the_frame_and_the_eye(flown):
    result, folder = flown
    events = {kind: [each for each in result.events if each.kind == kind] for kind in {e.kind for e in result.events}}
    [leak], [dropped], [fault] = events["exposed_face"], events["dropped_frame"], events["fault"]
    assert (leak.frame, leak.eye, leak.time_s) == (LEAKING_FRAME, 1, pytest.approx(LEAKING_FRAME / 5, abs=0.01))
    exposure = result.metrics["exposed_face_rate"]
    assert exposure.value * exposure.n == pytest.approx(1)
    assert dropped.frame == FAILING_FRAME
    assert (fault.time_s, fault.detail[:4]) == (pytest.approx(2, abs=0.01), "Wind")
    assert events["mode_change"][-1].detail == "Land"
    assert [each.time_s for each in result.events] == sorted(each.time_s for each in result.events)
    assert f"frame {LEAKING_FRAME}, right eye" in result.first_failures[0]
    assert load_result(folder).events == result.events


def test_frames_csv_has_a_row_for_each_frame(flown):
    _, folder = flown
    with (folder / "frames.csv").open() as file:
        rows = list(csv.DictReader(file))
    truth = np.loadtxt(folder / "trajectory-truth.tum")
    assert [float(row["time_s"]) for row in rows] == pytest.approx(truth[:, 0] - truth[0, 0], abs=1e-3)
    assert [float(row["down_m"]) for row in rows] == pytest.approx(truth[:, 3] + 0.15, abs=0.03)  # under the eye
    assert [int(row["frame"]) for row in rows if row["exposed_faces"] != "0"] == [LEAKING_FRAME]
    assert [int(row["frame"]) for row in rows if row["output"] == "dropped"] == [FAILING_FRAME]


def test_one_click_from_the_failed_criterion_shows_the_exposed_face(flown, page, check_page):
    check_page(flown[1] / "report.html", "<b>leak")
    page.locator("tr", has_text="exposed_face_rate").first.get_by_role("button").click()
    assert f"frame {LEAKING_FRAME}, right eye" in page.locator("#event").inner_text()
    page.wait_for_function("[...document.querySelectorAll('#event img')].every(image => image.naturalWidth > 30)")
    raw, anonymized = page.locator("#event img").all()
    assert raw.is_visible() and raw.get_attribute("src") == anonymized.get_attribute("src")
    assert page.evaluate("document.querySelector('video').currentTime") == pytest.approx(LEAKING_FRAME / 5, abs=0.02)


def test_the_summary_stands_by_itself_and_holds_no_picture(flown):
    text = (flown[1] / "summary.html").read_text(encoding="utf-8")
    assert "<img" not in text and "data:" not in text and "<b>leak" not in text
    assert "1 computer-generated person came into view" in text
    assert "Not met: faces left exposed; nearest; broken." in text
    assert "No requirement was set on naming people by their face" in text


def test_own_metrics_are_judged_and_one_that_raises_does_not_lose_the_flight(flown):
    result, _ = flown
    assert [each.passed for each in result.criteria] == [False, True, False, False, True]
    assert [each.established for each in result.criteria] == [False, False, False, False, True]
    assert result.metrics["highest_m"].value == pytest.approx(1.4, abs=0.1)
    assert result.metrics["nearest"].value == pytest.approx(1.6, abs=0.2)
    assert "The metric broken failed at script.py, line 11: ZeroDivisionError: division by zero" in result.problems


@pytest.mark.long
def test_own_metrics_and_the_vehicles_events_survive_a_replay(flown, tmp_path):
    result, folder = flown
    again = replay(folder, tmp_path, RunOptions(anonymizer="solid"))
    assert again.criteria[1:] == result.criteria[1:]
    of_vehicle = [[e for e in each.events if e.kind in ("fault", "mode_change")] for each in (result, again)]
    assert of_vehicle[0] == of_vehicle[1] != []


@pytest.mark.parametrize(("before_m", "is_regression"), [(1.2, False), (-5, True)])
def test_own_metrics_are_compared_with_the_baseline(flown, tmp_path, before_m, is_regression):
    result, _ = flown
    save_baseline(replace(result, metrics=result.metrics | {"highest_m": exact(before_m)}), tmp_path / "old.json")
    assert json.loads((tmp_path / "old.json").read_text())["events"] == []
    found = regressions(load_result(tmp_path / "old.json"), replace(result, criteria=[result.criteria[1]]))
    assert [each.metric for each in found] == ["highest_m"] * is_regression


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: Metric("two words", len, at_most=1), "one word"),
        (lambda: Metric("ate_m", len, at_most=1), "built-in"),
        (lambda: Metric("mine", 3.0, at_most=1), "without calling it"),
        (lambda: Metric("mine", len), "needs a number"),
        (lambda: Metric("mine", len, at_most=1, confidence=0.95), "one value a run"),
        (lambda: replace(load_scenario("desk"), expect=[Metric("mine", len, at_most=1)] * 2), "one name"),
    ],
)
def test_a_bad_metric_is_explained(make, said):
    with pytest.raises(InputError, match=said):
        make()
