"""Training the person network."""

import cv2
import numpy as np
import pytest

from veilwing.anonymizer.body import maps
from veilwing.anonymizer.body.decoding import Maps, decode
from veilwing.anonymizer.body.person_detector import load_person_detector
from veilwing.anonymizer.detection.boxes import overlaps
from veilwing.anonymizer.training.people.labels import LabelledPicture, PeopleLabels, store
from veilwing.anonymizer.training.people.samples import SIDE, PeopleSamples, Sample, SamplePerson
from veilwing.anonymizer.training.people.targets import targets_of


def test_a_network_that_gave_its_targets_would_decode_to_the_labels():
    pixels, head = np.zeros((SIDE, SIDE, 4), np.uint8), np.array([70.0, 40, 90, 64])
    pixels[40:200, 56:104, 3] = 1
    joints = np.vstack([(80, 52), np.random.default_rng(0).uniform((56, 64), (104, 200), (12, 2))])
    values = targets_of(Sample(pixels, [SamplePerson(True, head, np.array([0.6, 0.8]), joints)])).values
    for channel in (maps.PERSON_SCORE, maps.HEAD_SCORE, maps.MASK):
        values[channel] = 12 * values[channel] - 6
    found = decode([Maps(values, 0.5)], (2 * SIDE, 2 * SIDE))
    [body], [found_head] = found.bodies, found.heads
    assert body.box == pytest.approx([112, 80, 208, 400], abs=0.01)
    assert cv2.boundingRect(body.outline.astype(np.float32)) == (112, 80, 97, 321)
    assert body.pose.joints[:8] == pytest.approx(2 * joints[:8], abs=0.01)  # the legs are then moved onto the mask
    assert (*found_head.box, *found_head.facing) == pytest.approx((*2 * head, 0.6, 0.8), abs=0.01)


def test_augmented_labels_stay_on_their_pixels(tmp_path):
    image, owners = np.zeros((200, 300, 3), np.uint8), np.zeros((200, 300), np.uint8)
    owners[40:160, 120:170], image[40:70, 130:160] = 1, 255
    labels = PeopleLabels.unknown(np.array([[120.0, 40, 170, 160]]))
    labels.has_mask[0], labels.heads[0], labels.facings[0], labels.joints[0] = True, (130, 40, 160, 70), 0, (145, 55)
    store(tmp_path / "one", image, owners, labels)
    samples, rng, seen = PeopleSamples([[LabelledPicture.load(tmp_path / "one")]], [1]), np.random.default_rng(0), []
    for sample in (samples.draw(rng) for _ in range(40)):
        for number, person in enumerate(sample.people, 1):
            own, (x, y) = sample.pixels[..., 3] == number, person.joints[0].astype(int)
            if min(x, y) >= 0 and max(x, y) < SIDE and own[y, x]:
                seen.append(sample.pixels[y, x, :3].mean() > 0.6 * sample.pixels[own, :3].mean(axis=1).max())
                assert overlaps(np.array([x - 1, y - 1, x + 1, y + 1]), person.head)[0] > 0
    assert len(seen) > 30 and np.mean(seen) > 0.9


@pytest.mark.long
def test_the_preset_makes_a_network_that_the_anonymizer_opens(veilwing, data, gallery, tmp_path):
    (tmp_path / "photos").mkdir()
    for number, picture in enumerate(gallery[:16]):
        cv2.imwrite(str(tmp_path / f"photos/{number}.png"), picture.image)
    options = "--preset", "people", "--steps", 2, "--renders", 6, "--models", data / "models"
    done = veilwing("train", tmp_path / "photos", "--out", tmp_path / "out", *options)
    assert done.returncode == 0, done.stderr
    assert load_person_detector(tmp_path / "out")(gallery[0].image).mask.shape == (48, 48)
