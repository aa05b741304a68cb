"""The search for faces between two full ones, and the windows that it looks in."""

import cv2
import numpy as np
import pytest

from veilwing.anonymizer.body.person import Head, PeopleFound
from veilwing.anonymizer.detection.boxes import overlaps
from veilwing.anonymizer.detection.detector import Detector
from veilwing.anonymizer.detection.windows import is_within, windows_around
from veilwing.anonymizer.guided_search import GuidedSearch
from veilwing.anonymizer.tracking import Tracker
from veilwing.core.frames import RawFrame

SHAPE = 720, 1280, 3


def scene(photo, side, x, y):
    image = np.full(SHAPE, 128, np.uint8)
    image[y : y + side, x : x + side] = cv2.resize(photo, (side, side), interpolation=cv2.INTER_AREA)
    return image


def people(*boxes):
    return PeopleFound([], [Head(box, 0.8, np.zeros(2)) for box in boxes], np.zeros((90, 160), np.uint8), 1 / 8)


def second_frame(detector, image, found):
    search = GuidedSearch(detector, Tracker(np.random.default_rng(0), 0.12))
    search(RawFrame(0, (np.full(SHAPE, 128, np.uint8),)), 0, people())
    return search(RawFrame(33_333, (image,)), 0, found)


@pytest.mark.parametrize(("x", "y"), [(0, 0), (611, 333), (1248, 688)])
def test_a_tiny_face_on_a_head_is_found_as_in_a_full_search(detector, photo, x, y):
    image = scene(photo, 32, x, y)
    full = detector(image)[0]
    guided = second_frame(detector, image, people(np.array([x + 6.0, y + 4, x + 26, y + 28])))[0]
    assert overlaps(guided.box, [full.box])[0] > 0.8 and guided.score > full.score - 0.05


@pytest.mark.parametrize("side", [64, 200, 700])
def test_a_larger_face_is_found_at_once_though_the_person_network_misses_it(detector, photo, side):
    image = scene(photo, side, 300, 10)
    assert overlaps(second_frame(detector, image, people())[0].box, [detector(image)[0].box])[0] > 0.7


def test_the_eyes_take_turns_at_a_full_search_and_each_starts_with_one(detector):
    full = []

    class Recording(Detector):
        def __call__(self, image, hints=None):
            full.append(hints is None)
            return []

    search = GuidedSearch(Recording(detector.network), Tracker(np.random.default_rng(0), 0.12))
    for time_ms in range(0, 1100, 100):
        for eye in (0, 1):
            search(RawFrame(1000 * time_ms, (np.zeros((8, 8, 3), np.uint8),) * 2), eye, people())
    assert [np.flatnonzero(full[eye::2]).tolist() for eye in (0, 1)] == [[0, 5, 10], [0, 3, 8]]


def test_every_box_in_the_image_lies_in_a_window():
    rng = np.random.default_rng(0)
    for count in range(40):
        corners = rng.uniform(-8, (1275, 715), (count, 2))
        boxes = np.hstack([corners, corners + rng.uniform(10, 90, (count, 2))])
        assert is_within(boxes, windows_around(boxes, SHAPE), SHAPE).all()
