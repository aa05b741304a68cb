import json

import cv2
import numpy as np
import pytest

from veilwing.anonymizer.methods.factory import Baseline
from veilwing.anonymizer.pipeline import Anonymizer
from veilwing.anonymizer.privacy.attacks import nearest_neighbour_attack, pooled_attack, retrained_attack
from veilwing.anonymizer.privacy.flicker import flicker, handheld_clip
from veilwing.anonymizer.privacy.realism import kernel_distance
from veilwing.core.errors import InputError
from veilwing.scenarios.experiments.evaluation.methods_under_test import from_output_folder, with_unique_names
from veilwing.scenarios.experiments.evaluation.run import EvaluateOptions, evaluate
from veilwing.sim.sensors.studio import studio_pictures


@pytest.fixture(scope="module")
def people(figures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate") / "<b>people"
    for name, yaw in (("a turned", 0.55), ("b front", 0), ("c turned", -0.3)):
        for number, (image, _) in enumerate(studio_pictures(figures[:8], yaw)):
            (folder / f"é {number}").mkdir(parents=True, exist_ok=True)
            (folder / f"é {number}" / f"{name}.PNG").write_bytes(cv2.imencode(".png", image)[1])
    return folder


def copied(people, target, edit=np.copy):
    for path in people.glob("*/*"):
        (target / path.parent.name).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(target / path.parent.name / f"{path.stem}.jpg"), edit(cv2.imread(str(path))))
    return target


def test_methods_and_another_tools_folder_are_scored_side_by_side(veilwing, people, tmp_path, check_page):
    idle = copied(people, tmp_path / "<i>$idle", lambda image: cv2.resize(image, (160, 160)))
    words = ["--method", "semantic", "--method", "solid", "--anonymized", idle, "--training-faces", people / "é 0"]
    done = veilwing("evaluate", people, *words, "--seeds", 2, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "out/report.json").read_text())
    semantic, solid, idle = ({name: m["value"] for name, m in each["metrics"].items()} for each in report["methods"])
    assert semantic["chance"] == 1 / 8
    assert idle["recall_at_1"] >= 0.9 <= semantic["recall_at_1_raw"]
    assert semantic["recall_at_1"] < 0.5
    assert solid["face_rate"] < 0.3 < 0.9 < semantic["face_rate"]
    assert idle["flicker"] is None
    assert len({attack["attacker"] for attack in report["methods"][0]["attacks"]}) == 8
    assert idle["body_recall_at_1"] >= 0.9 <= idle["body_recall_at_1_raw"] and idle["exposed_person_rate"] == 1
    assert semantic["body_recall_at_1"] < idle["body_recall_at_1"]
    least = {row["between"]: row["least"] for row in report["novelty"] if row["recogniser"] == "dlib ResNet"}
    assert least["raw and the nearest training face"] < 0.1 < least["semantic and the nearest training face"]
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;b&gt;people" in page
    check_page(tmp_path / "out/report.html", "<i>$idle")


def test_bad_input_is_refused_before_any_work(people, tmp_path):
    partial = copied(people, tmp_path / "partial")
    (partial / "é 3/b front.jpg").unlink()
    for folder, options, message in (
        (people / "é 0", {}, "belongs to nobody"),
        (tmp_path / "nowhere", {}, "is not a folder"),
        (people, {"anonymized": [partial]}, "has no é 3/b front"),
        (people, {"methods": ["proxi"]}, "Did you mean 'proxy'"),
    ):
        with pytest.raises(InputError, match=message):
            evaluate(folder, tmp_path / "out", EvaluateOptions(**options))
    assert not (tmp_path / "out").exists()


def test_folders_of_one_name_are_told_apart(tmp_path):
    folders = [from_output_folder(tmp_path / name, {}) for name in ("a/out", "b/out", "raw")]
    assert [each.name for each in with_unique_names(folders)] == ["out", "out (2)", "raw (2)"]


def leaking(rng, leak, draws):
    """Embeddings in which identity is faint, and hidden by noise in a few loud directions."""
    identities = leak * rng.normal(size=(40, 32))
    return identities + rng.normal(size=(draws, 40, 32)) * np.where(np.arange(32) < 8, 3, 0.2)


def test_a_retrained_head_finds_a_leak_that_the_nearest_face_misses_and_invents_none():
    people = np.tile(np.arange(40), 5)
    for leak, lowest, highest in ((0.3, 0.7, 1), (0, 0, 0.07)):
        galleries, probes = np.split(leaking(np.random.default_rng(0), leak, 7), [2])
        assert (nearest_neighbour_attack(np.vstack(probes), galleries[0]) == people).mean() < 0.15
        assert lowest <= (retrained_attack(np.vstack(probes), people, galleries) == people).mean() <= highest


def test_pooling_averages_each_track():
    assert pooled_attack(np.array([[1.0], [10], [3]]), np.array([7, 2, 7])).tolist() == [[10], [2]]


def test_the_realism_distance_is_zero_for_like_sets_and_grows_with_the_gap():
    real, other = np.random.default_rng(0).normal(size=(2, 300, 16))
    gaps = [kernel_distance(real, other + shift) for shift in (0, 0.3, 1)]
    assert gaps[0] == pytest.approx(0, abs=0.005)
    assert 0.01 < gaps[1] < gaps[2]


def test_flicker_is_one_for_no_change_and_high_for_a_changing_tint(photo, detector):
    rng = np.random.default_rng(0)

    def ratio(effect):
        raw, changed = flicker(Anonymizer(detector, Baseline("", effect)), handheld_clip(photo, rng)).sum(axis=0)
        return changed / raw

    assert ratio(np.copy) == 1
    assert ratio(lambda patch: (patch * rng.uniform(0.6, 1)).astype(np.uint8)) > 3
