"""Lossless recordings of a run's raw frames and ground truth, for scoring another anonymizer on the same flight.

A recording is a ZIP file of MessagePack documents: `flight`, and one for each frame.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import msgspec

from veilwing.anonymizer.privacy.bodies.picture import BodyPicture
from veilwing.anonymizer.privacy.recognisers import FacePicture
from veilwing.core.array_codec import Document, decode_document, encode_document
from veilwing.core.errors import InputError
from veilwing.core.formats import Versioned
from veilwing.scenarios.evidence.events import Incident
from veilwing.scenarios.gallery import Gallery
from veilwing.scenarios.rigs.rig import FrameSample
from veilwing.scenarios.runner.run_spec import RunSpec
from veilwing.scenarios.scoring.estimates import Estimate
from veilwing.scenarios.scoring.flight_log import FlightOutcome

FILE_NAME = "recording.zip"
_FORMAT = (
    4  # in format 1 every frame is rectified, before 3 only faces are labelled, and before 4 there are no incidents
)


class RecordedFlight(Versioned, frozen=True):
    """A recording's `flight` document: the run's specification, frame count, flight outcome and gallery."""

    spec: RunSpec = msgspec.field(name="brief")  # its key in format 1
    frames: int
    metrics: dict[str, Estimate]
    failure: str | None
    faces: list[FacePicture] = msgspec.field(name="gallery")
    bodies: list[list[BodyPicture]] = msgspec.field(default_factory=list)
    other_clothes: list[BodyPicture] = msgspec.field(default_factory=list)
    strides_m: list[float] = msgspec.field(default_factory=list)
    incidents: list[Incident] = msgspec.field(default_factory=list)

    @property
    def gallery(self) -> Gallery:
        """The attacker's gallery."""
        return Gallery(self.faces, self.bodies, self.other_clothes, self.strides_m)


class Recorder:
    """Writes a recording, one frame at a time."""

    def __init__(self, path: Path) -> None:
        self._file, self._frames = ZipFile(path, "w"), 0

    def add(self, sample: FrameSample) -> None:
        """Appends a frame with its ground truth."""
        self._write(f"{self._frames:06d}", sample)
        self._frames += 1

    def finish(self, spec: RunSpec, outcome: FlightOutcome, gallery: Gallery) -> None:
        """Writes the `flight` document, without which the recording cannot be read."""
        rest = gallery.faces, gallery.bodies, gallery.other_clothes, gallery.strides_m, outcome.incidents
        self._write("flight", RecordedFlight(_FORMAT, spec, self._frames, outcome.metrics, outcome.failure, *rest))

    def close(self) -> None:
        """Closes the ZIP file, which writes its index."""
        self._file.close()

    def _write(self, name: str, document: object) -> None:
        self._file.writestr(name, encode_document(document))


class Recording:
    """Reads a recording. A missing, damaged or newer file raises InputError."""

    def __init__(self, run: Path) -> None:
        """`run` is a run's report folder, or the recording file in it."""
        self.path = run / FILE_NAME if run.is_dir() else run
        if not self.path.is_file():
            raise InputError(f"There is no recording at {self.path}. Fly the run with --record.")
        try:
            self._file = ZipFile(self.path)
        except BadZipFile as error:
            raise InputError(f"{self.path} is not a whole recording.") from error
        self._read("flight", Versioned).require_known(_FORMAT, self.path)
        self.flight = self._read("flight", RecordedFlight)

    def samples(self, progress: Callable[[float], None]) -> Iterator[FrameSample]:
        """Yields the frames in order, and calls `progress` with the fraction that has been read."""
        for number in range(self.flight.frames):
            yield self._read(f"{number:06d}", FrameSample)
            progress(number / self.flight.frames)

    def close(self) -> None:
        """Closes the ZIP file."""
        self._file.close()

    def _read(self, name: str, kind: type[Document]) -> Document:
        try:
            return decode_document(self._file.read(name), kind)
        except (KeyError, BadZipFile, msgspec.DecodeError) as error:
            raise InputError(f"{self.path} is not a whole recording: its part {name} cannot be read.") from error
