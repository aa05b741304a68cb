"""`--region person`, and the anonymizer's promises for it."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.staged_people import staging

from veilwing import AnonymizeOptions, MethodOptions, anonymize
from veilwing.anonymizer.body.legs import stretch_to_feet, with_legs_on_mask
from veilwing.anonymizer.body.person import Body, Person, Pose2D
from veilwing.anonymizer.body.person_detector import PersonDetector
from veilwing.anonymizer.body.person_tracker import PersonTracker
from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.detection.boxes import box_corners
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.anonymizer.figures.background import BackgroundMemory
from veilwing.anonymizer.figures.outfit import outfit_of
from veilwing.anonymizer.figures.recent_figures import RecentFigures
from veilwing.anonymizer.figures.skeleton import standard_skeleton
from veilwing.anonymizer.figures.surrogate_gait import SurrogateGait
from veilwing.anonymizer.footage.streams import Streams
from veilwing.anonymizer.imaging.cover import covered
from veilwing.anonymizer.privacy.exposure.raw_detail import is_exposed
from veilwing.anonymizer.time_budget import TimeBudget
from veilwing.anonymizer.tracking import Face
from veilwing.core.errors import InputError
from veilwing.core.frames import RawFrame

# Someone 200 px tall who faces the camera, with their head at (0, 14).
STANDING = np.array(
    [(0, 14), (20, 40), (26, 75), (28, 104), (-20, 40), (-26, 75), (-28, 104)]
    + [(10, 98), (12, 147), (13, 195), (-10, 98), (-12, 147), (-13, 195)],
    float,
)


@pytest.fixture(scope="module")
def anonymizer():
    return load_anonymizer(AnonymizerConfig(region="person"))


def concealed(anonymizer, image, *arguments):
    return anonymizer.method.cover(image, [], *arguments).painted()


@pytest.fixture(scope="module")
def photograph():
    with staging() as photograph:
        yield photograph


def scenery(shift=0):
    blots = np.random.default_rng(0).integers(40, 220, (24, 60, 3), np.uint8)
    return np.ascontiguousarray(cv2.resize(blots, (600, 240), interpolation=cv2.INTER_NEAREST)[:, shift : shift + 400])


def body(x, posed=True):
    box = np.array([x - 32, 10, x + 32, 215], float)
    return Body(box, 0.8, box_corners(box), Pose2D(STANDING + (x, 10), 27, np.array([0, 1.0])) if posed else None)


def person(x, posed=True, **fields):
    return Person(body(x).outline, body(x, posed).pose, SurrogateIdentity(5), 0.8, **fields)


def standing_in(image, x, seed=0):
    image = image.copy()
    image[10:215, x - 32 : x + 32] = np.random.default_rng(seed).integers(256, size=(205, 64, 3))
    return image


def test_no_hidden_pixel_reaches_the_output_of_this_frame_or_of_a_later_one(anonymizer):
    def film(seed):
        memory = BackgroundMemory()
        return [
            concealed(anonymizer, standing_in(scenery(3 * n), x, seed), None, [person(x, is_new=not n)], memory)
            for n, x in enumerate(range(80, 300, 40))
        ]

    assert np.array_equal(film(1), film(2))


@pytest.mark.parametrize("pan", [0, 4])
def test_the_background_that_was_seen_earlier_shows_where_someone_has_walked_to(anonymizer, pan):
    memory = BackgroundMemory()
    for n, x in enumerate(range(60, 260, 45)):
        raw = standing_in(scenery(pan * n), x)
        result = concealed(anonymizer, raw, None, [person(x, False, is_new=not n)], memory)
    hidden = np.s_[10:215, x - 32 : x + 32]
    assert cv2.absdiff(result, scenery(pan * n))[hidden].mean() < 10  # a smooth fill is off by about 45


def test_someone_who_stood_there_before_they_were_found_is_not_painted_back(anonymizer):
    raw, memory = standing_in(scenery(), 200), BackgroundMemory()
    concealed(anonymizer, raw, None, [], memory)
    for is_new in (True, False):
        result = concealed(anonymizer, raw, None, [person(200, False, is_new=is_new)], memory)
        assert (result == raw).all(axis=2)[10:215, 168:232].mean() < 0.01


def test_a_confirmed_face_has_its_body_hidden_though_no_person_was_found(anonymizer):
    raw = standing_in(scenery(), 200)
    result = anonymizer.method.conceal(raw, [Face(np.array([190.0, 25, 210, 50]), True, SurrogateIdentity(0))])
    assert (result == raw).all(axis=2)[65:215, 168:232].mean() < 0.01


def test_a_spent_time_budget_leaves_the_fill_without_a_figure(anonymizer):
    budget, raw = TimeBudget(0), standing_in(scenery(), 200)
    budget.start_frame()
    budget.start_image(1)
    plain = concealed(anonymizer, raw, None, [person(200, False)])
    assert np.array_equal(concealed(anonymizer, raw, budget, [person(200)]), plain)
    assert not np.array_equal(concealed(anonymizer, raw, None, [person(200)]), plain)


def test_two_builds_in_one_pose_get_the_same_proportions():
    long_legged = STANDING.copy()
    long_legged[[8, 11], 1] += 5
    long_legged[[9, 12], 1] += 10
    long_legged[1:7, 0] *= 1.15
    shapes = []
    for joints in (STANDING, long_legged):
        skeleton = standard_skeleton(Pose2D(joints, 27, np.array([0, 1.0])), 1)
        bones = [np.diff(limbs, axis=axis) for limbs in (skeleton.arms, skeleton.legs) for axis in (0, 1)]
        shapes.append(np.concatenate([np.linalg.norm(each[:, 0], axis=-1) for each in bones]) / skeleton.stature)
    assert shapes[0] == pytest.approx(shapes[1], abs=0.002)


def test_a_figure_stands_on_the_persons_feet_so_that_its_head_does_not_show_their_height():
    short, same = (standard_skeleton(Pose2D(STANDING, 27, np.array([0, 1.0])), size) for size in (0.9, 1))
    assert short.legs[:, 2, 1] == pytest.approx(same.legs[:, 2, 1], abs=1)
    assert short.head[1] - same.head[1] == pytest.approx(0.1 * np.ptp(STANDING[:, 1]), abs=1)


def test_in_a_still_a_short_figure_fills_more_of_the_persons_box(anonymizer):
    grey, seed = np.full((240, 400, 3), 128, np.uint8), min(range(50), key=lambda seed: outfit_of(seed).size)
    short = replace(person(200), surrogate=SurrogateIdentity(seed))
    images = (concealed(anonymizer, grey, None, [replace(short, is_in_still=each)]) for each in (False, True))
    in_stream, in_still = (np.argmax((cv2.absdiff(image, grey) > 20).any(axis=(1, 2))) for image in images)
    assert in_stream - in_still == pytest.approx(0.06 * 200, abs=4)


@pytest.mark.parametrize("steps_hz", [0, 1.6, 2.0])
def test_a_figure_steps_at_its_own_cadence_and_only_while_the_person_walks(steps_hz):
    gait, spreads = SurrogateGait(3), []
    for frame in range(330):
        joints, swing = STANDING.astype(float), np.sin(np.pi * steps_hz * frame / 30)
        joints[[8, 9, 11, 12], 0] = joints[0, 0] + swing * np.array([15, 30, -15, -30])
        gait.update(pose := Pose2D(joints, 27, np.array([1.0, 0])), frame * 33_333)
        spreads.append(np.ptp(gait.applied(pose, frame * 33_333).joints[[9, 12], 0]))
    if not steps_hz:
        assert np.ptp(spreads) < 1e-6
        return
    amplitudes = np.abs(np.fft.rfft(spreads[30:]))  # in steps of 0.1 Hz
    assert amplitudes[5:].max() > 3 * amplitudes[round(10 * steps_hz)]


def test_each_person_keeps_one_figure_in_both_eyes_and_stays_hidden_while_they_are_lost():
    tracker, seeds = PersonTracker(np.random.default_rng(0), 0.12), {0: set(), 1: set()}
    for frame in range(5):
        left = [body(100 + 10 * frame), body(330 - 10 * frame)]
        right = [body(316 - 10 * frame), body(86 + 10 * frame)]
        for each in (each for eye in tracker.update(frame * 100_000, [left, right]) for each in eye):
            seeds[int(each.box[0] > 180)].add(each.surrogate.seed)
    assert len(seeds[0]) == len(seeds[1]) == 1 and seeds[0] != seeds[1]
    for frame in (5, 6):
        for eye, (first, _) in enumerate(tracker.update(frame * 100_000, [[], []])):
            assert first.box[0] <= 140 - 14 * eye - 31 and first.box[2] >= 100 + 10 * frame - 14 * eye + 31
    tracker.update(700_000, [[], []])
    assert tracker.update(2_000_000, [[], []]) == [[], []]


def test_the_parts_that_are_found_beside_a_person_neither_take_their_figure_nor_get_a_second():
    rng = np.random.default_rng(0)
    tracker, seeds = PersonTracker(rng, 0.12), []
    for frame in range(60):
        boxes = body(200).box + rng.normal(0, 9, (2, 4)) - [(0, 0, 0, 0), (0, 0, 0, 30)]
        whole, part = (Body(box, 0.8, box_corners(box)) for box in boxes)
        found = [replace(whole, pose=body(200).pose), part][: 1 + (rng.random() < 0.7)]
        seeds += [each.surrogate.seed for each in tracker.update(frame * 33_333, [found])[0] if each.pose]
    assert len(seeds) == 60 and len(set(seeds)) == 1


@pytest.mark.parametrize(
    ("period_us", "arm_px", "is_moved"), [(33_333, 0, True), (33_333, 30, False), (10**5, 0, False)]
)
def test_in_fast_video_a_figure_is_only_moved_while_its_pose_stays(anonymizer, period_us, arm_px, is_moved):
    grey, recent = np.full((240, 400, 3), 128, np.uint8), RecentFigures()
    first = person(200)
    joints = STANDING + (206, 10)
    joints[3, 0] += arm_px
    second = replace(first, outline=first.outline + (6, 0), pose=replace(first.pose, joints=joints), time_us=period_us)
    before, after = (concealed(anonymizer, grey, None, [each], None, recent) for each in (first, second))
    # A figure that is drawn afresh has new grain.
    assert (cv2.absdiff(np.roll(before, 6, axis=1), after)[60:].max() <= 1) == is_moved


@pytest.mark.parametrize("frame", [5, 6, 7])
def test_someone_who_shows_in_a_single_frame_of_a_video_is_replaced(anonymizer, photograph, figures, frame):
    image, seen, _ = photograph(figures[0], distance=3.5, turn=180, aim=(0, -10))
    empty = covered(image, [box_corners(np.array(seen.box) + (-9, -9, 9, 9))])
    frames = [RawFrame(33_333 * number, (image if number == frame else empty,)) for number in range(10)]
    streams = Streams("clip", anonymizer, np.random.default_rng(0), [], None, False, lambda: None)
    result = list(streams.concealed(frames))[frame].images[0]
    assert not is_exposed(image[seen.window], result[seen.window], seen.mask)


def test_a_walker_is_hidden_in_the_frames_that_the_person_network_skips(anonymizer, photograph, figures, monkeypatch):
    image, seen, _ = photograph(figures[0], distance=3.5, turn=90, aim=(0, -10))
    frames = [RawFrame(33_333 * number, (np.roll(image, 5 * number, axis=1),)) for number in range(13)]
    searched, search = [], PersonDetector.__call__
    monkeypatch.setattr(PersonDetector, "__call__", lambda *given: searched.append(1) or search(*given))
    streams = Streams("clip", anonymizer, np.random.default_rng(0), [], None, False, lambda: None)
    for number, each in enumerate(streams.concealed(frames)):
        result = np.roll(each.images[0], -5 * number, axis=1)
        assert (result == image).all(axis=2)[seen.window][seen.mask].mean() < 0.01
    assert len(searched) == 7


def test_every_body_that_is_found_is_hidden_whatever_came_before():
    rng = np.random.default_rng(0)
    tracker = PersonTracker(rng, 0.12)
    for frame in range(40):
        found = [[body(rng.uniform(0, 400), rng.random() < 0.7) for _ in range(rng.integers(4))] for _ in range(2)]
        for bodies, people in zip(found, tracker.update(frame * 100_000, found)):
            assert {tuple(each.box) for each in bodies} <= {tuple(each.box) for each in people}


@pytest.mark.parametrize("view", [{"distance": 3.5}, {"turn": 180}, {"distance": 1.2}, {"distance": 1.5, "pitch": 45}])
def test_the_twins_people_keep_no_raw_detail_and_are_still_people(anonymizer, photograph, figures, view):
    for figure in figures[:2]:
        image, seen, _ = photograph(figure, **{"aim": (0, -10), **view})
        result = anonymizer.start(0)(RawFrame(0, (image,))).frame.images[0]
        assert not is_exposed(image[seen.window], result[seen.window], seen.mask)
        assert anonymizer.people(result).person_probability(np.array(seen.box)) > 0.8


def test_figures_are_random_unless_seeded(anonymizer, photograph, figures):
    raw = RawFrame(0, (photograph(figures[0], distance=3.5, aim=(0, -10))[0],))
    first, second, seeded, again = (anonymizer.start(seed)(raw).frame.images[0] for seed in (None, None, 3, 3))
    assert not np.array_equal(first, second)
    assert np.array_equal(seeded, again)


def test_a_picture_file_has_its_person_replaced_unless_a_box_exempts_them(photograph, figures, tmp_path):
    image, seen, _ = photograph(figures[0], distance=3.5, aim=(0, -10))
    cv2.imwrite(str(tmp_path / "in.png"), image)
    (tmp_path / "edits.json").write_text(f'{{"exempt": [{{"box": {list(seen.box)}}}]}}')
    options = AnonymizeOptions(seed=0, method_options=MethodOptions(region="person"))
    for edits, replaced in ((None, 1), (tmp_path / "edits.json", 0)):
        summary = anonymize(tmp_path / "in.png", tmp_path / "out.png", replace(options, edits=edits))
        result = cv2.imread(str(tmp_path / "out.png"))
        assert (summary.replaced, is_exposed(image[seen.window], result[seen.window], seen.mask)) == (
            replaced,
            not replaced,
        )


def test_own_geometry_is_refused():
    with pytest.raises(InputError, match="standard proportions"):
        load_anonymizer(AnonymizerConfig(region="person", geometry="own"))


@pytest.mark.parametrize(("feet_px", "stretch"), [(260, 1.25), (150, 1), (340, 1), (400, 1)])
def test_a_short_pose_grows_to_its_masks_feet_but_not_to_someone_in_front_or_past_the_edge(feet_px, stretch):
    mask = np.zeros((100, 50), np.uint8)
    mask[: feet_px // 4, 18:32] = 255
    assert stretch_to_feet(body(100).pose, mask, 0.25) == pytest.approx(stretch, abs=0.02)


def test_feet_at_the_images_edge_are_hidden_though_nobody_is_found(anonymizer, photograph, figures):
    for figure in figures[:4]:
        image, seen, _ = photograph(figure, distance=3.5)
        rows = len(seen.mask) // 6
        cut, mask = np.ascontiguousarray(image[seen.box[3] - rows :]), seen.mask[-rows:]
        result = anonymizer.start(0)(RawFrame(0, (cut,))).frame.images[0]
        assert not is_exposed(cut[:rows, seen.window[1]], result[:rows, seen.window[1]], mask)


def test_a_standing_pose_takes_its_stride_from_the_mask():
    mask = np.zeros((210, 200), np.uint8)
    for ankle in (55, 140):
        cv2.line(mask, (100, 98), (ankle, 195), 255, 13)
    pose = with_legs_on_mask(Pose2D(STANDING + (100, 0), 27, np.array([1.0, 0])), mask, np.zeros(2), 1)
    assert sorted(pose.joints[[9, 12], 0]) == pytest.approx([55, 140], abs=7)
    assert sorted(pose.joints[[8, 11], 0]) == pytest.approx([77, 120], abs=3)
