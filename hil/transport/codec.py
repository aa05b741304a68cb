"""Conversion of frames, pipeline outputs and flight steps to and from link messages."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence, get_args

import cv2
import msgspec
import numpy as np

from veilwing.anonymizer.face.surrogate_identity import SurrogateIdentity
from veilwing.anonymizer.pipeline import Anonymized
from veilwing.anonymizer.tracking import Face
from veilwing.core.errors import InputError
from veilwing.core.frames import AnonymizedFrame, RawFrame, side_by_side
from veilwing.core.pose import Pose
from veilwing.hil.control.policy_files import load_policy, name_of
from veilwing.hil.flight.plan import Control, Step
from veilwing.hil.perception.pipeline import OnboardOutput
from veilwing.hil.transport.messages import FaceBox, Outcome, Pixels, PolicyName, Video

_JPEG_QUALITY = 80


def encode_video(frame: AnonymizedFrame, taken_us: int) -> Video:
    """Encodes an anonymized frame as one JPEG, with the eyes side by side."""
    jpeg = cv2.imencode(".jpg", side_by_side(frame), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
    return Video(taken_us, len(frame.images), jpeg.tobytes())


def decode_video(video: Video) -> AnonymizedFrame:
    """Decodes a `Video` message into a frame with one BGR image for each eye."""
    picture = cv2.imdecode(np.frombuffer(video.jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert picture is not None
    return AnonymizedFrame(video.taken_us, tuple(np.hsplit(picture, video.eyes)))


def encode_pixels(frame: RawFrame) -> Pixels:
    """Packs a simulated raw frame without compression. No onboard code calls it, so real raw frames are never sent."""
    return _pixels(frame.time_us, np.hstack(frame.images), len(frame.images))


def decode_pixels(pixels: Pixels) -> tuple[np.ndarray, ...]:
    """Unpacks a `Pixels` message into one (height, width, 3) BGR image for each eye."""
    picture = np.frombuffer(pixels.data, np.uint8).reshape(pixels.shape)
    return tuple(picture[:, eye].copy() for eye in range(pixels.shape[1]))


def encode_outcome(time_us: int, output: OnboardOutput, latency_us: int) -> Outcome:
    """Packs the pipeline's output for the frame at `time_us`, to send it to the simulator."""
    if (done := output.anonymized) is None:
        return Outcome(time_us)
    return Outcome(
        time_us,
        _pixels(time_us, side_by_side(done.frame), len(done.frame.images)),
        [[FaceBox(tuple(face.box.tolist()), face.paintable) for face in eye] for eye in done.faces],
        output.pose.matrix().tolist() if output.pose else None,
        (done.detect_seconds, done.conceal_seconds, output.slam_seconds),
        latency_us,
    )


def decode_outcome(outcome: Outcome) -> OnboardOutput:
    """Rebuilds a pipeline output from its message. Surrogate identities are not sent, so faces get a placeholder."""
    if outcome.anonymized is None:
        return OnboardOutput()
    time_us, (detect_s, conceal_s, slam_s), matrix = outcome.time_us, outcome.seconds, np.array(outcome.pose)
    faces = [
        [Face(np.array(face.box), face.paintable, SurrogateIdentity(0), eye, time_us) for face in faces_of_eye]
        for eye, faces_of_eye in enumerate(outcome.faces)
    ]
    anonymized = Anonymized(AnonymizedFrame(time_us, decode_pixels(outcome.anonymized)), faces, detect_s, conceal_s)
    return OnboardOutput(anonymized, Pose(matrix[:3, 3], matrix[:3, :3]) if outcome.pose else None, slam_s)


def packed_steps(steps: Sequence[Step]) -> list[tuple[str, dict[str, Any]]]:
    """Serializes flight steps as (class name, fields), converting any numpy values to built-in types."""
    named = [
        {**vars(step), "policy": name_of(step.policy)} if isinstance(step, Control) else vars(step) for step in steps
    ]
    packed = msgspec.to_builtins(named, enc_hook=lambda number: number.tolist())
    return [(type(step).__name__, fields) for step, fields in zip(steps, packed)]


def steps_in(packed: Sequence[tuple[str, dict[str, Any]]], folder: Path | None = None) -> list[Step]:
    """Rebuilds the flight steps that `packed_steps` serialized. `folder` is where policies are looked for first."""
    kinds = {kind.__name__: kind for kind in get_args(Step)}
    for name, _ in packed:
        if name not in kinds:
            raise InputError(
                f"It does not know the flight step {name}. Install the simulator's version of Veilwing on it."
            )
    return [
        Control(load_policy(msgspec.convert(fields["policy"], PolicyName), folder), fields["seconds"])
        if kinds[name] is Control
        else kinds[name](**fields)
        for name, fields in packed
    ]


def _pixels(time_us: int, picture: np.ndarray, eyes: int) -> Pixels:
    return Pixels(time_us, (len(picture), eyes, picture.shape[1] // eyes, 3), picture.tobytes())
