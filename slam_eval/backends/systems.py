"""Looks up a SLAM system by name and starts its workers."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Callable

from veilwing.core.errors import InputError, RigError, unknown_name
from veilwing.slam_eval.backends.orbslam2 import orbslam2_folder, orbslam2_worker
from veilwing.slam_eval.backends.settings import SlamCamera, orbslam2_settings, orbslam3_settings
from veilwing.slam_eval.backends.vocabulary import vocabulary_file
from veilwing.slam_eval.backends.worker import SlamWorker


@dataclass(frozen=True)
class SlamSystem:
    """An installed SLAM backend: its worker command, vocabulary and settings generator."""

    name: str  # with its version, for the report
    program: list[str]
    vocabulary: Path
    settings: Callable[[SlamCamera], str]

    def start(self, camera: SlamCamera, log: Path, frame_timeout_s: float = 20) -> SlamWorker:
        """Starts a worker for `camera`. Its settings file is written beside `log`."""
        settings = log.with_suffix(".yaml")
        settings.write_text(self.settings(camera))
        command = [*self.program, str(self.vocabulary.absolute()), settings.name, camera.sensor]
        return SlamWorker(command, log, frame_timeout_s, camera.readout_s)

    def described(self, sensor: str) -> str:
        """Returns a one-line description of the system, sensor and vocabulary, for reports."""
        return f"{self.name}, {sensor}, with {self.vocabulary.name}"


def load_slam(name: str, orbslam2: Path | None = None, vocabulary: Path | None = None) -> SlamSystem:
    """Returns the "orbslam2" or "orbslam3" backend, building its worker and vocabulary if needed.

    `orbslam2` is the user's built checkout, whose ORBvoc.txt is the default vocabulary if it has been unpacked.
    """
    if name == "orbslam2":
        folder = orbslam2_folder(orbslam2)
        worker, bundled_vocabulary = orbslam2_worker(folder), folder / "Vocabulary" / "ORBvoc.txt"
        vocabulary_path = vocabulary_file(vocabulary or (bundled_vocabulary if bundled_vocabulary.is_file() else None))
        return SlamSystem(f"orbslam2 (the build in {folder.name})", [str(worker)], vocabulary_path, orbslam2_settings)
    if name != "orbslam3":
        raise unknown_name("SLAM", name, ("orbslam3", "orbslam2"))
    if orbslam2:
        raise InputError("--orbslam2 is only for --slam orbslam2.")
    program = [sys.executable, "-m", "veilwing.slam_eval.backends.orbslam3_worker"]
    if find_spec("pyorbslam3") is None:
        raise RigError("ORB-SLAM3 is there only for Python 3.10 to 3.13 on x86-64 Linux. Choose orbslam2.")
    version = metadata.version("pyorbslam3")
    return SlamSystem(f"orbslam3 (pyorbslam3 {version})", program, vocabulary_file(vocabulary), orbslam3_settings)
