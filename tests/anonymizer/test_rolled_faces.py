"""In flight, a face is concealed at any roll."""

import math

import cv2
import numpy as np
import pytest

from veilwing import AnonymizerConfig, load_anonymizer
from veilwing.anonymizer.body.safety_net import HEAD_SCORE
from veilwing.anonymizer.detection.boxes import overlaps
from veilwing.anonymizer.detection.detector import Detector
from veilwing.anonymizer.detection.roll_proposals import sideways_proposals
from veilwing.anonymizer.pipeline import Anonymizer
from veilwing.anonymizer.privacy.recognisers import redetect
from veilwing.core.frames import RawFrame
from veilwing.scenarios.faults import DetectorOutage
from veilwing.scenarios.rigs.detector_outage import OutageInjector

FACE_PX = 60  # the width of the face in a gallery picture


def scene(face, degrees, width_px, centre=(250, 170)):
    """A picture with the face rolled clockwise, its five points, and a mask from its eyes to its mouth."""
    zoom, rng = width_px / FACE_PX, np.random.default_rng(0)
    image = cv2.resize(rng.integers(70, 200, (9, 12, 3), np.uint8), (480, 352), interpolation=cv2.INTER_CUBIC)
    matrix = cv2.getRotationMatrix2D(tuple(zoom * face.points.mean(axis=0)), -degrees, 1)
    matrix[:, 2] += centre - zoom * face.points.mean(axis=0)
    head = cv2.resize(face.image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    cv2.warpAffine(head, matrix, (480, 352), image, borderMode=cv2.BORDER_TRANSPARENT)
    points = zoom * face.points @ matrix[:, :2].T + matrix[:, 2]
    mask = cv2.fillConvexPoly(np.zeros((352, 480), np.uint8), cv2.convexHull(points.astype(np.int32)), 1)
    return image, points, mask > 0


def is_raw(before, after, mask):
    return (before == after).all(axis=2)[mask].mean() > 0.1


def roll_error_deg(roll, degrees):
    return abs(math.remainder(math.degrees(roll) - degrees, 360))


@pytest.mark.parametrize("width_px", [36, 150])
@pytest.mark.parametrize("degrees", [50, 90, 135, 180, 245, 270])
def test_a_rolled_face_is_concealed_in_its_first_frame(gallery, detector, semantic, degrees, width_px):
    for face in gallery[:5]:
        image, _, mask = scene(face, degrees, width_px)
        result = Anonymizer(detector, semantic, 0)(RawFrame(0, (image,)))
        assert not is_raw(image, result.frame.images[0], mask)


@pytest.mark.parametrize("gain", [1, 0.15])
def test_a_face_on_its_side_is_concealed_in_both_eyes(gallery, detector, semantic, gain):
    for face in gallery[:5]:
        images, _, masks = zip(*(scene(face, 90, 48, (x, 170)) for x in (250, 214)))
        images = tuple(cv2.convertScaleAbs(image, alpha=gain) for image in images)
        result = Anonymizer(detector, semantic, 0)(RawFrame(0, images))
        assert not any(map(is_raw, images, result.frame.images, masks))
        assert len({each.surrogate for eye in result.faces for each in eye if each.paintable}) == 1


@pytest.mark.parametrize("degrees", [60, 90, 180, 270])
def test_the_new_face_has_the_roll_of_the_old(gallery, detector, method, degrees):
    image, _, mask = scene(gallery[1], degrees, 90)
    result = Anonymizer(detector, method, 0)(RawFrame(0, (image,)))
    upright = cv2.warpAffine(result.frame.images[0], cv2.getRotationMatrix2D((250, 170), degrees, 1), (480, 352))
    new = detector.upright(upright)[0]
    assert not is_raw(image, result.frame.images[0], mask)
    assert new.score > 0.8 and roll_error_deg(math.atan2(*(new.points[1] - new.points[0])[::-1]), 0) < 20
    assert new.points[:2, 1].max() < new.points[3:, 1].min()


def test_a_track_finds_its_rolled_face_where_the_search_misses_it(gallery, detector, semantic):
    class Blinded(Detector):
        calls = 0

        def __call__(self, image, hints=None):
            self.calls += 1
            return super().__call__(image) if self.calls == 1 else []

    anonymizer = Anonymizer(Blinded(detector.network), semantic, 0)
    for number in range(15):  # for longer than a lost track is kept, while it moves and turns
        image, _, mask = scene(gallery[0], 90 + 5 * number, 48, (150 + 8 * number, 170))
        result = anonymizer(RawFrame(number * 100_000, (image,)))
        assert not is_raw(image, result.frame.images[0], mask)
    [[face]] = result.faces
    assert face.paintable and roll_error_deg(face.roll, 160) < 20


def test_a_silent_outage_also_stops_the_search_along_a_track(gallery):
    injector, image = (
        OutageInjector(load_anonymizer(AnonymizerConfig("solid", provider="cpu"))),
        scene(gallery[0], 90, 48)[0],
    )
    injector.outages[100_000], stream = DetectorOutage(silent=True), injector.start(0)
    assert any(face.paintable for face in stream(RawFrame(0, (image,))).faces[0])
    assert not any(
        face.found and face.found.score > HEAD_SCORE for face in stream(RawFrame(100_000, (image,))).faces[0]
    )


def test_an_upright_face_is_found_as_without_the_search(gallery, detector):
    for face in gallery[:10]:
        image = scene(face, 0, 48)[0]
        assert [each.box.tolist() for each in detector(image)] == [
            each.box.tolist() for each in detector.upright(image)
        ]


@pytest.mark.parametrize("degrees", [90, 270])
def test_a_sideways_proposal_lies_on_the_face(gallery, detector, degrees):
    rows = sideways_proposals(detector.one_pass, scene(gallery[0], degrees, 60, (120, 250))[0])
    assert overlaps(np.array([85, 220, 155, 280]), rows[rows[:, 0].argmax(), 1:]) > 0.5


@pytest.mark.parametrize("degrees", [90, 180])
def test_the_attacker_aligns_a_rolled_face(gallery, detector, degrees):
    image, points, _ = scene(gallery[0], degrees, 90)
    face, found = redetect(detector, image, points)
    assert found and np.abs(face.points - points).max() < 12
