"""Whole runs, through the command line."""

import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from support.scripts import SHORT

from veilwing import Hover, InputError, RunOptions, load_scenario, run
from veilwing.scenarios.report.folder import report_folder
from veilwing.slam_eval.backends.worker import SlamWorker


def test_among_lab_walks_people_the_default_anonymizer_meets_its_criteria(tmp_path):
    scenario = load_scenario("lab-walk")
    takeoff, _, land = scenario.flight
    result = run(replace(scenario, flight=[takeoff, Hover(3), land], camera_hz=5), tmp_path)
    assert [each.metric for each in result.criteria if not each.passed] == [] and result.passed


@pytest.mark.long
def test_lab_walk_meets_its_figures(veilwing, tmp_path):
    done = veilwing("run", "lab-walk", "--out", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    value = {name: metric["value"] for name, metric in report["metrics"].items()}
    assert (report["format"], report["scenario"], report["passed"], report["problems"]) == (1, "lab-walk", True, [])
    assert value["recall_at_1_raw"] >= 0.8
    assert value["recall_at_1"] <= 0.1
    assert value["chance"] <= 1 / 50
    assert value["exposed_face_rate"] <= 0.01
    assert value["face_rate"] >= 0.9
    assert value["body_recall_at_1_raw"] >= 0.8
    assert done.stdout.startswith("Face protected") and "Body still names people" in done.stdout
    assert value["keypoint_retention"] >= 0.9
    assert 0 < value["ate_m"] <= 0.05
    assert value["tracked_rate"] >= 0.98
    assert value["flight_error_m"] <= 0.1
    assert {attack["gallery"] for attack in report["attacks"]} == {"clear", "anonymized"}
    truth = np.loadtxt(tmp_path / "trajectory-truth.tum")
    assert np.diff(truth[:, 0]) == pytest.approx(0.1)
    assert (truth[:, 3] < -1).sum() >= 150
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "data:video/mp4" in page
    assert not re.search(r'(src|href|poster)="(?!data:)', page)


def test_without_an_anonymizer_the_run_fails(veilwing, tmp_path, check_page):
    (tmp_path / "short.py").write_text(SHORT, encoding="utf-8-sig", newline="\r\n")
    done = veilwing("run", tmp_path / "short.py", "--anonymizer", "none", "--save-frames", "--out", tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    metrics = json.loads((tmp_path / "report.json").read_text())["metrics"]
    assert metrics["recall_at_1"]["value"] >= metrics["recall_at_1_raw"]["value"] > 0.8  # pooling helps an attacker
    assert metrics["exposed_face_rate"]["value"] == metrics["keypoint_retention"]["value"] == 1
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("testcase/failure"))) == ("3", "2", 2)
    assert "<i>[bold]short" in done.stdout
    check_page(tmp_path / "report.html", "<i>[bold]short")
    assert cv2.imread(str(tmp_path / "raw/000000.png")).shape == (720, 1280, 3)
    assert len(list((tmp_path / "anonymized").iterdir())) == metrics["tracked_rate"]["n"]


def test_a_run_outlives_its_slam_and_an_empty_room(tmp_path, monkeypatch):
    track = SlamWorker.track

    def dying(worker, frame, depth=None, people=()):
        if frame.time_us > 11_000_000:
            worker._process.kill()
        return track(worker, frame, depth, people)

    monkeypatch.setattr(SlamWorker, "track", dying)
    (tmp_path / "empty.py").write_text(re.sub(r"cast=.*", "cast=[], camera='zed-vga',", SHORT))
    result = run(load_scenario(tmp_path / "empty.py"), tmp_path, RunOptions(anonymizer="solid"))
    assert [verdict.passed for verdict in result.criteria] == [False] * 3
    assert "SLAM on anonymized frames crashed" in result.problems[0]
    assert 0 < result.metrics["tracked_rate"].value < 1
    assert result.problems[0] in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.long
