"""Recording a run, replaying it, and anonymizers of the user's own."""

from dataclasses import replace

import numpy as np
import pytest

from veilwing import (
    AnonymizerConfig,
    DetectorOutage,
    InputError,
    RawFrame,
    RunOptions,
    load_anonymizer,
    load_scenario,
    replay,
    run,
)
from veilwing.scenarios.rigs.detector_outage import OutageInjector

MINE = """
from veilwing import AnonymizerConfig, load_anonymizer

SOLID = load_anonymizer(AnonymizerConfig("solid", provider="cpu"))

def solid(seed):
    ours = SOLID.start(seed)
    def in_place(frame):
        for image, done in zip(frame.images, ours(frame).frame.images):
            image[:] = done
        return frame.images
    return in_place

def one_image(seed):
    return lambda frame: frame.images[0]

def broken(seed):
    return lambda frame: 1 / 0

def only_pairs(seed):
    return lambda frame: [frame.images[0], frame.images[1]]
"""


@pytest.fixture(autouse=True)
def _mine(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.long
def test_a_replay_through_the_users_copy_of_an_anonymizer_gets_the_same_scores(short_script, tmp_path):
    scenario = replace(load_scenario(short_script), faults=[DetectorOutage(at=60)])
    flown = run(scenario, tmp_path / "flown", RunOptions(anonymizer="solid", record=True, seed=2))
    again = replay(tmp_path / "flown", tmp_path / "again", RunOptions(anonymizer="mine:solid"))
    assert (again.seed, again.rig["anonymizer"].split()[0], again.rig["faults"]) == (
        2,
        "mine:solid",
        flown.rig["faults"],
    )
    assert flown.metrics["exposed_face_rate"].n > 30 and flown.metrics["keypoint_retention"].value < 1
    assert flown.metrics["exposed_person_rate"].value > 0.9 and flown.metrics["body_recall_at_1"].n
    of_people = "exposed_face_rate", "exposed_person_rate", "body_recall_at_1_raw"
    for name in (*of_people, "keypoint_retention", "flight_error_m", "flight_completed"):
        assert again.metrics[name] == flown.metrics[name]
    assert [each.expected for each in again.criteria] == [each.expected for each in flown.criteria]

    whole = (tmp_path / "flown/recording.mcap").read_bytes()
    (tmp_path / "cut.mcap").write_bytes(whole[: len(whole) // 2])
    for recorded, said in (("flown", "would replace"), ("again", "--record"), ("cut.mcap", "not a whole recording")):
        with pytest.raises(InputError, match=said):
            replay(tmp_path / recorded, tmp_path / "flown")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("mien:solid", "No module named 'mien'"),
        ("mine:soild", "no attribute 'soild'"),
        ("mine:one_image", "must return a list with an image for each"),
        ("mine:only_pairs", "IndexError"),
        ("mine:broken", "at line 18: ZeroDivisionError"),
    ],
)
def test_a_broken_anonymizer_is_explained_before_the_flight(name, said):
    with pytest.raises(InputError, match=said):
        load_anonymizer(AnonymizerConfig(name))


def test_through_an_outage_a_known_face_stays_covered_or_its_frame_is_lost(photo):
    injector = OutageInjector(load_anonymizer(AnonymizerConfig("solid", provider="cpu")))
    injector.outages = {100_000: DetectorOutage(silent=True), 200_000: DetectorOutage()}
    stream = injector.start(0)
    stream(RawFrame(0, (photo,)))
    done = stream(RawFrame(100_000, (photo,)))
    [face] = [each for each in done.faces[0] if each.confirmed]
    assert face.found is None and not np.any(done.frame.images[0][70:130, 70:120])
    with pytest.raises(RuntimeError):
        stream(RawFrame(200_000, (photo,)))
