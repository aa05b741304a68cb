"""The anonymizer's five promises."""

from dataclasses import replace
from fractions import Fraction

import cv2
import numpy as np
import pytest

from veilwing.anonymizer.detection.detector import Detection
from veilwing.anonymizer.face.face_space import IDENTITY_SIZE
from veilwing.anonymizer.face.skin_tone import Tone
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.face.synthesis import Synthesizer
from veilwing.anonymizer.footage.video.writer import recording
from veilwing.anonymizer.imaging.cover import box_region, covered
from veilwing.anonymizer.imaging.raster import polygon_mask, polygons_mask
from veilwing.anonymizer.methods.factory import MethodOptions, load_method
from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS
from veilwing.anonymizer.pipeline import Anonymizer, BuiltinAnonymizer
from veilwing.anonymizer.time_budget import TimeBudget
from veilwing.anonymizer.tracking import Face, Tracker
from veilwing.core.frames import RawFrame
from veilwing.hil.perception.computer import SimulatedClock
from veilwing.hil.perception.drivers import SimulatedDriver
from veilwing.hil.perception.pipeline import OnboardOutput, OnboardPipeline
from veilwing.sim.sensors.studio import studio_pictures


def scrambled(image, regions):
    hidden = np.any([polygon_mask(region, image.shape) for region in regions], axis=0)
    return np.where(hidden[..., None], np.random.default_rng(0).integers(256, size=image.shape, dtype=np.uint8), image)


def detection(x, y=100, size=40, score=0.9):
    return Detection(np.array([x, y, x + 0.8 * size, y + size], float), score, np.zeros((5, 2)))


def tracker():
    return Tracker(np.random.default_rng(0), 0.12)


@pytest.mark.parametrize("zoom", [0.4, 1, 3])
@pytest.mark.parametrize(("name", "region"), [("semantic", "face"), ("semantic", "head"), ("proxy", "face")])
def test_hidden_pixels_do_not_reach_the_output_while_the_record_is_fixed(
    gallery, detector, monkeypatch, zoom, name, region
):
    # Two faces so near that each lies in the other's surroundings.
    image = cv2.resize(np.hstack([gallery[0].image[:, :140], gallery[1].image[:, 52:]]), None, fx=zoom, fy=zoom)
    method, found = load_method(name, MethodOptions(region=region)), detector(image)[:2]

    def faces():
        return [Face(each.box, True, SurrogateIdentity(seed)) for seed, each in enumerate(found)]

    def two_frames(picture):
        """The second wears the faces that were kept from the first."""
        tracked = faces()
        return [method.conceal(picture, [replace(face, time_us=time) for face in tracked]) for time in (0, 33_000)]

    records = [method.read(image, face) for face in faces()]
    monkeypatch.setattr(method, "read", lambda _, face: records[face.surrogate.seed])
    regions = [each for record, face in zip(records, faces()) for each in method.plan(record, face).regions]
    _, result = results = two_frames(image)
    assert np.array_equal(results, two_frames(scrambled(image, regions)))
    assert sum(found.score > 0.75 for found in detector(result)) == 2


def test_the_new_face_takes_nothing_from_the_old_ones_own_shape():
    space = Synthesizer(SHIPPED_WEIGHTS).space
    pose, expression = space.read(100 * space.neutral)[0], space.moods[0]
    # Two people who differ as the training faces do.
    people = np.random.default_rng(0).normal(size=(2, IDENTITY_SIZE)) @ space.usual_identities.T
    old = [pose.place(space.neutral + (each @ space.shape_basis[-IDENTITY_SIZE:]).reshape(-1, 3)) for each in people]
    new = space.identity(2)
    borrowed = [
        space.landmarks(pose, space.expression(gestures, expression), new) for pose, gestures in map(space.read, old)
    ]
    assert np.abs(borrowed[0] - borrowed[1]).mean() < 0.2 * np.abs(old[0] - old[1]).mean()


