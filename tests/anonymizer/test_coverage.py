"""No face missed in files: the search, hindsight, cuts, crossings, the review and the user's edits."""

import json
from fractions import Fraction

import cv2
import numpy as np
import pytest

from veilwing.anonymizer.detection.detector import Detector, overlaps
from veilwing.anonymizer.footage.edits import Edit, apply_edits
from veilwing.anonymizer.footage.planning.keyframe_detection import detect_in_stream
from veilwing.anonymizer.footage.planning.plan import BOX, FRAME, TRACK
from veilwing.anonymizer.footage.planning.planner import Planner
from veilwing.anonymizer.footage.planning.search import SearchResult, search
from veilwing.anonymizer.footage.video.reader import VideoReader
from veilwing.anonymizer.footage.video.writer import video_writer
from veilwing.core.errors import InputError
from veilwing.core.frames import RawFrame
from veilwing.scenarios.footage import AnonymizeOptions, anonymize

FACE = np.array([66, 70, 126, 135])  # in a gallery picture


def wall(seed=0, width=480):
    blots = np.random.default_rng(seed).integers(60, 220, (6, width // 32, 3), np.uint8)
    return cv2.resize(blots, (width, 192), interpolation=cv2.INTER_CUBIC)


def placed(scene, face, x):
    """The scene with a head whose gallery picture would start at `x`."""
    wide = cv2.copyMakeBorder(scene, 0, 0, 192, 192, cv2.BORDER_CONSTANT)
    wide[:, 192 + x + 45 : 192 + x + 147] = face.image[:, 45:147]
    return np.ascontiguousarray(wide[:, 192:-192])


def planned(detector, images, blind=()):
    planner = Planner(np.random.default_rng(0))
    for number, image in enumerate(images):
        planner.add(
            RawFrame(number * 100_000, (image,)),
            [SearchResult([], []) if number in blind else search(detector, image, False)],
        )
    return planner.finish()


def covers_of(plan, frame, box):
    rows = plan.covers[plan.covers[:, FRAME] == frame]
    inner = box.clip(0, np.tile(plan.size, 2)) + (4, 4, -4, -4)
    return rows[(rows[:, BOX][:, :2] <= inner[:2]).all(axis=1) & (rows[:, BOX][:, 2:] >= inner[2:]).all(axis=1)]


@pytest.mark.parametrize("degrees", [45, 90, 150, 180, 280])
def test_a_tilted_face_is_found(photo, detector, degrees):
    tilted = cv2.warpAffine(photo, cv2.getRotationMatrix2D((96, 100), degrees, 1), (192, 256))
    assert (
        overlaps(np.array([56, 60, 136, 140]), [face.box for face in search(detector, tilted, True).faces]).max() > 0.4
    )


def test_a_small_face_is_found_where_the_tiles_of_a_4k_picture_meet(photo, detector):
    picture = np.full((2160, 3840, 3), 128, np.uint8)
    picture[1901:1952, 1901:1939] = cv2.resize(photo, (38, 51), interpolation=cv2.INTER_AREA)
    best = search(detector, picture, False).faces[0]
    assert (best.box[:2] + best.box[2:]) / 2 == pytest.approx([1920, 1920], abs=4)


def test_a_face_is_covered_from_its_first_frame_and_through_a_long_blindness(gallery, detector):
    places = [-110 + 12 * number for number in range(34)]
    plan = planned(detector, [placed(wall(), gallery[0], x) for x in places], blind=[*range(12), *range(15, 32)])
    for number, x in enumerate(places):
        assert len(covers_of(plan, number, FACE + (x, 0, x, 0))), number


def test_a_cut_ends_tracks_both_ways_and_a_pan_is_no_cut(gallery, detector):
    pan = [placed(wall(0, 960)[:, 20 * n : 20 * n + 480], gallery[0], 200 - 20 * n) for n in range(6)]
    plan = planned(detector, [*pan, *[wall(1)] * 5, *[placed(wall(2), gallery[1], 100)] * 4])
    assert plan.shots == [0, 6, 11]
    assert set(plan.covers[:, FRAME]) == {*range(6), *range(11, 15)}


@pytest.mark.parametrize(("first", "second", "speed"), [(0, 1, 20), (2, 3, 8), (4, 9, 12)])
def test_two_people_who_cross_keep_their_own_faces(gallery, detector, first, second, speed):
    shifts = range(0, 281, speed)
    plan = planned(detector, [placed(placed(wall(), gallery[first], x), gallery[second], 280 - x) for x in shifts])

    def tracks(frame):
        places = shifts[frame], 280 - shifts[frame]
        return [plan.new_faces[int(covers_of(plan, frame, FACE + (x, 0, x, 0))[0, TRACK])][1] for x in places]

    assert tracks(0) == tracks(len(shifts) - 1)
    assert len(set(tracks(0))) == 2


def test_exempting_a_track_does_not_spare_a_look_alike_who_comes_later(gallery, detector):
    room = wall(width=1600)  # so wide that a head which vanishes is no cut
    plan = planned(detector, [placed(room, gallery[0], 0)] * 3 + [room] * 12 + [placed(room, gallery[0], 20)] * 3)
    first, last = (int(plan.covers[row, TRACK]) for row in (0, -1))
    assert plan.new_faces[first][1] == plan.new_faces[last][1]  # taken for one person
    spared = apply_edits(plan, [Edit(False, None, None, next(iter(plan.tracks())), None, 0, 99)], "clip")
    assert not len(covers_of(spared, 0, FACE))
    assert len(covers_of(spared, 17, FACE + (20, 0, 20, 0)))


def test_a_large_doubtful_face_that_a_flight_would_cover_is_covered_in_a_file():
    def network(image, threshold):
        height, width = image.shape[:2]
        return np.array([[0.35, 0.3 * width, 0.25 * height, 0.7 * width, 0.75 * height, *[0] * 10]])

    network.name = "doubtful"
    image = np.zeros((300, 300, 3), np.uint8)
    assert len(search(Detector(network), image, False).faces) == len(Detector(network)(image)) == 1


@pytest.mark.parametrize("step", [10, 40])
def test_between_full_searches_a_small_face_is_found_and_so_is_a_large_one_that_shows_once(gallery, detector, step):
    small, frames = cv2.resize(gallery[0].image, (40, 40), interpolation=cv2.INTER_AREA), []
    for number in range(9):
        image = cv2.resize(wall(), (800, 600))
        image[100:140, 100 + step * number : 140 + step * number] = small
        if number == 2:
            image[300:492, 500:692] = gallery[1].image
        frames.append(RawFrame(number * 33_333, (image,)))
    boxes = [[face.box for face in found.faces] for _, [found] in detect_in_stream(detector, frames)]
    for number, found in enumerate(boxes):
        assert overlaps(FACE * 40 / 192 + (100 + step * number, 100) * 2, found).max() > 0.4
    assert overlaps(FACE + (500, 300) * 2, boxes[2]).max() > 0.4


def test_a_review_does_not_change_the_video(gallery, tmp_path):
    """Without one the two passes run side by side."""
    with video_writer(tmp_path / "a.mp4", Fraction(5)) as write:
        for number in range(24):
            write(number * 200_000, placed(wall(), gallery[0], 10 * number) if number % 12 < 9 else wall())
    for name, review in (("b.mp4", None), ("c.mp4", tmp_path / "review")):
        summary = anonymize(tmp_path / "a.mp4", tmp_path / name, AnonymizeOptions(seed=0, review=review))
        assert summary.replaced >= 18
    assert (tmp_path / "b.mp4").read_bytes() == (tmp_path / "c.mp4").read_bytes()


def test_a_stereo_pair_is_noticed_and_both_eyes_get_one_face(gallery, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.hstack([placed(wall(), gallery[0], x) for x in (200, 170)]))

    def gap(stereo):
        anonymize(tmp_path / "a.png", tmp_path / "b.png", AnonymizeOptions(seed=0, stereo=stereo))
        result = cv2.imread(str(tmp_path / "b.png")).astype(int)
        return np.abs(result[70:135, 266:326] - result[70:135, 716:776]).mean()

    assert gap(None) == gap(True) < 0.6 * gap(False)


def test_the_review_names_tracks_that_edits_exempt_and_added_boxes_are_covered(veilwing, gallery, tmp_path, check_page):
    clip, scene = tmp_path / "<i>é.mp4", placed(placed(wall(), gallery[0], 0), gallery[1], 280)
    scene[20:60:4, 220:260] = 0
    with video_writer(clip, Fraction(10)) as write:
        for number in range(6):
            write(number * 100_000, scene)
    words = ["anonymize", clip, "-o", tmp_path / "out.mp4", "--review", tmp_path / "review"]
    assert veilwing(*words).returncode == 0
    check_page(tmp_path / "review/review.html", "<i>é.mp4")
    tracks = json.loads((tmp_path / "review/tracks.json").read_text())["tracks"]
    [left] = [track for track in tracks if track["score"] > 0.6 and track["box"][0] < 200]
    assert [row[0] for row in left["boxes"]] == list(range(6))
    edits = {"exempt": [{"track": left["name"]}], "add": [{"box": [220, 20, 260, 60], "from": 0.2, "to": 0.3}]}
    (tmp_path / "edits.json").write_text(json.dumps(edits), encoding="utf-8-sig")
    assert veilwing(*words, "--edits", tmp_path / "edits.json").returncode == 0
    changes = np.array([cv2.absdiff(frame.images[0], scene) for frame in VideoReader(tmp_path / "out.mp4")])
    exempt, other, added = (
        changes[:, rows, columns].mean(axis=(1, 2, 3))
        for rows, columns in (np.s_[70:135, 66:126], np.s_[70:135, 346:406], np.s_[20:60, 220:260])
    )
    assert exempt.max() < 5 < other.min()
    assert np.flatnonzero(added > 20).tolist() == [2, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "cannot be read as JSON"),
        ("[]", "must look like"),
        ('{"exept": [{"track": "a"}]}', "Did you mean 'exempt'"),
        ('{"add": [{"box": [1, 2, 3, 4], "form": 2}]}', "Did you mean 'from'"),
        ('{"add": [{"box": [10, 10, 5, 5]}]}', "left, top, right, bottom"),
        ('{"add": [{"box": [1, 2, 3, 4], "from": "0:03"}]}', "must be seconds"),
        ('{"add": [{"box": [0.1, 0.1, 0.5, 0.5]}]}', "in pixels"),
        ('{"add": [{"box": [1, 2, 3, 4]}], "add": [{"box": [5, 6, 7, 8]}]}', '"add" stands twice'),
        ('{"add": [{"box": [900, 2, 950, 4]}]}', "lies outside"),
        ('{"add": [{"box": [1, 2, 3, 4], "from": 5, "to": 6}]}', "has no frame from 5 s"),
        ('{"add": [{"box": [1, 2, 3, 4], "file": "b.png"}]}', "not in the input"),
        ('{"exempt": [{"track": "f0x1y1"}]}', "has no track"),
        ('{"exempt": [{"box": [0, 0, 9, 9]}]}', "would spare no face"),
    ],
)
def test_an_edit_that_would_do_nothing_is_refused(photo, tmp_path, text, message):
    cv2.imwrite(str(tmp_path / "a.png"), photo)
    (tmp_path / "edits.json").write_text(text)
    with pytest.raises(InputError, match=message):
        anonymize(tmp_path / "a.png", tmp_path / "b.png", AnonymizeOptions("solid", edits=tmp_path / "edits.json"))
    assert not (tmp_path / "b.png").exists()


@pytest.mark.long
def test_few_faces_in_real_crowds_are_left(data, tmp_path):
    boxes, left = json.loads((data / "crowds/boxes.json").read_text()), []
    for name in sorted(boxes)[::10]:
        anonymize(data / "crowds" / name, tmp_path / "a.png", AnonymizeOptions("solid", models=data / "models"))
        result = cv2.imread(str(tmp_path / "a.png")).any(axis=2)
        left += [result[y0:y1, x0:x1].mean() > 0.5 for x0, y0, x1, y1 in boxes[name] if x1 - x0 >= 20]
    assert len(left) > 20
    assert np.mean(left) <= 0.04
