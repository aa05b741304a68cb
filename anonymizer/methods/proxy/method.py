"""Choose a proxy by emotion and pose, and fuse it into the picture."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.face.attribute_extractor import AttributeExtractor
from veilwing.anonymizer.face.conditioning import SIZE, face_region, retoned
from veilwing.anonymizer.face.face_record import FaceRecord
from veilwing.anonymizer.face.face_space import HeadPose
from veilwing.anonymizer.face.skin_tone import Tone
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.face.synthesis import NewFace, Synthesizer, new_face
from veilwing.anonymizer.imaging.raster import piecewise_affine_warp
from veilwing.anonymizer.methods.face_replacer import FaceReplacer, Painting, name_with_hashes
from veilwing.anonymizer.methods.proxy.proxy_set import ProxySet
from veilwing.anonymizer.methods.semantic import FACE_FILES
from veilwing.anonymizer.models.runtime import PictureNet
from veilwing.anonymizer.tracking import Face

ATTRIBUTES = 6
_SOFTENING_PX = 0.6  # the fuser sharpens what it is given


def attributes_of(tone: Tone, pose: HeadPose) -> np.ndarray:
    """Returns the fuser's six attributes: skin colour, side light and gaze, which cannot identify anyone."""
    return np.concatenate([4 * (tone.colour - 0.5), [3 * tone.side_gain], 2 * pose.upright_gaze[:2]])


def portrait(synthesizer: Synthesizer, face: NewFace) -> np.ndarray:
    """Renders a face crop in even light on a plain background, so that the person's surroundings cannot affect it."""
    ground = np.full((SIZE, SIZE, 3), 170 * face.tone.colour, np.float32)
    image_crop = synthesizer.draw(ground, replace(face, tone=replace(face.tone, side_light=0)))
    return image_crop.round().clip(0, 255).astype(np.uint8)


class Proxy(FaceReplacer):
    """Replaces each face with a proxy of similar emotion and pose. `proxies` overrides the set in `weights`."""

    def __init__(self, weights: Path, proxies: Path | None = None) -> None:
        files = [weights / file for file in (*FACE_FILES, "fuser.onnx", "proxies.npz")]
        self.name = name_with_hashes("proxy", [*files, *weights.glob("eyelids.onnx")])  # the last is optional
        self._set = ProxySet.load(proxies or weights / "proxies.npz")
        if proxies:
            self.name += name_with_hashes(", with proxies", [proxies])
        self._synthesizer, self._fuser = Synthesizer(weights), PictureNet(weights / "fuser.onnx")
        self._space, [self.attribute_count] = self._synthesizer.space, self._fuser.shapes[1]
        self._extractor = AttributeExtractor(weights, self._space, self._set.cluster_of)

    def read(self, image: np.ndarray, face: Face) -> FaceRecord | None:
        """Extracts the face's record, with its emotion cluster as the label."""
        return self._extractor(image, face)

    def plan(self, record: FaceRecord, face: Face) -> Painting:
        """Selects a proxy for the track, and plans its fusion into the image."""
        pose, gestures = record.pose, self._space.gestures(record.pose, record.landmarks)
        first, now = self._matches(face.surrogate, record.emotion, pose)
        expression = self._space.expression(
            gestures, face.surrogate.smooth_expression(self._set.expressions[now], face.time_us)
        )
        identity = self._synthesizer.identity(face.surrogate.seed)
        new = new_face(self._space, pose, expression, identity, record.tone, record.landmarks)
        new = replace(new, eyes_closed=record.eyes_closed, elapsed_us=face.temporal_filter.elapsed_us)
        if self._set.landmarks is not None:
            landmarks = self._reshaped(first, self._set.landmarks[first], expression, pose)
            new = replace(new, landmarks=landmarks, region=face_region(pose, landmarks, record.landmarks))

        def fuse(surroundings: np.ndarray, new: NewFace) -> np.ndarray:
            proxy = cv2.GaussianBlur(self._proxy_image(first, new) / np.float32(255), (0, 0), _SOFTENING_PX)
            return self._fuser(new.given(surroundings, proxy), self._attributes(record))

        return Painting([new.region], lambda image: self._synthesizer.paint(image, new, face, fuse))

    def _attributes(self, record: FaceRecord) -> np.ndarray:
        return attributes_of(record.tone, record.pose)

    def _matches(self, surrogate: SurrogateIdentity, cluster: int, pose: HeadPose) -> tuple[int, int]:
        """A track keeps the face of its first match, and takes the expression of its latest."""
        if surrogate.proxies is None or self._set.clusters[surrogate.proxies[1]] != cluster:
            match = self._set.match(cluster, pose.upright_gaze, surrogate.seed)
            surrogate.proxies = (surrogate.proxies[0] if surrogate.proxies else match, match)
        return surrogate.proxies

    def _reshaped(self, proxy: int, landmarks: np.ndarray, expression: np.ndarray, pose: HeadPose) -> np.ndarray:
        shape = HeadPose.fit(self._space.neutral, landmarks).remove(landmarks)
        change = (expression - self._set.expressions[proxy]) @ self._space.shape_basis[1 : 1 + len(expression)]
        return pose.place(shape + change.reshape(-1, 3))

    def _proxy_image(self, proxy: int, new: NewFace) -> np.ndarray:
        if self._set.pictures is None or self._set.landmarks is None:
            return portrait(self._synthesizer, new)
        image_crop, landmarks = self._set.pictures[proxy], self._set.landmarks[proxy]
        image_crop = retoned(image_crop, Tone.of(image_crop, landmarks), replace(new.tone, side_light=0))
        return piecewise_affine_warp(
            image_crop, landmarks, new.crop().to_crop(new.landmarks), self._space.triangles, (SIZE, SIZE)
        )
