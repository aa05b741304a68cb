"""Scoring whole people: exposure, the attack on clothes, and the report's findings."""

from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from veilwing import BodyRecall1, ExposedPeople, Land, Scenario, Takeoff, walker, worlds
from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.anonymizer.pipeline import Anonymized
from veilwing.anonymizer.privacy.bodies.attack import BodyAttacker
from veilwing.anonymizer.privacy.bodies.picture import BodyPart
from veilwing.anonymizer.privacy.bodies.recognisers import load_person_recognisers
from veilwing.core.files import cache_dir
from veilwing.core.frames import AnonymizedFrame
from veilwing.hil.perception.pipeline import OnboardOutput
from veilwing.scenarios.cast import Cast
from veilwing.scenarios.rigs.body_parts import body_picture
from veilwing.scenarios.rigs.person_annotation import KEYPOINTS
from veilwing.scenarios.rigs.rig import FrameSample
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.scoring.estimates import Estimate, exact
from veilwing.scenarios.scoring.metric import ScoredFrame
from veilwing.scenarios.scoring.metrics.bodies import BodyMetric
from veilwing.scenarios.scoring.metrics.keypoint_retention import KeypointRetentionMetric
from veilwing.scenarios.scoring.metrics.static_retention import StaticRetentionMetric
from veilwing.scenarios.scoring.protection import protection
from veilwing.scenarios.scoring.recall import attack_scores, recall_metrics
from veilwing.sim.people.portrait import load_portraits

pytestmark = pytest.mark.xdist_group("bodies")

CAST = [
    walker([(4, east)], facing=facing, turns=25, watches=False)
    for east, facing in ((-1.5, 180), (-0.5, 0), (0.5, 130), (1.5, 70))
]
SCENARIO = Scenario(worlds.lab(), CAST, [Takeoff(1), Land()], [ExposedPeople(at_most=0)], "zed-vga", camera_pitch=-8)


@pytest.fixture(scope="module")
def flight():
    """Two frames, a second apart, of four people who are about 150 px tall and face different ways; and the gallery."""
    samples = []
    with closing(TwinRig(SCENARIO, 0)) as rig:
        rig.start_people()
        for time_us in (0, 1_000_000):
            while rig.time_us < time_us:
                rig.step()
            raw, truth = rig.capture()
            samples.append(FrameSample(rig.rectifier(raw), truth, True, bodies=rig.person_annotations()))
        return samples, rig.gallery().bodies


def painted(image, people, region=lambda person: person.mask, grown_px=7):
    mask = np.zeros(image.shape[:2], np.uint8)
    for person in people:
        mask[person.window] |= region(person)
    return np.where(cv2.dilate(mask, np.ones((grown_px, grown_px), np.uint8))[..., None], np.uint8(110), image)


def heads_painted(image, people):
    return painted(image, people, lambda person: person.head)


def all_but_the_legs_painted(image, people):
    return painted(
        image, people, lambda person: person.mask & (np.indices(person.mask.shape)[0] < 0.7 * len(person.mask))
    )


def scored(samples, edit):
    metric = BodyMetric(np.random.default_rng(0))
    for sample in samples:
        images = tuple(np.ascontiguousarray(edit(*each)) for each in zip(sample.raw.images, sample.bodies))
        output = Anonymized(AnonymizedFrame(sample.raw.time_us, images), [[], []], 0, 0)
        metric.update(ScoredFrame(sample, OnboardOutput(output), None))
    return metric


