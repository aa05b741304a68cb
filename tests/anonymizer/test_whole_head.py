"""`--region head`, the default: the real hair goes, and the new hair owes nothing to it."""

from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.face.face_space import HeadPose
from veilwing.anonymizer.face.hairstyle import HAIR, Hairstyle
from veilwing.anonymizer.face.head_synthesis import hair_crop
from veilwing.anonymizer.face.landmark_parser import Parser
from veilwing.anonymizer.face.landmarks import OUTLINE, five_points, mesh_indices
from veilwing.anonymizer.face.skin_tone import Tone
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.face.synthesis import new_face
from veilwing.anonymizer.footage.video.reader import VideoReader
from veilwing.anonymizer.imaging.raster import polygon_mask
from veilwing.anonymizer.methods.factory import MethodOptions, load_method
from veilwing.anonymizer.methods.proxy.method import portrait
from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS
from veilwing.anonymizer.privacy.exposure.raw_detail import raw_detail_share
from veilwing.anonymizer.time_budget import TimeBudget
from veilwing.anonymizer.tracking import Face
from veilwing.core.camera import LOOKING_AHEAD, StereoCamera
from veilwing.core.pose import Pose
from veilwing.sim.people.skeleton import Stance
from veilwing.sim.rendering.mesh import Part
from veilwing.sim.rendering.renderer import Renderer
from veilwing.sim.world.world import Lighting


@pytest.fixture(scope="module")
def head():
    return load_method("semantic")


@pytest.fixture(scope="module")
def portraits(figures, detector):
    """Six of the cast before a plain wall: each one's picture, face, and mask of the hair."""
    renderer, taken = Renderer(StereoCamera(256, 256, 420.0), Lighting(0.7, (), (-0.3, 0.05, 0.15))), []
    for figure in figures[:6]:
        posed = figure.posed(Stance())
        eye = Pose(posed.five_points.mean(axis=0) + (1, 0, 0), np.diag([-1, -1, 1]) @ LOOKING_AHEAD)
        view = renderer.view(eye, [posed])
        taken.append((view.colour, detector(view.colour)[0].box, view.part == Part.HAIR.value))
    renderer.close()
    return taken


def concealed(method, image, box, seed=0, **options):
    return method.conceal(image, [Face(box, True, SurrogateIdentity(seed))], **options)


def test_it_is_the_default_and_the_face_is_still_accepted_by_every_method(head):
    assert "whole head" in head.name
    assert "whole head" not in load_method("semantic", MethodOptions(region="face")).name
    configs = AnonymizerConfig(region="face").for_each(["blur", "proxy", "mine:Anonymizer"])
    assert [each.label for each in configs] == ["blur", "proxy", "mine:Anonymizer"]
    assert [AnonymizerConfig(region=each).label for each in (None, "head", "face")] == [
        "semantic",
        "semantic",
        "semantic, face",
    ]


def test_the_real_hair_is_gone_where_the_face_region_leaves_it(head, portraits):
    def hair_left(method):
        return [raw_detail_share(image, concealed(method, image, box), hair) for image, box, hair in portraits]

    assert np.median(hair_left(load_method("semantic", MethodOptions(region="face")))) > 0.3
    assert np.median(hair_left(head)) < 0.1


def test_the_new_outline_follows_the_seed_and_not_the_persons_hair(head, portraits):
    def outline(image):
        return cv2.absdiff(image[:120], np.full_like(image[:120], image[0, 0])).max(axis=2) > 25  # above the eyes

    by_hair, by_seed = [], []
    for image, box, hair in portraits:
        added = (cv2.dilate(hair.view(np.uint8), np.ones((15, 15))) > 0) & (image == image[0, 0]).all(axis=2)
        fuller = np.where(added[..., None], np.median(image[hair], axis=0).astype(np.uint8), image)
        new, real_change = outline(concealed(head, image, box)), (outline(image) != outline(fuller)).sum()
        by_hair.append((new != outline(concealed(head, fuller, box))).sum() / real_change)
        by_seed.append((new != outline(concealed(head, image, box, seed=len(by_hair)))).sum() / real_change)
    assert np.median(by_hair) < min(0.15, np.mean(by_seed) / 2)


@pytest.mark.parametrize("why", ["turned", "no time"])
def test_a_face_that_cannot_be_painted_is_covered_with_its_hair(head, portraits, monkeypatch, why):
    monkeypatch.setattr(
        *((head, "read", lambda *_: None) if why == "turned" else (TimeBudget, "has_time", lambda *_: False))
    )
    left = [raw_detail_share(image, concealed(head, image, box), hair) for image, box, hair in portraits]
    assert np.median(left) < (0.1 if why == "turned" else 0.3)


