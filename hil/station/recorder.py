"""Records the downlink video, with one MP4 file for each recording."""

from __future__ import annotations

import logging
import threading
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import av

from veilwing.anonymizer.footage.video.writer import live_recording
from veilwing.core.clock import now_us
from veilwing.core.frames import AnonymizedFrame
from veilwing.core.mailbox import Mailbox
from veilwing.hil.station.uplink import STALE_US
from veilwing.hil.transport.codec import decode_video
from veilwing.hil.transport.messages import Video

_log = logging.getLogger(__name__)


class Recorder:
    """Writes downlink video to `folder` while `wanted` is set. `note` is its status text for the operator."""

    def __init__(self, folder: Path, wanted: bool) -> None:
        self.wanted = wanted
        self.note = "Recording starts with the first video." if wanted else ""  # for the operator
        self._video_us = -STALE_US  # when the last frame came
        self._writing = False
        self._folder, self._videos = folder, Mailbox[Video](64)

    def switch(self, on: bool) -> None:
        """Starts or stops recording. Without live video it refuses to start, and explains that in `note`."""
        if on and now_us() - self._video_us >= STALE_US:
            self.note = "Not recording: there is no video."
            return
        if on != self.wanted and not self._writing:
            self.note = "Recording starts with the next frame." if on else "Nothing was saved: no video came."
        self.wanted = on

    def offer(self, video: Video) -> None:
        """Notes that a frame has arrived, and queues it if recording is on."""
        self._video_us = now_us()
        if self.wanted:
            self._videos.put(video)

    def run(self, stopping: threading.Event) -> None:
        """Writes queued frames until `stopping` is set. Run it on its own thread."""
        frame = None
        while not stopping.is_set():
            try:
                if frame := frame or self._next():
                    self._writing = True
                    frame = self._record_file(frame, stopping)
            except (OSError, av.FFmpegError) as error:  # a full disk must not cost the operator the vehicle
                self.wanted, self.note, frame = False, f"Recording failed: {error.strerror}.", None
                _log.warning("%s", self.note)
            self._writing = False

    def _next(self) -> AnonymizedFrame | None:
        return decode_video(video) if (video := self._videos.take(0.1)) else None

    def _record_file(self, first: AnonymizedFrame, stopping: threading.Event) -> AnonymizedFrame | None:
        """Writes one file. Returns the frame that ended it, if one had another size or came after a clock restart."""
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / f"{datetime.now().strftime('%Y%m%d-%H%M%S-%f')[:-3]}.mp4"
        frame: AnonymizedFrame | None = first
        self.note = f"Recording {path.name}"
        with live_recording(path, Fraction(15)) as record:
            while frame or (self.wanted and not stopping.is_set()):
                if frame and (frame.images[0].shape != first.images[0].shape or frame.time_us < first.time_us):
                    break
                if frame:
                    record(AnonymizedFrame(frame.time_us - first.time_us, frame.images))
                frame = self._next()
        self.note = f"Saved {path}"
        _log.info("%s", self.note)
        return frame