def test_hiding_people_costs_few_keypoints_of_the_static_scene(flight):
    def retention(edit, **changes):
        metrics = KeypointRetentionMetric(), StaticRetentionMetric()
        for sample in flight[0]:
            images = tuple(np.ascontiguousarray(edit(*each)) for each in zip(sample.raw.images, sample.bodies))
            output = OnboardOutput(Anonymized(AnonymizedFrame(sample.raw.time_us, images), [[], []], 0, 0))
            for metric in metrics:
                metric.update(ScoredFrame(replace(sample, **changes), output, None))
        return metrics[0].result()["keypoint_retention"].value, metrics[1].result()["keypoint_retention_static"].value

    def blurred(image, people):  # flat paint would have corners of its own, which displace the scene's
        return np.where(painted(0 * image, people, grown_px=1) > 0, cv2.GaussianBlur(image, (0, 0), 4), image)

    everywhere, static = retention(blurred)
    assert everywhere < static - 0.05 and static > 0.7
    assert retention(lambda image, _: image) == (1, 1)
    assert retention(lambda image, _: 0 * image) == (0, 0)
    assert retention(blurred, bodies=None) == (everywhere, None)


class Unchanged:
    def start(self, seed):
        return lambda raw: Anonymized(AnonymizedFrame(raw.time_us, raw.images), [[]], 0, 0)


def recall(metric, gallery, recognisers):
    attacks = BodyAttacker(recognisers, Unchanged()).attack(gallery, metric.probes, np.random.default_rng(0), id)
    return [each.value for each in recall_metrics("recall", attack_scores(attacks)).values()]


@pytest.mark.parametrize(
    ("edit", "people", "heads"),
    [
        (lambda image, _: image, 1, 1),
        (heads_painted, 1, 0),
        (all_but_the_legs_painted, 1, 0),
        (painted, 0, 0),
        (lambda image, _: 0 * image, 0, 0),
        (lambda image, _: 255 - image, 1, 1),
        (lambda image, _: np.roll(image, 40, axis=1), 1, 1),
        (lambda image, _: image[:, ::-1], 1, 1),
    ],
    ids=["nothing", "heads", "all but the legs", "whole people", "black", "negative", "shifted", "mirrored"],
)
def test_a_person_is_exposed_if_a_tenth_of_them_is_raw_anywhere_in_the_output(flight, edit, people, heads):
    rates = scored(flight[0], edit).result()
    assert (rates["exposed_person_rate"].value, rates["exposed_person_rate"].n) == (people, 16)
    assert rates["exposed_head_rate"].value == heads


@pytest.mark.parametrize(
    ("edit", "is_named"), [(heads_painted, True), (lambda image, _: image[:, ::-1], True), (painted, False)]
)
def test_clothes_name_people_until_they_are_covered(flight, edit, is_named):
    anonymized, raw = recall(scored(flight[0], edit), flight[1], load_person_recognisers(None))
    assert raw >= 0.9
    assert anonymized >= 0.9 if is_named else anonymized <= 0.25  # one of the four may be guessed


@pytest.mark.long
def test_replaced_people_are_drawn_again_with_fresh_figures_and_are_not_named(flight):
    anonymizer, metric = load_anonymizer(AnonymizerConfig(region="person")), BodyMetric(np.random.default_rng(0))
    for sample in flight[0]:
        metric.update(ScoredFrame(sample, OnboardOutput(anonymizer.start(0)(sample.raw)), None))
    attacker = BodyAttacker(
        load_person_recognisers(None), SimpleNamespace(start=Unchanged().start, conceal_again=anonymizer.conceal_again)
    )
    attacks = attacker.attack(flight[1], metric.probes, np.random.default_rng(0), id)
    assert metric.result()["exposed_person_rate"].value == 0
    assert {len(each.hits) for each in attacks if each.pooled} == {4 + 120}
    assert max(each.hits.mean() for each in attacks) < 0.1


@pytest.mark.long
def test_a_person_recogniser_in_the_models_folder_attacks_too(flight, data):
    _, *networks = load_person_recognisers(data / "models")
    assert [each.name for each in networks] == ["osnet_x0_25_msmt17"]  # and no detector or face recogniser
    assert min(recall(scored(flight[0], heads_painted), flight[1], networks)) > 0.4  # chance is 0.01


