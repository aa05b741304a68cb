"""Third-party model files, from the user's models folder or from Hugging Face.

A file is downloaded only when it is required, so neither the network nor the cache decides which model runs.
"""

from __future__ import annotations

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from veilwing.core.errors import InputError, RigError
from veilwing.core.files import cache_dir

_TIMEOUT_S = 5


@dataclass(frozen=True)
class HubFile:
    """A model file on Hugging Face, with its SHA-256 where that is fixed."""

    repository: str
    name: str
    sha256: str | None
    renamed: str = ""  # where many repositories use one name

    @property
    def local_name(self) -> str:
        """The file's name in the models folder."""
        return self.renamed or self.name

    def in_folder(self, models: Path | None) -> Path | None:
        """The file in the models folder, if it is there."""
        if models is not None and (models / self.local_name).is_file():
            return models / self.local_name
        return None

    def require(self, models: Path | None) -> Path:
        """The file from the models folder, else the cache, else one short try at the hub, else RigError."""
        if path := self.in_folder(models):
            return path
        import pooch  # slow to import, and seldom needed

        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
        url, cached_name = f"{hub}/{self.repository}/resolve/main/{self.name}", (self.sha256 or "hub")[:12]
        pooch.get_logger().setLevel(logging.WARNING)
        try:
            downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_S)
            return Path(
                pooch.retrieve(url, self.sha256, f"{cached_name}-{self.local_name}", cache_dir(), None, downloader)
            )
        except (OSError, ValueError) as error:  # the latter for a wrong checksum
            reason = "its checksum is wrong" if type(error) is ValueError else error
            raise RigError(
                f"{self.name} could not be downloaded from huggingface.co/{self.repository}: {reason}. "
                f"Save it as {self.local_name} in a folder, and name that folder with --models."
            ) from error


def models_folder(given: Path | None) -> Path | None:
    """The folder from `--models`, else from VEILWING_MODELS."""
    name = given or os.environ.get("VEILWING_MODELS")
    if name and not Path(name).is_dir():
        raise InputError(f"The models folder {name} does not exist. Name another with --models.")
    return Path(name) if name else None


YUNET = HubFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
SFACE = HubFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)
