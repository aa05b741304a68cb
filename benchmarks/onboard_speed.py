"""The time that the online anonymizer takes for a face and for a stereo frame. Run it on an idle machine.

python -m benchmarks.onboard_speed [cpu|cuda|tensorrt]
"""

from __future__ import annotations

import sys
import time

import cv2
import numpy as np

from benchmarks.group_scene import group_frames
from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.anonymizer.methods.factory import Method
from veilwing.anonymizer.pipeline import BuiltinAnonymizer
from veilwing.anonymizer.tracking import Face
from veilwing.core.threads import single_threaded_libraries

_FRAMES = 30


def face(anonymizer: BuiltinAnonymizer) -> None:
    """One face that glances about, cut out of its frames."""
    frames, detector = group_frames(1, "zed-720", _FRAMES, 1.1), anonymizer.detector
    box, method = detector(frames[0].images[0])[0].box, anonymizer.method
    for height in (128, 44):
        zoom = height / (box[3] - box[1])
        images = [cv2.resize(frame.images[0][:, 400:880], None, fx=zoom, fy=zoom) for frame in frames]
        boxes, track = [detector(image)[0].box for image in images], SurrogateIdentity(0)
        first, tracked = [], []
        with single_threaded_libraries():
            for number, (image, at) in enumerate(zip(images, boxes)):
                first.append(_painting_ms(method, image, Face(at, True, SurrogateIdentity(number))))
            for image, at, frame in zip(images, boxes, frames):
                tracked.append(_painting_ms(method, image, Face(at, True, track, 0, frame.time_us)))
        print(f"face, {height} px high: {np.median(first):.1f} ms at first sight, {np.mean(tracked):.1f} ms in a track")


def crowd(anonymizer: BuiltinAnonymizer, people: int) -> None:
    """A group in `zed-720`, with no time budget."""
    frames, stream = group_frames(people, "zed-720", _FRAMES, 3.2), anonymizer.start(0)
    with single_threaded_libraries():
        results = [stream(frame) for frame in frames][2:]  # once the networks are warm
    detect, conceal = 1000 * np.mean([(each.detect_seconds, each.conceal_seconds) for each in results], axis=0)
    rate = 1000 / (detect + conceal)
    print(f"crowd of {people}: {rate:.1f} stereo frames/s; {detect:.0f} ms to detect, {conceal:.0f} ms to conceal")


def _painting_ms(method: Method, image: np.ndarray, face: Face) -> float:
    earlier, started = face.surrogate.paintings, time.perf_counter()
    method.conceal(image, [face])
    return 1000 * (time.perf_counter() - started) if face.surrogate.paintings > earlier else np.nan


def main(provider: str = "cpu") -> None:
    anonymizer = load_anonymizer(AnonymizerConfig(provider=provider))  # type: ignore[arg-type]
    assert isinstance(anonymizer, BuiltinAnonymizer)
    face(anonymizer)
    for people in (3, 30):
        crowd(anonymizer, people)


if __name__ == "__main__":
    main(*sys.argv[1:])
