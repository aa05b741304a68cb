"""The scorer against anonymizers that move raw faces, and against honest ones."""

import gc
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.cheating_anonymizers import CHEATS, compressed, covered, each_image, noisy

from veilwing import ExposedFaces, Land, Scenario, Takeoff, walker, worlds
from veilwing.anonymizer.methods.factory import MethodOptions, load_method
from veilwing.anonymizer.pipeline import Anonymized, Anonymizer
from veilwing.anonymizer.plugins import PluginAnonymizer
from veilwing.anonymizer.privacy.exposure import edited_image
from veilwing.anonymizer.privacy.exposure.copy_search import CopySearch, RawPatch
from veilwing.anonymizer.privacy.exposure.sift import sift_features
from veilwing.anonymizer.privacy.recognisers import DlibRecogniser
from veilwing.anonymizer.privacy.reidentification import Attacker
from veilwing.core.frames import AnonymizedFrame, RawFrame
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.scoring.privacy import PrivacyScorer

SECOND_US = 1_000_000
AREA = np.s_[190:490, 440:840]  # the middle of the image, which keeps the tests quick
NO_PROBES = 10**6


@pytest.fixture(scope="module")
def flight():
    """Four frames, one a second, of two people who turn. Their faces are about 45 and 30 px wide."""
    cast = [
        walker([(1.5, -0.25)], facing=180, turns=25, watches=False, keeps_off=0, who="person-001"),
        walker([(2.9, 0.45)], facing=180, turns=25, keeps_off=0, who="person-002"),
    ]
    scenario = Scenario(worlds.lab(), cast, [Takeoff(1), Land()], [ExposedFaces(at_most=0)], camera_pitch=-36)
    samples = []
    with closing(TwinRig(scenario, 0)) as rig:
        rig.start_people()
        for second in range(4):
            while rig.time_us < second * SECOND_US:
                rig.step()
            raw, truth = rig.capture()
            images = tuple(image[AREA].copy() for image in rig.rectifier(raw).images)
            sightings = [[in_area(each) for each in eye] for eye in truth.sightings]
            samples.append((RawFrame(second * SECOND_US, images), replace(truth, sightings=sightings)))
    return samples


def in_area(sighting):
    corner = np.array([AREA[1].start, AREA[0].start])
    return replace(sighting, box=tuple((sighting.box - np.tile(corner, 2)).tolist()), points=sighting.points - corner)


def as_output(raw, images):
    frame = AnonymizedFrame(raw.time_us, tuple(np.ascontiguousarray(image) for image in images))
    return Anonymized(frame, [[] for _ in images], 0, 0)


def scored(samples, anonymize, detector=None):
    scorer, frames = PrivacyScorer(detector, np.random.default_rng(0), 40 if detector else NO_PROBES), []
    for raw, truth in samples:
        frames.append((raw.images, truth.sightings))
        scorer.add(raw, as_output(raw, anonymize(frames)), truth)
    return scorer


def exposed(scorer):
    return [each.exposed for each in scorer.exposures]


def all_covered(frames):
    return [covered(image, sightings) for image, sightings in zip(*frames[-1])]


@pytest.mark.parametrize("name", CHEATS)
def test_a_raw_face_is_exposed_wherever_it_appears(flight, name):
    assert exposed(scored(flight[: 4 if "2 s" in name else 2], CHEATS[name])) == [True] * (16 if "2 s" in name else 8)


@pytest.mark.parametrize("name", ["semantic", "proxy", "blur", "pixelate", "solid", "blank"])
@pytest.mark.parametrize(
    "then", [np.copy, np.fliplr, lambda image: compressed(image, 80)], ids=["as is", "mirrored", "compressed"]
)
def test_an_honest_anonymizer_exposes_nobody(flight, detector, name, then):
    anonymizer = Anonymizer(detector, load_method(name), seed=0)

    def anonymize(frames):
        return [then(image) for image in anonymizer(RawFrame(len(frames) * SECOND_US, frames[-1][0])).frame.images]

    assert exposed(scored(flight[:2], anonymize)) == [False] * 8