@pytest.mark.parametrize("seed", range(5))
def test_a_plain_cover_depends_on_no_hidden_pixel(photo, seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-60, 250, (4, 2))
    regions = [box_region(np.concatenate([corner, corner + rng.uniform(2, 200, 2)])) for corner in corners]
    assert np.array_equal(covered(photo, regions), covered(scrambled(photo, regions), regions))


def test_a_plain_cover_leaves_no_trace_on_a_flat_background():
    flat = np.full((200, 200, 3), (156, 152, 148), np.uint8)
    assert np.array_equal(covered(flat, [box_region(np.array([50.0, 50, 130, 150]))]), flat)


def test_a_picture_of_another_kind_is_refused_and_not_left_uncovered(photo):
    for picture in (photo[..., 0], np.dstack([photo, photo[..., 0]]), photo.astype(np.uint16)):
        with pytest.raises(TypeError):
            covered(picture, [box_region(np.array([60, 60, 130, 140]))])


@pytest.mark.parametrize("case", ["small", "profile", "upside down", "doubtful"])
def test_what_cannot_be_painted_gets_the_plain_cover(case, figures, gallery, detector, method):
    image = gallery[0].image
    if case == "small":
        image = cv2.resize(image, None, fx=0.16, fy=0.16, interpolation=cv2.INTER_AREA)
    if case == "profile":
        image = studio_pictures(figures[:1], 1.45)[0][0]
    box = detector(image)[0].box
    if case == "upside down":
        image, box = image[::-1, ::-1].copy(), 192 - box[[2, 3, 0, 1]]
    face = Face(box, case != "doubtful", SurrogateIdentity(0))
    result, regions = method.conceal(image, [face]), method.cover_regions(image, face, has_time=True)
    assert np.array_equal(result, covered(image, regions))
    assert (polygons_mask(regions, image.shape) >= polygon_mask(box_region(box, 1.2), image.shape)).all()


def test_an_error_drops_the_frame(photo, semantic):
    def broken(image):
        raise RuntimeError(image)

    clock, outputs = SimulatedClock(), []
    pipeline = OnboardPipeline(BuiltinAnonymizer(broken, semantic), clock)
    pipeline.on_frame, pipeline.on_output = pytest.fail, lambda _, output: outputs.append(output)
    pipeline.begin(None)
    SimulatedDriver(pipeline, clock).submit(RawFrame(0, (photo,)), 0)
    assert (outputs, pipeline.drops) == ([OnboardOutput()], {"RuntimeError": 1})


def test_every_detection_is_covered_whatever_came_before():
    rng, faces = np.random.default_rng(0), tracker()
    for frame in range(60):
        found = [
            [detection(*rng.uniform((0, 0, 10, 0.3), (200, 200, 80, 1))) for _ in range(rng.integers(5))]
            for _ in range(2)
        ]
        for detections, concealed in zip(found, faces.update(frame * 100_000, found)):
            assert {tuple(each.box) for each in detections} <= {tuple(face.box) for face in concealed}


def test_a_track_covers_a_moving_face_through_missed_frames_and_then_ends():
    faces = tracker()
    for frame in range(4):
        faces.update(frame * 100_000, [[detection(20 * frame)]])
    for frame in range(4, 8):
        [[face]], true = faces.update(frame * 100_000, [[]]), detection(20 * frame).box
        assert (face.box[:2] <= true[:2] - (16, 0)).all()  # in case it has slowed down
        assert (face.box[2:] >= true[2:]).all()
    assert faces.update(2_000_000, [[]]) == [[]]


def test_a_track_covers_through_three_missed_frames_of_a_slow_camera():
    faces = tracker()
    faces.update(0, [[detection(100)]])
    assert [len(faces.update(frame * 400_000, [[]])[0]) for frame in range(1, 5)] == [1, 1, 1, 0]