def test_a_still_head_is_painted_once_and_again_when_it_turns(head, portraits, monkeypatch):
    (image, box, _), layers, make = portraits[0], [], head._heads._layer
    monkeypatch.setattr(head._heads, "_layer", lambda *given: layers.append(make(*given)) or layers[-1])
    face = Face(box, True, SurrogateIdentity(0))
    for time_us in (0, 33_000, 66_000):
        head.conceal(image, [replace(face, time_us=time_us)])
    assert len(layers) == 1
    record = head.read(image, face := replace(face, time_us=99_000))
    turned = replace(record.pose, rotation=cv2.Rodrigues(np.array([0, 0.3, 0]))[0] @ record.pose.rotation)
    head.plan(replace(record, pose=turned), face).paint(image.copy())
    assert len(layers) == 2


def test_new_faces_have_no_moustache_and_still_differ(head):
    synthesizer, pose = head._synthesizer, HeadPose(np.eye(3), 70, np.zeros(3))

    def painted(identity):
        face = new_face(synthesizer.space, pose, synthesizer.space.moods[0], identity, Tone(16, 7, 8, 0))
        image, points = portrait(synthesizer, face).mean(axis=2), face.crop().to_crop(face.landmarks)
        lip, cheek = (
            cv2.getRectSubPix(image.astype("f4"), (7, 3), points[mesh_indices(*each), :2].mean(axis=0)).mean()
            for each in ((98, 37), (117, 50))
        )
        return lip / cheek, image

    (any_lips, any_faces), (lips, faces) = (
        zip(*(painted(draw(seed)) for seed in range(40))) for draw in (synthesizer.space.identity, synthesizer.identity)
    )
    assert min(lips) > np.quantile(any_lips, 0.1)
    assert np.std(faces, axis=0).mean() > 0.8 * np.std(any_faces, axis=0).mean()


def test_closed_eyes_come_out_closed_and_open_ones_open(head, detector, data):
    """Model-labelled: her eyes are closed in the first two of these frames."""
    closed = {25: True, 125: True, 175: False, 300: False}
    frames = islice(VideoReader(data / "video/expressions.mp4"), max(closed) + 1)
    for number, image in ((n, frame.images[0]) for n, frame in enumerate(frames) if n in closed):
        for picture in (image, concealed(head, image, detector(image)[0].box)):
            record = head.read(picture, Face(detector(picture)[0].box, True, SurrogateIdentity(0)))
            assert record.eyes_closed == closed[number]


def test_hair_lies_behind_a_turned_face(head):
    for yaw in (-0.7, 0.7):
        pose = HeadPose(cv2.Rodrigues(np.array([0, yaw, 0]))[0], 50, np.zeros(3))
        landmarks, crop = pose.place(head._synthesizer.space.neutral), hair_crop(pose)
        hair = Hairstyle.random(0).parts(pose, landmarks, np.zeros((3, 2)), crop)[..., HAIR - 1]
        features = crop.to_crop(five_points(landmarks))
        assert not hair[tuple(features.round().astype(int).T[::-1])].any()
        assert np.sign(features[:, 0].mean() - np.nonzero(hair)[1].mean()) == np.sign(pose.gaze[0])


@pytest.mark.parametrize("colour", [(235, 190, 120), (240, 240, 240), (25, 25, 25)], ids=["blue", "white", "black"])
def test_a_surgical_mask_does_not_set_the_skin_tone(portraits, colour):
    for image, box, _ in portraits:
        landmarks = Parser(SHIPPED_WEIGHTS)(image, box).landmarks
        mask = polygon_mask(landmarks[OUTLINE, :2], image.shape) > 0
        mask[: round(five_points(landmarks)[0, 1] + 0.07 * (box[3] - box[1]))] = False
        masked = Tone.of(np.where(mask[..., None], np.uint8(colour), image), landmarks)
        assert np.abs(masked.steps - Tone.of(image, landmarks).steps)[:3].max() <= 2


def test_a_face_at_the_limit_of_turn_does_not_flip_between_painted_and_covered(head, portraits, monkeypatch):
    (image, box, _), surrogate, painted = portraits[0], SurrogateIdentity(0), []
    for number, turn_deg in enumerate([0, 70, 50, 46, 50, 46, 0]):
        parse = replace(Parser(SHIPPED_WEIGHTS)(image, box), doubt=0.0125)  # which makes the limit 48 degrees
        monkeypatch.setattr(head._reader, "_parser", lambda *_, parse=parse: parse)
        monkeypatch.setattr(HeadPose, "turn_deg", turn_deg)
        painted.append(head.read(image, Face(box, True, surrogate, time_us=100_000 * number)) is not None)
    assert painted == [True, False, False, False, False, False, True]