def test_each_limb_is_labelled_where_its_bone_is(flight):
    sample = flight[0][0]
    person = min(sample.bodies[0], key=lambda each: each.box[0])  # who faces the camera
    parts, joints = body_picture(sample.raw.images[0], person).parts, dict(zip(KEYPOINTS, person.joints))
    for part, start, end in ((BodyPart.SHIN, "knee", "ankle"), (BodyPart.FOREARM, "elbow", "wrist")):
        x, y = ((joints[f"left_{start}"] + joints[f"left_{end}"]) / 2 - person.box[:2]).round().astype(int)
        assert parts[y, x] == part
    heights = [np.nonzero(parts == part)[0].mean() for part in (1, 2, 3, 6, 7, 8)]
    assert heights == sorted(heights)
    assert np.array_equal(parts > 0, person.mask)


def test_the_users_own_portraits_are_photographed_and_never_cached(flight):
    before = {path: path.stat().st_mtime_ns for path in cache_dir().iterdir()}
    packaged = load_portraits()
    own = replace(packaged[0], texture=packaged[1].texture)  # under the name of one of the packaged cast
    gallery = Cast(replace(SCENARIO, cast=CAST[:1]), np.random.default_rng(0), [own]).gallery()
    assert len(gallery.faces) == len(gallery.bodies) == 1 + len(packaged)
    assert cv2.absdiff(gallery.faces[0].image, gallery.faces[1].image).mean() > 1
    assert {path: path.stat().st_mtime_ns for path in cache_dir().iterdir()} == before


@pytest.mark.long
def test_everyone_in_the_gallery_wears_a_vest_if_the_cast_does():
    cast = Cast(replace(SCENARIO, cast=[walker([(4, 0)], wears=["vest"])]), np.random.default_rng(0), None)
    chests = [np.median(front.image[front.parts == BodyPart.CHEST], axis=0) for front, _ in cast.gallery().bodies]
    assert all(red > blue + 50 for blue, _, red in chests)


def test_an_attack_that_names_nobody_even_on_raw_frames_is_inconclusive():
    verdict = BodyRecall1(at_most=0.05).judge({"body_recall_at_1": exact(0), "body_recall_at_1_raw": exact(0.5)})
    assert not verdict.passed and "only 50% of the raw people" in verdict.note


@pytest.mark.parametrize(
    ("exposed", "recall", "raw", "said"),
    [
        (0, 0.03, 0.9, "protected: 0.0% of sightings are exposed, and an attacker names 3% (90% on raw frames)."),
        (0, 0.4, 0.9, "still names people"),
        (0.2, 0.03, 0.9, "not protected"),
        (0, 0.01, 0.02, "concealed, and hard to name even on raw frames"),
        (0, None, None, "concealed, and not attacked"),
        (None, 0.03, 0.9, "only partly tested"),
        (None, None, None, "not tested."),
    ],
)
def test_a_region_is_protected_only_if_it_is_concealed_and_a_working_attack_fails(exposed, recall, raw, said):
    values = {"exposed_person_rate": exposed, "body_recall_at_1": recall, "body_recall_at_1_raw": raw}
    findings = protection({name: exact(value) for name, value in values.items() if value is not None})
    assert findings["Body"].startswith(said)
    assert findings["Head"] == "not tested."


@pytest.mark.parametrize(("limit", "said"), [(0.05, "still names people"), (0.08, "protected")])
def test_a_region_that_fails_the_scenario_s_own_limit_is_not_called_protected(limit, said):
    metrics = {"exposed_person_rate": exact(0), "body_recall_at_1": exact(0.064), "body_recall_at_1_raw": exact(0.96)}
    assert protection(metrics, [BodyRecall1(at_most=limit).judge(metrics, None)])["Body"].startswith(said)


def test_a_finding_that_rests_on_few_people_gives_its_interval():
    few, many = (protection({"recall_at_1": Estimate(0.11, low, 0.84, 9)})["Face"] for low in (0.003, 0.105))
    assert few.endswith("names 11% (95% interval: 0% to 84%).") and many.endswith("names 11%.")


def test_people_whose_faces_are_all_too_small_are_told_from_nobody():
    assert protection({"exposed_person_rate": exact(0)})["Face"].startswith("too small to name by face")
    assert protection({})["Face"] == "not tested."
