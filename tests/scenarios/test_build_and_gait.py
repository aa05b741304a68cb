"""The attacks that ignore clothes: height, gait, and linking across outfits. The twin's figures are the truth."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from veilwing import ExposedPeople, Land, Scenario, Takeoff, walker, worlds
from veilwing.anonymizer.body.person_detector import load_person_detector
from veilwing.anonymizer.privacy.bodies.gait import gait_attack, stride_length_m
from veilwing.anonymizer.privacy.bodies.silhouette import SilhouetteRecogniser
from veilwing.scenarios.rigs.body_parts import in_window
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.scoring.walks import WalkSampler

pytestmark = pytest.mark.xdist_group("bodies")

CAST = [walker([(4.5, -3), (4.5, 3)], speed=1.1, watches=False)]
SCENARIO = Scenario(worlds.lab(), CAST, [Takeoff(1), Land()], [ExposedPeople(at_most=0)], "zed-vga", camera_pitch=-8)


@pytest.fixture(scope="module")
def crossing():
    """Four seconds of one person who walks across the view, as times, images and labels; their figure; the gallery."""
    frames = []
    with closing(TwinRig(SCENARIO, 0)) as rig:
        rig.start_people()
        for time_us in range(800_000, 4_800_000, 125_000):
            while rig.time_us < time_us:
                rig.step()
            frames.append((time_us, rig.rectifier(rig.capture()[0]).images[0], *rig.person_annotations()[0]))
        return frames, rig._cast.people[0].figure, rig.gallery()


@pytest.fixture(scope="module")
def silhouettes():
    return SilhouetteRecogniser(load_person_detector(None, whole_people=True))


def walks(frames, edit):
    sampler = WalkSampler(np.random.default_rng(0))
    for time_us, image, seen in frames:
        sampler.add(seen, time_us, image, edit(image, seen))
    return sampler.walks()


def boxed(image, seen):
    """A grey box that moves with the person, and whose size does not change with their steps."""
    (left, top), (right, bottom) = seen.billboard[[0, 2]].round().astype(int).clip(0)
    result = image.copy()
    result[top:bottom, left:right] = 110
    return result


def test_height_and_stride_length_are_measured_from_the_pictures(crossing, silhouettes):
    frames, figure, _ = crossing
    [walk] = walks(frames, boxed)
    assert silhouettes.head_height_m(walk.raw.bodies) == pytest.approx(figure.eye_height, abs=0.05)
    assert stride_length_m(walk.raw.legs, walk.distances_m) == pytest.approx(figure.stride_m, rel=0.02)
    assert np.isnan(silhouettes.head_height_m(walk.anonymized.bodies))
    assert stride_length_m(walk.anonymized.legs, walk.distances_m) != pytest.approx(figure.stride_m, rel=0.1)


def test_gait_names_someone_among_a_dozen_until_it_is_hidden(crossing, silhouettes):
    frames, _, gallery = crossing
    [walk], who = walks(frames, boxed), frames[0][2].person
    dozen = [who, *(each for each in range(12) if each != who)][:12]
    known = [gallery.bodies[each] for each in dozen], [gallery.strides_m[each] for each in dozen]
    attack = gait_attack([replace(walk, person=0)], *known, silhouettes)
    assert (attack.raw_hits.tolist(), attack.hits.tolist()) == ([True], [False])


def test_the_silhouette_narrows_the_gallery_down_in_either_outfit(crossing, silhouettes):
    frames, _, gallery = crossing
    probe = silhouettes([in_window(image, seen, np.s_[0:, 0:]) for _, image, seen in frames[::3]]).mean(axis=0)
    who = frames[0][2].person
    assert np.abs(gallery.other_clothes[who].image.astype(int) - gallery.bodies[who][0].image).mean() > 1
    for pictures in ([front for front, _ in gallery.bodies], gallery.other_clothes):
        scores = silhouettes(pictures) @ probe
        assert (scores > scores[who]).mean() < 0.3


def test_someone_who_stands_or_is_seen_briefly_gives_no_walk(crossing):
    frames = crossing[0]
    assert not walks([(time_us, *frames[0][1:]) for time_us, _, _ in frames], boxed)
    assert not walks(frames[:12] + frames[-12:], boxed)
