"""Reading a recording of any format, for a replay."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

import cv2
from mcap.reader import SeekingReader

from veilwing.core.array_codec import decode_document
from veilwing.core.errors import InputError
from veilwing.core.formats import Versioned
from veilwing.core.frames import RawFrame
from veilwing.scenarios.recording import layout
from veilwing.scenarios.rigs.rig import FrameSample
from veilwing.scenarios.ros_messages import typestore


class Recording:
    """A recording. A missing, damaged or newer file raises InputError."""

    def __init__(self, run: Path) -> None:
        """`run` is a run's report folder, or the recording file in it."""
        places = [run / layout.FILE_NAME, run / layout.ZIP_NAME] if run.is_dir() else [run]
        self.path = next(filter(Path.is_file, places), places[0])
        if not self.path.is_file():
            raise InputError(f"There is no recording at {self.path}. Fly the run with --record.")
        with self._opened() as reader:
            document = reader.flight()
            decode_document(document, Versioned).require_known(layout.FORMAT, self.path)
            self.flight = decode_document(document, layout.RecordedFlight)

    def samples(self, progress: Callable[[float], None]) -> Iterator[FrameSample]:
        """Yields the frames in order, and calls `progress` with the fraction that has been read."""
        with self._opened() as reader:
            for number, sample in zip(range(self.flight.frames), reader.samples(), strict=True):
                yield sample
                progress(number / self.flight.frames)

    @contextmanager
    def _opened(self) -> Iterator[_McapReader | _ZipReader]:
        with self.path.open("rb") as file:
            try:
                yield _ZipReader(file) if self.path.suffix == ".zip" else _McapReader(file)
            except InputError:
                raise
            except Exception as error:  # each layer of a damaged file has errors of its own
                raise InputError(f"{self.path} is not a whole recording of `veilwing run --record`.") from error


class _McapReader:
    def __init__(self, file: BinaryIO) -> None:
        self._reader = SeekingReader(file, validate_crcs=True)

    def flight(self) -> bytes:
        return {each.name: each.data for each in self._reader.iter_attachments()}[layout.FLIGHT]

    def samples(self) -> Iterator[FrameSample]:
        images: dict[str, Any] = {}
        for schema, channel, message in self._reader.iter_messages([*layout.RAW_TOPICS, layout.SAMPLE_TOPIC]):
            assert schema
            data = typestore().deserialize_cdr(message.data, schema.name).data  # type: ignore[attr-defined]
            if channel.topic == layout.SAMPLE_TOPIC:
                sample = decode_document(data.tobytes(), FrameSample)
                yield replace(
                    sample, raw=RawFrame(sample.raw.time_us, tuple(images.pop(each) for each in layout.RAW_TOPICS))
                )
            else:
                images[channel.topic] = cv2.imdecode(data, cv2.IMREAD_COLOR)


class _ZipReader:
    """Formats 1 to 4. Fields that a format lacks take their defaults, which migrates its documents as they are read."""

    def __init__(self, file: BinaryIO) -> None:
        self._archive = ZipFile(file)

    def flight(self) -> bytes:
        return self._archive.read(layout.FLIGHT)

    def samples(self) -> Iterator[FrameSample]:
        for name in sorted(filter(str.isdigit, self._archive.namelist())):
            yield decode_document(self._archive.read(name), FrameSample)
