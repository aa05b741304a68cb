"""Model-labelling the people in photographs: boxes by YOLOX, masks and joints by MediaPipe, and heads from faces."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from veilwing.anonymizer.detection.boxes import grown_box, longer_side, overlaps
from veilwing.anonymizer.detection.detector import CONFIRMED_SCORE, Detection, Detector
from veilwing.anonymizer.detection.yolox import Yolox
from veilwing.anonymizer.imaging.crop import Crop
from veilwing.anonymizer.imaging.raster import polygons_mask
from veilwing.anonymizer.training.people import coco, keypoint_heads
from veilwing.anonymizer.training.people.labels import UNSURE, PeopleLabels

BOXES, POSE = "yolox_nano.onnx", "pose_landmark_full.tflite"
_SURE_SCORE, _UNSURE_SCORE = 0.4, 0.04
_SMALLEST_POSED_PX, _MOST_POSED = 48, 8
_LEAST_IOU = 0.55  # between a mask's box and the detector's, or the pose is someone else's
_LEAST_KEYPOINTS_ON_MASK = 0.85
_HEAD_INSET = 0.25  # the box within a head's that holds no background
_SIZE = 256
# MediaPipe's landmarks. The last two are the centre of the crop that it wants, and a point on the circle within it.
_NOSE, _EARS, _SHOULDERS, _HIPS, _CENTRE, _RIM = 0, [7, 8], [11, 12], [23, 24], 33, 34
_LIMB_JOINTS = [11, 13, 15, 12, 14, 16, 23, 25, 27, 24, 26, 28]
_FACE_TO_HEAD = np.array([-0.17, -0.24, 0.17, 0.02])  # in the face's widths and heights


@dataclass(frozen=True, eq=False)
class _Pose:
    landmarks: np.ndarray  # (39, 3) in pixels; z points away from the camera
    mask: np.ndarray  # of the image's size


class PeopleTeacher:
    """Labels the people in a photograph."""

    def __init__(self, models: Path, face_detector: Detector) -> None:
        self._boxes, self._faces = Yolox(models / BOXES), face_detector
        self._pose = Interpreter(str(models / POSE), num_threads=1)
        self._pose.allocate_tensors()

    def label(self, image: np.ndarray) -> tuple[np.ndarray, PeopleLabels]:
        """Returns the map of each pixel's owner, and the people's labels."""
        rows, owners = self._boxes(image, _UNSURE_SCORE), np.zeros(image.shape[:2], np.uint8)
        boxes = rows[rows[:, 0] >= _SURE_SCORE, 1:][: UNSURE - 1]
        boxes = boxes[np.argsort((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))]  # the nearest is drawn last
        faces = self._faces_in(image) if len(rows) else []
        for box in rows[rows[:, 0] < _SURE_SCORE, 1:]:
            if overlaps(box, boxes).max(initial=0) < 0.3:
                owners[_window(box)] = UNSURE
        for face in faces:
            owners[_window(_head_around(face))] = UNSURE
        people, poses = PeopleLabels.unknown(boxes), {}
        for number, box in enumerate(boxes):
            worth_posing = number >= len(boxes) - _MOST_POSED and longer_side(box) >= _SMALLEST_POSED_PX
            if worth_posing and (pose := self._pose_in(image, box)):
                poses[number] = pose
            else:
                owners[_window(box)] = number + 1
        for number, pose in poses.items():
            owners[pose.mask], people.has_mask[number] = number + 1, True
            people.heads[number], people.facings[number] = _head_of(pose)
            people.joints[number, 1:] = pose.landmarks[_LIMB_JOINTS, :2]
        _add_faces(people, boxes, faces)
        _apply_heads(owners, people)
        return owners, people

    def label_annotated(
        self, image: np.ndarray, annotations: Sequence[coco.Annotation]
    ) -> tuple[np.ndarray, PeopleLabels]:
        """Like `label`, from annotations. The models add heads, and the masks and joints that those lack."""
        owners, faces = np.zeros(image.shape[:2], np.uint8), self._faces_in(image)
        for box in [each.box for each in annotations if each.is_crowd] + [_head_around(face) for face in faces]:
            owners[_window(box)] = UNSURE
        # The small are drawn last, or a neighbour's box would leave nothing of them.
        persons = sorted((each for each in annotations if not each.is_crowd), key=lambda each: -longer_side(each.box))
        boxes = np.reshape([person.box for person in persons[: UNSURE - 1]], (-1, 4))
        people, masks = PeopleLabels.unknown(boxes), {}
        for number, person in enumerate(persons[: len(boxes)]):
            people.joints[number, 1:] = person.keypoints[coco.LIMB_JOINTS]
            if head := keypoint_heads.head_of(person):
                people.heads[number], people.facings[number] = head
            if pose := self._pose_matching_keypoints(image, person):
                joints, masks[number] = people.joints[number, 1:], pose.mask
                np.copyto(joints, pose.landmarks[_LIMB_JOINTS, :2], where=np.isnan(joints))
            if person.polygons:
                masks[number] = polygons_mask(person.polygons, image.shape) > 0
            if number not in masks:
                owners[_window(person.box)] = number + 1
        for number, mask in masks.items():
            owners[mask], people.has_mask[number] = number + 1, True
        _add_faces(people, boxes, faces)
        _apply_heads(owners, people)
        return owners, people

    def _faces_in(self, image: np.ndarray) -> list[Detection]:
        return [face for face in self._faces.upright(image) if face.score >= CONFIRMED_SCORE]

    def _pose_matching_keypoints(self, image: np.ndarray, person: coco.Annotation) -> _Pose | None:
        """The pose in an annotated box, if its mask holds the labelled keypoints."""
        labelled = person.keypoints[np.isfinite(person.keypoints[:, 0])]
        if not len(labelled) or longer_side(person.box) < _SMALLEST_POSED_PX:
            return None
        if (pose := self._pose_in(image, person.box)) is None:
            return None
        columns, rows = labelled.clip(0, np.subtract(image.shape[1::-1], 1)).astype(int).T
        return pose if pose.mask[rows, columns].mean() >= _LEAST_KEYPOINTS_ON_MASK else None

    def _pose_in(self, image: np.ndarray, box: np.ndarray) -> _Pose | None:
        """The network expects the hips in the middle of an upright crop, so a first pass may only place the second."""
        crop = Crop((box[:2] + box[2:]) / 2, 1.25 * longer_side(box), _SIZE)
        landmarks, presence, logits = self._run(image, crop)
        up = landmarks[_RIM, :2] - landmarks[_CENTRE, :2]
        wanted = Crop(landmarks[_CENTRE, :2], 2.5 * max(float(np.linalg.norm(up)), 1), _SIZE, np.arctan2(up[0], -up[1]))
        if np.linalg.norm(wanted.centre - crop.centre) > 0.12 * crop.side or abs(wanted.roll) > 0.5:
            crop = wanted
            landmarks, presence, logits = self._run(image, crop)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        mask = np.zeros(image.shape[:2], bool)
        near = _window(box + 0.03 * longer_side(box) * np.array([-1, -1, 1, 1]))
        mask[near] = cv2.warpAffine(logits, crop.matrix, image.shape[1::-1], flags=flags, borderValue=-9)[near] > -0.5
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        fits = overlaps(box, np.array([x, y, x + width, y + height]))[0] > _LEAST_IOU
        return _Pose(landmarks, mask) if presence > 0.5 and fits and mask.sum() > 0.25 * width * height else None

    def _run(self, image: np.ndarray, crop: Crop) -> tuple[np.ndarray, float, np.ndarray]:
        patch = crop.cut(image, cv2.BORDER_CONSTANT)[None, ..., ::-1] / np.float32(255)
        self._pose.set_tensor(self._pose.get_input_details()[0]["index"], patch)
        self._pose.invoke()
        landmarks, presence, logits = (self._pose.get_tensor(at["index"]) for at in self._pose.get_output_details()[:3])
        return crop.to_picture(landmarks.reshape(-1, 5)[:, :3].astype(float)), presence.item(), logits.squeeze()


def _head_of(pose: _Pose) -> tuple[np.ndarray, np.ndarray]:
    """The box of a head whose face may not show, from the body's proportions, and the way that it faces."""
    ears, shoulders, hips = (pose.landmarks[pair].mean(axis=0) for pair in (_EARS, _SHOULDERS, _HIPS))
    neck, torso = np.linalg.norm((ears - shoulders)[:2]), np.linalg.norm((shoulders - hips)[:2])
    ear_to_ear = np.subtract(*pose.landmarks[_EARS])
    half = np.median([0.75 * neck, 0.26 * torso, 0.85 * np.linalg.norm(ear_to_ear)])
    centre = ears[:2] + 0.25 * (pose.landmarks[_NOSE] - ears)[:2] + 0.18 * half * (ears - shoulders)[:2] / max(neck, 1)
    # The left ear of someone who faces the camera is on the image's right.
    facing = np.array([ear_to_ear[2], ear_to_ear[0]]) / max(np.linalg.norm(ear_to_ear), 1e-6)
    return np.concatenate([centre - (0.85 * half, half), centre + (0.85 * half, half)]), facing


