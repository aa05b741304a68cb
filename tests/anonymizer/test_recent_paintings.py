"""Between two readings of a face, its new face moves with it."""

import numpy as np
import pytest
from test_bags import showing

from veilwing import AnonymizerConfig, RawFrame, load_anonymizer
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.methods.recent_paintings import RecentPaintings
from veilwing.anonymizer.methods.whole_head import WholeHead
from veilwing.anonymizer.tracking import Face


@pytest.fixture
def play(monkeypatch):
    """Returns the anonymized images of a stream, and the times at which a face was read."""

    def play(images, period_us):
        stream, times, read = load_anonymizer(AnonymizerConfig()).start(0), [], WholeHead.read
        monkeypatch.setattr(WholeHead, "read", lambda *given: times.append(given[2].time_us) or read(*given))
        return [stream(RawFrame(n * period_us, (image,))).frame.images[0] for n, image in enumerate(images)], times

    return play


def moving(photo, count):
    wide = np.pad(photo, ((40, 0), (40, 80), (0, 0)), "edge")
    return [np.roll(wide, 7 * number, axis=1) for number in range(count)]


def test_a_face_that_only_moves_is_read_again_after_some_frames_and_its_new_face_keeps_up(photo, play):
    outputs, times = play(moving(photo, 8), 75_000)
    assert times == [0, 75_000, 525_000]
    faces = [image[40:, 40 + 7 * number :][:, : photo.shape[1]] for number, image in enumerate(outputs)]
    assert not any(showing(photo, face) for face in faces)
    assert np.abs(faces[1].astype(int) - faces[3])[85:125, 80:112].mean() < 1.5


def test_a_slow_cameras_faces_are_read_in_every_frame(photo, play):
    assert play(moving(photo, 3), 100_000)[1] == [0, 100_000, 200_000]


def test_a_face_that_changes_is_read_at_once(photo, play):
    images = moving(photo, 3)
    images[2][155:175, 125:175] //= 4  # as if the mouth had opened wide
    assert play(images, 33_333)[1] == [0, 33_333, 66_666]


def test_a_face_that_changes_slightly_is_read_within_a_tenth_of_a_second(photo, play):
    images = moving(photo, 5)
    for number, image in enumerate(images[2:], 2):
        image[122:131, 110 + 7 * number : 162 + 7 * number] = photo[100, 78]  # as if the eyes had closed
    assert play(images, 33_333)[1] == [0, 33_333, 133_332]


def test_a_painting_that_changed_no_pixel_is_moved_as_a_plain_cover(photo):
    recent, face = RecentPaintings(), Face(np.array([60.0, 60, 130, 145]), True, SurrogateIdentity(0), 0, 1)
    for time_us in (0, 1):
        recent.advance(time_us)
    recent.add(photo, face, face.regions, lambda image: None)(photo.copy())
    recent.advance(2)
    [region], paint = recent.moved(photo, face)
    paint(painted := photo.copy())
    assert np.array_equal(painted, photo) and region == pytest.approx(face.regions[0], abs=0.1)