def test_a_flight_without_a_single_frame_fails_with_a_report(tmp_path):
    (tmp_path / "blind.py").write_text(
        re.sub(r"cast=.*", "cast=[], camera='zed-vga', faults=[DroppedFrames()],", SHORT)
    )
    result = run(load_scenario(tmp_path / "blind.py"), tmp_path, RunOptions(anonymizer="solid"))
    assert [verdict.passed for verdict in result.criteria] == [False] * 3
    assert "0 of 3 criteria met" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["lab-wlak"], "Did you mean 'lab-walk'?"),
        (["missing.py"], "no scenario script at missing.py"),
        (["lab-walk", "--set", "camera=zed720"], "Did you mean 'zed-720'?"),
        (["lab-walk", "--set", "camera_hz=fast"], "takes a number"),
        (["lab-walk", "--set", "portraits=~photos"], "~photos is not a folder"),
        (["lab-walk", "--anonymizer", "blurr"], "Did you mean 'blur'?"),
        (["lab-walk", "--models", "nowhere"], "nowhere does not exist"),
    ],
)
def test_bad_usage_gets_one_line(veilwing, words, said):
    done = veilwing("run", *words)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert said in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("Land()]", "Land(]", "line 7"),
        ("Takeoff", "Takeof", "line 7: NameError"),
        ("scenario =", "plan =", "must set a variable"),
        ("worlds.lab()", "worlds.lab", "worlds.lab()"),
        ("cast=[", "cast=[crowd(2), ", "*crowd(n)"),
        ("Land()", "GoTo(9, 0), Land()", "The flight leaves the lab's open space"),
        ("Takeoff(1.4)", "Takeoff(6)", "a height of 6 m, but the lab's limit is 3.2 m"),
        ("Land()", "GoTo(1, 0, height=4.5), Land()", "a height of 4.5 m, but the lab's limit is 3.2 m"),
        ("(1.9, 0.6)", "(1.9, 6)", "person 2 leaves"),
        ("Land()", "GoTo(float('nan'), 0), Land()", "not a finite number"),
        ('"<i>[bold]short"', "7", "name must be text"),
        ("at_most=0.1", "at_most=10", "write 10% as 0.1"),
    ],
)
def test_a_broken_script_is_explained(tmp_path, old, new, said):
    (tmp_path / "mine.py").write_text(SHORT.replace(old, new))
    with pytest.raises(InputError, match=f"mine.py.*{re.escape(said)}"):
        load_scenario(tmp_path / "mine.py")


def test_a_missing_system_library_gets_the_command_that_installs_it(veilwing, tmp_path):
    done = veilwing("run", "lab-walk", "--out", tmp_path, GLCONTEXT_LINUX_LIBEGL="libmissing.so")
    assert (done.returncode, done.stderr.count("\n")) == (3, 1)
    assert "apt-get install libegl1" in done.stderr


def test_an_earlier_run_survives_a_failed_one_and_leaves_no_stale_frames(tmp_path):
    (tmp_path / "raw").mkdir()
    old = json.dumps(dict.fromkeys(["format", "scenario", "rig", "metrics"]))
    for name in ("report.json", "raw/000900.png", "raw/notes.txt"):
        (tmp_path / name).write_text(old)
    with pytest.raises(KeyboardInterrupt), report_folder(tmp_path, "scenario") as folder:
        (folder / "report.json").write_text("half")
        raise KeyboardInterrupt
    assert (tmp_path / "report.json").read_text() == old
    with report_folder(tmp_path, "scenario") as folder:
        (folder / "report.json").write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.rglob("*.*")} == {"report.json": "new", "notes.txt": old}


@pytest.mark.parametrize("name", ["report.json", "raw/000777.png", "junit.xml", "report.html", "flight.mp4"])
def test_files_that_are_not_from_a_run_are_never_replaced(tmp_path, name):
    (tmp_path / "raw").mkdir()
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="not from a Veilwing run"), report_folder(tmp_path, "scenario"):
        pass
    assert (tmp_path / name).read_text() == "{}"


def test_a_review_may_lie_beside_the_footage(tmp_path):
    (tmp_path / "flight.mp4").write_text("mine")
    with report_folder(tmp_path, "tracks", "tracks.json") as folder:
        (folder / "review.html").write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"flight.mp4": "mine", "review.html": "new"}


def test_a_script_can_import_a_file_beside_it(tmp_path):
    (tmp_path / "our_heights.py").write_text("HEIGHT = 2.2")
    (tmp_path / "mine.py").write_text("from our_heights import HEIGHT\n" + SHORT.replace("1.4", "HEIGHT"))
    assert load_scenario(tmp_path / "mine.py").flight[0].height == 2.2


def test_list_names_the_built_in_scenarios(veilwing):
    assert re.search(r"^lab-walk +A loop", veilwing("list").stdout, re.M)


def test_the_manuals_example_is_a_scenario(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/scenarios.md").read_text(encoding="utf-8")
    (tmp_path / "my_patrol.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    assert load_scenario(tmp_path / "my_patrol.py").name == "my-patrol"