def _add_faces(people: PeopleLabels, boxes: np.ndarray, faces: list[Detection]) -> None:
    """A detected face gives a better head than the pose does. It belongs to the person whose head is nearest."""
    tops = np.column_stack([people.centres[:, 0], boxes[:, 1] + 0.12 * (boxes[:, 3] - boxes[:, 1])])
    expected = np.where(np.isnan(people.heads[:, :2]), tops, (people.heads[:, :2] + people.heads[:, 2:]) / 2)
    is_free = np.ones(len(boxes), bool)
    for face in faces:
        centre = (face.box[:2] + face.box[2:]) / 2
        holds = is_free & ((boxes[:, :2] < centre) & (centre < boxes[:, 2:])).all(axis=1)
        apart = np.where(holds, np.linalg.norm(expected - centre, axis=1), np.inf)
        if apart.min(initial=np.inf) < 1.2 * longer_side(face.box):
            number, turn = apart.argmin(), _turn(face)
            people.heads[number], people.facings[number] = _head_around(face), (turn, np.sqrt(1 - turn**2))
            is_free[number] = False


def _apply_heads(owners: np.ndarray, people: PeopleLabels) -> None:
    """Sets each person's head joint, and gives them their head's pixels, which a neighbour's box or mask may cover."""
    people.joints[:, 0] = (people.heads[:, :2] + people.heads[:, 2:]) / 2
    for number in np.flatnonzero(np.isfinite(people.heads[:, 0])):
        head = people.heads[number]
        owners[_window(grown_box(head, -_HEAD_INSET * longer_side(head) * people.has_mask[number]))] = number + 1


def _turn(face: Detection) -> float:
    """About the sine of a face's yaw, from how far the nose is from the middle of its box."""
    return float(np.clip(2.4 * ((face.points[2, 0] - face.box[0]) / (face.box[2] - face.box[0]) - 0.5), -0.95, 0.95))


def _head_around(face: Detection) -> np.ndarray:
    size = np.tile(face.box[2:] - face.box[:2], 2)
    behind = -0.4 * _turn(face) * size[0]
    return face.box + _FACE_TO_HEAD * size + (min(behind, 0) + behind / 4, 0, max(behind, 0) + behind / 4, 0)


def _window(box: np.ndarray) -> tuple[slice, slice]:
    x0, y0, x1, y1 = box.round().clip(0).astype(int)
    return np.s_[y0:y1, x0:x1]