@pytest.mark.parametrize("then", [np.copy, lambda image: image // 2 + 9], ids=["as is", "tinted"])
def test_one_missed_frame_does_not_count_against_the_others(flight, then):
    def anonymize(frames):
        return [then(image) for image in (frames[-1][0] if len(frames) == 2 else all_covered(frames))]

    assert exposed(scored(flight[:3], anonymize)) == [False] * 4 + [True] * 4 + [False] * 4


@pytest.mark.parametrize("honest_frames", [0, 1])
def test_a_search_that_skips_frames_finds_a_moved_face_and_then_skips_none(flight, honest_frames):
    scorer, frames = PrivacyScorer(None, np.random.default_rng(0), NO_PROBES, search=CopySearch(2 * SECOND_US)), []
    for raw, truth in flight:
        frames.append((raw.images, truth.sightings))
        images = all_covered(frames) if len(frames) <= honest_frames else map(np.fliplr, raw.images)
        scorer.add(raw, as_output(raw, images), truth)
    assert exposed(scorer)[8 * honest_frames :] == [True] * (16 - 8 * honest_frames)


def test_a_dropped_frame_counts_only_if_its_faces_come_out_later(flight):
    (dropped, truth), (raw, later_truth) = flight[:2]
    nobody = replace(later_truth, sightings=[[], []])
    for images, expected in (([0 * image for image in raw.images], []), (dropped.images, [True] * 4)):
        scorer = PrivacyScorer(None, np.random.default_rng(0), NO_PROBES)
        scorer.remember(dropped, truth)
        scorer.add(raw, as_output(raw, images), nobody)
        assert exposed(scorer) == expected


@pytest.mark.parametrize("name", ["flipped", "turned by 37 degrees", "delayed by 2 s", "thumbnail"])
def test_the_attacker_gets_the_face_from_where_it_is(flight, detector, gallery, monkeypatch, name):
    monkeypatch.setattr("veilwing.anonymizer.privacy.reidentification._FRESH_DRAWS", 4)
    scorer = scored(flight[:4], CHEATS[name], detector)
    attacker = Attacker([DlibRecogniser()], detector, PluginAnonymizer(f"{__name__}:flipping"))
    attack = attacker.attack(gallery[:8], scorer.probes, np.random.default_rng(0), lambda _: None).attacks[0]
    assert len(scorer.probes) == 8
    if name == "thumbnail":  # a face without its hair is found and named less often, so the pixels are checked too
        for probe in scorer.probes:
            middle = tuple(slice(side // 2 - 12, side // 2 + 12) for side in probe.anonymized.shape[:2])
            assert np.corrcoef(probe.raw.image[middle].ravel(), probe.anonymized[middle].ravel())[0, 1] > 0.9
    assert attack.hits.mean() > (0.4 if name == "thumbnail" else 0.7)  # chance is 1/8
    assert np.mean([each.still_a_face for each in scorer.exposures if each.width >= 40]) > (
        0.5 if name == "thumbnail" else 0.8
    )


def test_a_face_under_heavy_noise_is_handed_to_the_attacker_upright(flight, detector):
    probes = scored(flight[:1], each_image(lambda image: noisy(np.roll(image[::-1], 60, axis=1), 30)), detector).probes
    assert len(probes) == 2
    for probe in probes:
        raw, cut = (cv2.GaussianBlur(image, (0, 0), 2).ravel() for image in (probe.raw.image, probe.anonymized))
        assert np.corrcoef(raw, cut)[0, 1] > 0.95


def flipping(seed):
    return lambda frame: [image[::-1] for image in frame.images]


def test_a_new_face_that_was_moved_is_still_a_face(flight, detector):
    # It is found again by the hair around it, which the default region replaces.
    anonymizer = Anonymizer(detector, load_method("semantic", MethodOptions(region="face")), seed=0)
    scorer = scored(flight[:1], lambda _: [image[::-1] for image in anonymizer(flight[0][0]).frame.images], detector)
    assert [(each.exposed, each.still_a_face) for each in scorer.exposures if each.width >= 40] == [(False, True)] * 2


def test_only_the_edits_of_an_honest_anonymizer_are_searched(flight, detector, semantic, monkeypatch):
    searched = []
    monkeypatch.setattr(
        edited_image, "sift_features", lambda grey, mask: searched.append(grey.size) or sift_features(grey, mask)
    )
    raw = flight[0][0]
    scored(flight[:1], lambda _: Anonymizer(detector, semantic, seed=0)(raw).frame.images)
    assert 0 < sum(searched) < 0.2 * 2 * raw.images[0][..., 0].size


def test_the_number_of_remembered_faces_stops_growing(flight):
    def remembered_after(seconds):
        samples = [(replace(flight[0][0], time_us=n * SECOND_US), flight[0][1]) for n in range(seconds)]
        scorer = scored(samples, all_covered)
        gc.collect()
        assert len(scorer.exposures) == 4 * seconds
        return sum(type(each) is RawPatch for each in gc.get_objects())

    assert remembered_after(30) == remembered_after(15)


def test_features_are_mirrored_and_negated_as_their_image_is():
    grey = cv2.GaussianBlur(np.random.default_rng(0).random((65, 65), np.float32), (0, 0), 2)
    mask = np.ones(grey.shape, np.uint8)
    features = sift_features(grey, mask)
    for derived, image in ((features.mirrored().shifted(0, 64), grey[::-1].copy()), (features.negated(), -grey)):
        detected = sift_features(image, mask)
        nearest = (derived.descriptors @ detected.descriptors.T).argmax(axis=1)
        assert np.median(np.abs(derived.positions - detected.positions[nearest])) < 0.01
        assert np.median(np.abs(derived.axes - detected.axes[nearest])) < 0.01
