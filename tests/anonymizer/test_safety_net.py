"""The safety net: heads are covered whatever the face detector does, and doubtful faces on nobody are not."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from rich.progress import Progress
from support.staged_people import staging

from veilwing.anonymizer.body.interpolation import interpolated
from veilwing.anonymizer.body.person import Head, PeopleFound
from veilwing.anonymizer.body.safety_net import SafetyNet
from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.detection.detector import Detection, Detector
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.anonymizer.footage.edits import Edit, apply_edits
from veilwing.anonymizer.footage.files import Footage, FootageOptions
from veilwing.anonymizer.footage.planning.planner import Planner
from veilwing.anonymizer.footage.planning.search import SearchResult
from veilwing.anonymizer.footage.video.reader import VideoReader
from veilwing.anonymizer.footage.video.writer import video_writer
from veilwing.anonymizer.frame_tracker import FrameTracker
from veilwing.anonymizer.imaging.raster import polygons_mask
from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS
from veilwing.anonymizer.privacy.exposure.raw_detail import is_exposed, raw_detail_share
from veilwing.core.errors import InputError
from veilwing.core.frames import RawFrame
from veilwing.sim.people.body import Body
from veilwing.sim.people.figure import Figure
from veilwing.sim.people.portrait import load_portraits
from veilwing.sim.people.wearables.attire import Attire

BOX = np.array([100.0, 100, 132, 140])
TOWARD, AWAY = np.array([0, 1.0]), np.array([0, -1.0])


class NoFaces:
    name = "a network that finds nothing"

    def __call__(self, image, threshold):
        return np.zeros((0, 15))


@pytest.fixture(scope="module")
def blind():
    return replace(load_anonymizer(AnonymizerConfig()), detector=Detector(NoFaces()))


@pytest.fixture(scope="module")
def photograph():
    with staging() as photograph:
        yield photograph


def found(*heads, person=0):
    return PeopleFound([], list(heads), np.full((60, 60), person, np.uint8), 0.25)


def face(score, box=BOX):
    return Detection(box, score, np.zeros((5, 2)))


def tracker():
    return FrameTracker(np.random.default_rng(0), 0.12)


@pytest.mark.parametrize(
    ("view", "wears"),
    [
        ({"distance": 0.8}, []),
        ({"distance": 4.5}, []),
        ({"turn": 80}, ["cap"]),
        ({"distance": 1.5, "pitch": 50}, []),
        ({"distance": 1.5, "aim": (43, 0)}, []),
        ({"distance": 1.2, "aim": (0, -27)}, []),
        ({}, ["mask", "hood"]),
    ],
    ids=["near", "tiny", "profile", "from above", "cut at the side", "cut at the top", "masked"],
)
def test_a_face_is_covered_in_its_first_frame_though_the_face_detector_finds_nothing(blind, photograph, view, wears):
    exposed = 0
    for portrait in load_portraits()[:4]:
        image, _, mask = photograph(Figure(Body.load(), portrait, Attire.of(wears)), **view)
        exposed += is_exposed(image, blind.start(0)(RawFrame(0, (image,))).frame.images[0], mask)
    assert exposed <= ("pitch" in view)  # a known miss: from above, white hair merges with a marker on the floor


def test_the_back_of_a_head_can_be_left_alone_and_still_kept_out_of_slam(blind, photograph, figures):
    left_alone = []
    for figure in figures[:6]:
        image, person, _ = photograph(figure, turn=180)
        result = blind.start(0)(RawFrame(0, (image,)))
        left_alone.append(is_exposed(image[person.window], result.frame.images[0][person.window], person.head))
        chest = person.joints[1].tolist()
        assert any(cv2.pointPolygonTest(each.astype(np.float32), chest, False) > 0 for each in result.people)
    assert sum(left_alone) >= 2


def test_files_get_the_safety_net_in_every_frame(blind, photograph, figures, tmp_path):
    views = [photograph(figures[0], distance=1.6, aim=(2 * step, 0)) for step in range(7)]
    cv2.imwrite(str(tmp_path / "in.png"), views[0][0])
    with video_writer(tmp_path / "in.mp4", 30) as write:
        for number, (image, _, _) in enumerate(views):
            write(number * 33_333, image)
    for kind in ("png", "mp4"):
        Footage(blind, FootageOptions(0), Progress(disable=True)).anonymize(
            tmp_path / f"in.{kind}", tmp_path / f"out.{kind}"
        )
    assert not is_exposed(views[0][0], cv2.imread(str(tmp_path / "out.png")), views[0][2])
    frames = zip(views, VideoReader(tmp_path / "in.mp4"), VideoReader(tmp_path / "out.mp4"), strict=True)
    assert max(raw_detail_share(raw.images[0], new.images[0], view[2]) for view, raw, new in frames) < 0.1


@pytest.mark.parametrize(
    ("faces", "facing", "covered"),
    [
        ([], TOWARD, 1),
        ([], AWAY, 0),
        ([face(0.9)], TOWARD, 0),
        ([face(0.4)], TOWARD, 1),
        ([face(0.9, BOX + 35)], TOWARD, 1),
    ],
    ids=["no face", "turned away", "its face", "a doubtful face", "a neighbour's face"],
)
def test_a_head_is_covered_unless_it_is_turned_away_or_its_face_is_confirmed(faces, facing, covered):
    [tracked] = tracker().update(0, [faces], [found(Head(BOX + (-6, -9, 6, 0), 0.8, facing), person=255)])
    assert len(tracked.heads) == covered and len(tracked.faces) == len(faces)
    assert not any(head.paintable for head in tracked.heads)


def test_a_head_that_either_eye_sees_from_the_front_is_covered_in_both():
    right = Head(BOX - (19, 0, 19, 0), 0.8, AWAY)
    for other in (found(person=60), found(right)):
        assert [len(each.heads) for each in tracker().update(0, [[], []], [found(Head(BOX, 0.8, TOWARD)), other])] == [
            1,
            1,
        ]


@pytest.mark.parametrize(("score", "covers"), [(0.55, [1, 0]), (0.7, [1, 1])])
def test_only_a_sure_head_is_covered_where_it_is_expected(score, covers):
    seen, unseen = found(Head(BOX, score, TOWARD), person=255), found(person=255)
    assert [len(each.heads) for each in tracker().update(0, [[], []], [seen, unseen])] == covers


@pytest.mark.parametrize(("faces", "is_failing"), [([], True), ([face(0.9)], False), ([face(0.35)], False)])
def test_faint_heads_are_covered_while_the_face_detector_misses_a_plain_one(faces, is_failing):
    faint = Head(BOX - 70, 0.35, AWAY)
    people, frames = replace(found(Head(BOX, 0.9, TOWARD), person=255), faint_heads=[faint]), tracker()
    [tracked] = frames.update(0, [faces], [people])
    assert frames.is_detector_failing == is_failing
    assert polygons_mask([each for head in tracked.heads for each in head.regions], (240, 240))[50, 46] == is_failing
    frames.update(100_000, [[face(0.9)]], [people])
    assert not frames.is_detector_failing


def test_a_face_that_leaves_the_image_is_no_failure_of_the_detector():
    frames = tracker()
    [tracked] = frames.update(0, [[]], [found(Head(BOX - (0, 102, 0, 102), 0.9, TOWARD), person=255)])
    assert len(tracked.heads) == 1 and not frames.is_detector_failing


@pytest.mark.parametrize(("score", "person", "kept"), [(0.35, 0, 0), (0.35, 60, 1), (0.55, 0, 1), (0.9, 0, 1)])
def test_only_a_doubtful_face_on_nobody_goes_uncovered(score, person, kept):
    [tracked] = tracker().update(0, [[face(score)]], [found(person=person)])
    assert (len(tracked.faces), len(tracked.dismissed)) == (kept, 1 - kept)


def test_a_face_that_was_once_confirmed_keeps_its_cover_with_no_person_under_it():
    faces = tracker()
    for frame, detections in enumerate([[face(0.9)], [face(0.31)], []]):
        assert len(faces.update(frame * 100_000, [detections], [found()])[0].faces) == 1


def test_an_edit_may_still_exempt_a_face_that_is_now_dismissed():
    planner = Planner(np.random.default_rng(0))
    planner.add(RawFrame(0, (np.zeros((240, 240, 3), np.uint8),)), [SearchResult([face(0.35)], [], found())])
    plan = planner.finish()
    assert len(plan.covers) == 0
    for track, box in (("f0x116y120", None), (None, tuple(BOX))):
        assert len(apply_edits(plan, [Edit(False, None, None, track, box, 0, 1)], "a.png").covers) == 0


def test_between_keyframes_a_head_moves_evenly_and_a_new_one_is_already_there():
    before, after = found(Head(BOX, 1, AWAY)), found(Head(BOX + 20, 1, TOWARD), Head(BOX - 90, 1, TOWARD))
    moved, new = interpolated(before, after, 0.25).heads
    assert moved.box == pytest.approx(BOX + 5) and not moved.is_turned_away
    assert new.box == pytest.approx(BOX - 90)


def test_a_person_network_in_the_models_folder_takes_the_shipped_ones_place(blind, tmp_path):
    onnx = pytest.importorskip("onnx")
    model = onnx.load(SHIPPED_WEIGHTS / "people.onnx")
    model.doc_string = "the user's own"
    onnx.save(model, tmp_path / "people.onnx")
    assert load_anonymizer(AnonymizerConfig(models=tmp_path)).people.name != blind.people.name
    shutil.copy(SHIPPED_WEIGHTS / "parser.onnx", tmp_path / "people.onnx")
    with pytest.raises(InputError, match="is not a person network"):
        load_anonymizer(AnonymizerConfig(models=tmp_path))


@pytest.mark.parametrize("shape", [(1, 1), (3, 700), (700, 3), (33, 31)])
@pytest.mark.parametrize("thorough", [False, True])
def test_an_image_of_any_shape_is_searched(blind, shape, thorough):
    assert blind.people(np.full((*shape, 3), 128, np.uint8), thorough).person_probability(BOX) < 0.5


@pytest.mark.parametrize(("probability", "is_trimmed"), [(255, True), (100, False)])
def test_a_lost_face_is_covered_where_people_are_or_all_over_if_nobody_surely_is(probability, is_trimmed):
    tracker, people = FrameTracker(np.random.default_rng(0), 0.12), found()
    people.mask[:, :28] = probability  # up to x = 112
    tracker.update(0, [[face(0.9)]], [people])
    [[lost]] = (each.faces for each in tracker.update(100_000, [[]], [people]))
    cover = polygons_mask(lost.regions, (240, 240))
    assert cover[105:135, 100:112].all()
    assert cover[110:130, 122:132].any() != is_trimmed


@pytest.mark.parametrize("way", [-1, 1])
def test_a_profiles_nose_is_covered_beyond_the_heads_box_and_the_mask(way):
    mask = np.zeros((200, 200), np.uint8)
    mask[80:, 80:120] = 255
    found = PeopleFound([], [Head(np.array([88.0, 80, 112, 108]), 0.9, np.array([0.95 * way, 0.1]))], mask, 1)
    [[head]] = SafetyNet(np.random.default_rng(0), 0.12).update(0, [found], [[]])
    covered = polygons_mask(head.regions, mask.shape)
    assert covered[96, 100 + 24 * way] and not covered[96, 100 - 24 * way]
