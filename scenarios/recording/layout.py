"""What a recording holds beside its standard messages: the documents that a replay scores by.

Each is MessagePack. Formats 1 to 4 were ZIP files of the same documents, with the images inside each frame's. In
format 1 every frame is rectified, before 3 only faces are labelled, and before 4 there are no incidents.
"""

from __future__ import annotations

import msgspec

from veilwing.anonymizer.privacy.bodies.picture import BodyPicture
from veilwing.anonymizer.privacy.recognisers import FacePicture
from veilwing.core.formats import Versioned
from veilwing.scenarios.evidence.events import Incident
from veilwing.scenarios.gallery import Gallery
from veilwing.scenarios.runner.run_spec import RunSpec
from veilwing.scenarios.scoring.estimates import Estimate

FORMAT = 5
FILE_NAME, ZIP_NAME = "recording.mcap", "recording.zip"
FLIGHT = "flight"  # the name of the attachment that holds a `RecordedFlight`
RAW_TOPICS = ("/left/image_raw/compressed", "/right/image_raw/compressed")
SAMPLE_TOPIC = "/veilwing/sample"  # a `FrameSample` without its images, which come just before it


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
