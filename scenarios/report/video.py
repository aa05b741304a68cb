"""The side-by-side video of a flight, and its frames when they are asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.footage.video.formats import Encoding
from veilwing.anonymizer.footage.video.writer import VideoOptions, video_writer
from veilwing.core.frames import AnonymizedFrame, RawFrame
from veilwing.slam_eval.metrics.keypoints import Retention

VIDEO = "flight.mp4"
_MAX_WIDTH = 800  # of each side
_GREEN, _RED = (60, 235, 20), (60, 60, 255)


class FlightVideo:
    """Composes raw and anonymized left images side by side, with their keypoints, into a video."""

    def __init__(self, write: Callable[[int, np.ndarray], None], frames_folder: Path | None) -> None:
        self.still: np.ndarray | None = None  # the video frame with the most face pixels
        self._write, self._frames_folder = write, frames_folder
        self._number, self._max_face_pixels = 0, -1
        self.started_us: int | None = None  # the time of its first frame

    def skip(self) -> None:
        """Counts a frame that is left out, so that saved frames keep the camera's numbering."""
        self._number += 1

    def add(self, raw: RawFrame, anonymized: AnonymizedFrame, retention: Retention, face_pixels: int) -> None:
        """Appends a frame, with retained keypoints in green and lost ones in red. Also saves PNGs if requested."""
        if self.started_us is None:
            self.started_us = raw.time_us
        kept, lost = retention.raw_points[retention.retained], retention.raw_points[~retention.retained]
        picture = np.hstack(
            [
                _side(raw.images[0], "Raw", [(kept, _GREEN), (lost, _RED)]),
                _side(anonymized.images[0], "Anonymized", [(retention.anonymized_points, _GREEN)]),
            ]
        )
        self._write(raw.time_us - self.started_us, picture)
        if face_pixels > self._max_face_pixels:
            self.still, self._max_face_pixels = picture, face_pixels
        if self._frames_folder is not None:
            for name, frame in (("raw", raw), ("anonymized", anonymized)):
                (self._frames_folder / name).mkdir(exist_ok=True)
                (self._frames_folder / name / f"{self._number:06d}.png").write_bytes(
                    cv2.imencode(".png", frame.images[0])[1].tobytes()
                )
        self._number += 1


@contextmanager
def recording_video(folder: Path, rate_hz: float, save_frames: bool) -> Iterator[FlightVideo]:
    """Yields a `FlightVideo` that writes flight.mp4 in `folder`, and PNG frames too if `save_frames`."""
    with video_writer(
        folder / VIDEO, Fraction(rate_hz).limit_denominator(100), VideoOptions(Encoding(quality=29))
    ) as write:
        yield FlightVideo(write, folder if save_frames else None)


def _side(image: np.ndarray, title: str, marks: list[tuple[np.ndarray, tuple[int, int, int]]]) -> np.ndarray:
    zoom = min(_MAX_WIDTH / image.shape[1], 1)
    side = cv2.resize(image, [2 * round(zoom * each / 2) for each in image.shape[1::-1]])
    for points, colour in marks:
        dots = (zoom * points).round().astype(np.int32)[:, None].repeat(2, axis=1)
        cv2.polylines(side, list(dots), False, colour, 2)
    side[:30, : 22 + 11 * len(title)] = 40
    return cv2.putText(side, title, (10, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1, cv2.LINE_AA)
