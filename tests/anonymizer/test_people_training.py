"""Training the person network."""

import json

import cv2
import numpy as np
import pytest

from veilwing.anonymizer.body import maps
from veilwing.anonymizer.body.decoding import Maps, decode
from veilwing.anonymizer.body.person_detector import load_person_detector
from veilwing.anonymizer.detection.boxes import overlaps
from veilwing.anonymizer.training.people.coco import Annotation, read_annotations
from veilwing.anonymizer.training.people.keypoint_heads import head_of
from veilwing.anonymizer.training.people.labels import LabelledPicture, PeopleLabels, store
from veilwing.anonymizer.training.people.photographs import labelled_photographs
from veilwing.anonymizer.training.people.samples import SIDE, PeopleSamples, Sample, SamplePerson
from veilwing.anonymizer.training.people.targets import targets_of
from veilwing.core.errors import InputError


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


def test_a_head_behind_a_pillar_is_labelled_by_what_shows_of_it():
    pixels, joints = np.zeros((SIDE, SIDE, 4), np.uint8), np.full((13, 2), 80.0)
    pixels[40:200, 56:140, 3] = 1
    pixels[:100, :90, 3] = 0  # the body below is still wider than the head
    values = targets_of(Sample(pixels, [SamplePerson(True, np.array([60.0, 40, 100, 90]), np.zeros(2), joints)])).values
    values[maps.HEAD_SCORE] = 12 * values[maps.HEAD_SCORE] - 6
    [head] = Maps(values, 1).heads()
    assert head.box == pytest.approx([90, 40, 100, 90], abs=0.01)


def test_someone_with_a_box_alone_teaches_nothing_of_masks_heads_or_joints_that_are_not_labelled():
    pixels, joints = np.zeros((SIDE, SIDE, 4), np.uint8), np.full((13, 2), np.nan)
    pixels[40:200, 56:120, 3], joints[[1, 4, 7, 10]] = 1, [(104, 80), (72, 80), (104, 136), (72, 136)]
    values, weights = targets_of(Sample(pixels, [SamplePerson(False, np.full(4, np.nan), np.zeros(2), joints)]))
    assert np.isfinite(values).all() and not weights[maps.HEAD_SCORE, 5:25, 7:15].any()
    assert np.flatnonzero(weights[maps.JOINT_OFFSETS][::2].any(axis=(1, 2))).tolist() == [1, 4, 7, 10]
    assert weights[maps.MASK, 11:16, 10:12].all() and not weights[maps.MASK, 18:25, 7:15].any()  # the torso; the legs


# In millimetres from between the ears, for an adult's head: to the person's left, down, and forward.
HEAD_POINTS = np.array([(0, 15, 115), (32, -15, 85), (-32, -15, 85), (72, 0, 0), (-72, 0, 0)])
BODY_POINTS = {5: (180, 170, 0), 6: (-180, 170, 0), 11: (100, 650, 0), 12: (-100, 650, 0)}


@pytest.mark.parametrize(
    ("yaw_deg", "shown"), [(0, "01234"), (45, "0124"), (-45, "0123"), (85, "024"), (-130, "3"), (180, "34"), (180, "")]
)
def test_the_keypoints_that_show_give_the_head_and_its_direction(yaw_deg, shown):
    yaw, points = np.radians(yaw_deg), np.full((17, 3), np.nan)
    for at, point in {**BODY_POINTS, **{int(at): HEAD_POINTS[int(at)] for at in shown}}.items():
        points[at] = point
    keypoints = np.column_stack([points @ (np.cos(yaw), 0, np.sin(yaw)), points[:, 1]])
    box, facing = head_of(Annotation(np.array([-250.0, -130, 250, 1600]), keypoints, [], False))
    assert overlaps(box, np.array([-95, -130, 95, 110]) + 15 * np.sin(yaw) * np.array([1, 0, 1, 0]))[0] > 0.6
    assert facing @ (np.sin(yaw), np.cos(yaw)) > np.cos(np.radians(15))


def test_coco_annotations_are_read_by_picture(tmp_path):
    record = {"image_id": 7, "bbox": [10, 20, 30, 40], "keypoints": [15, 25, 2] + [0] * 48}
    records = [record | {"segmentation": [[1, 2, 3, 4, 5, 6]]}, record | {"segmentation": {"counts": []}, "iscrowd": 1}]
    images = [{"id": 7, "file_name": "a.jpg"}, {"id": 8, "file_name": "b.jpg"}]
    (path := tmp_path / "people.json").write_text(json.dumps({"images": images, "annotations": records}), "utf-8-sig")
    (person, crowd), nobody = read_annotations(path).values()
    assert (person.box.tolist(), person.polygons[0].tolist()) == ([10, 20, 40, 60], [[1, 2], [3, 4], [5, 6]])
    assert person.keypoints[0].tolist() == [15, 25] and np.isnan(person.keypoints[1:]).all()
    assert (person.is_crowd, crowd.is_crowd, nobody) == (False, True, [])
    path.write_text(json.dumps({"images": images, "annotations": [record | {"keypoints": [1]}]}))
    with pytest.raises(InputError, match=r"not in COCO's keypoint format.*annotations\[0\].keypoints"):
        read_annotations(path)


def test_changed_annotations_are_not_answered_from_the_stored_labels(data, gallery, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    cv2.imwrite(str(photos / "a.png"), gallery[0].image)
    for left in (20, 30):
        record = {"image_id": 1, "bbox": [left, 10, 150, 180], "keypoints": [0] * 51}
        annotations = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [record]}
        (photos / "person_keypoints.json").write_text(json.dumps(annotations))
        [picture] = labelled_photographs(photos, data / "models", tmp_path / "out")
        assert picture.people.centres.tolist() == [[left + 75, 100]]


@pytest.mark.long
def test_the_preset_makes_a_network_that_the_anonymizer_opens(veilwing, data, gallery, tmp_path):
    (tmp_path / "photos").mkdir()
    for number, picture in enumerate(gallery[:16]):
        cv2.imwrite(str(tmp_path / f"photos/{number}.png"), picture.image)
    record = {"image_id": 1, "bbox": [20, 10, 150, 180], "keypoints": [0] * 51}
    annotations = {"images": [{"id": 1, "file_name": "0.png"}], "annotations": [record]}
    (tmp_path / "photos/person_keypoints.json").write_text(json.dumps(annotations))
    options = "--preset", "people", "--steps", 2, "--renders", 6, "--models", data / "models"
    done = veilwing("train", tmp_path / "photos", "--out", tmp_path / "out", *options)
    assert done.returncode == 0, done.stderr
    [annotated] = (tmp_path / "out/pictures").glob("*-annotated.npz")
    assert LabelledPicture.load(annotated.with_suffix("")).people.centres.tolist() == [[95, 100]]
    assert load_person_detector(tmp_path / "out")(gallery[0].image).mask.shape == (48, 48)