@pytest.mark.parametrize("height_m", [0.11, 0.2, 0.3])  # of the box: a child from above, an adult, a whole head
def test_a_face_that_one_eye_finds_is_covered_in_the_other_at_any_likely_distance(height_m):
    left = detection(200)
    [_, [face]] = tracker().update(0, [[left], []])
    true = left.box - 0.12 / height_m * (left.box[3] - left.box[1]) * np.array([1, 0, 1, 0])
    assert (face.box[:2] <= true[:2]).all() and (face.box[2:] >= true[2:]).all()


@pytest.mark.parametrize("frames_seen", [1, 3])
@pytest.mark.parametrize("newcomer", [detection(140), detection(108, 110, size=20, score=0.31)])
def test_a_neighbour_cannot_take_the_cover_from_a_missed_face(frames_seen, newcomer):
    faces = tracker()
    for frame in range(frames_seen):
        faces.update(frame * 100_000, [[detection(100)]])
    [concealed] = faces.update(frames_seen * 100_000, [[newcomer]])
    assert any((face.box[:2] <= 100).all() and (face.box[2:] >= (132, 140)).all() for face in concealed)


def test_a_spent_time_budget_leaves_plain_covers(photo, detector, semantic):
    result = Anonymizer(detector, semantic, budget=TimeBudget(0))(RawFrame(0, (photo,)))
    assert (result.frame.images[0] != photo)[70:135, 66:126].any(axis=2).mean() > 0.95
    regions = [each for face in result.faces[0] for each in semantic.cover_regions(photo, face, has_time=False)]
    assert np.array_equal(result.frame.images[0], covered(photo, regions))


def test_a_face_found_in_one_eye_is_covered_in_the_other():
    _, [right] = tracker().update(0, [[detection(100)], []])
    assert (right.box[0] + right.box[2]) / 2 == pytest.approx(116 - 40 * 0.12 / 0.2)


def test_each_track_keeps_one_face_in_both_eyes():
    faces, worn = tracker(), set()
    for frame in range(10):
        left = [detection(100 + 10 * frame), detection(300 - 10 * frame, size=60)]
        right = [detection(264 - 10 * frame, size=60), detection(76 + 10 * frame)]
        worn |= {
            (face.box[3], face.surrogate.seed) for eye in faces.update(frame * 100_000, [left, right]) for face in eye
        }
    assert len(worn) == len({seed for _, seed in worn}) == 2


def test_new_faces_are_random_unless_seeded(photo, detector, method):
    first, second, seeded, again = (
        Anonymizer(detector, method, seed)(RawFrame(0, (photo,))).frame.images[0] for seed in (None, None, 3, 3)
    )
    assert not np.array_equal(first, second)
    assert np.array_equal(seeded, again)


def test_a_recording_refuses_raw_frames(photo, tmp_path):
    with pytest.raises(TypeError), recording(tmp_path / "out.mp4", Fraction(10)) as record:
        record(RawFrame(0, (photo,)))
    assert not list(tmp_path.iterdir())


def test_skin_keeps_its_tone_on_real_people_from_dark_to_light(data, detector, semantic):
    lightness, misses = [], []
    for seed, person in enumerate(sorted((data / "people/london").iterdir())):
        image = cv2.imread(str(person / "neutral_front.jpg"))
        face = Face(detector(image)[0].box, True, SurrogateIdentity(seed))
        landmarks = semantic.read(image, face).landmarks
        before, after = (Tone.of(picture, landmarks).steps for picture in (image, semantic.conceal(image, [face])))
        lightness.append(before[0])
        misses.append((after - before)[:3] * (4, 2, 2))  # CIELAB units
    assert np.ptp(lightness) >= 9
    assert np.abs(misses).max() <= 4
    assert np.abs(np.mean(misses, axis=0)).max() < 1


def test_a_cover_inside_another_leaves_no_flat_patch():
    image = np.broadcast_to(np.linspace(0, 255, 300).astype(np.uint8)[:, None], (200, 300, 3)).copy()
    regions = [
        box_region(np.array(box, float)) for box in ([60, 50, 170, 150], [140, 40, 250, 160], [110, 85, 140, 115])
    ]
    assert np.abs(np.diff(covered(image, regions)[100, :, 0].astype(int))).max() < 12
