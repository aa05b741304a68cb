"""Looks up a SLAM system by name and starts its workers."""

from __future__ import annotations

import hashlib
import os
import sys
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Callable

import msgspec

from veilwing.core.errors import InputError, RigError, unknown_name
from veilwing.core.plugins import importing, is_plugin
from veilwing.slam_eval.backends.orbslam2 import orbslam2_folder, orbslam2_worker
from veilwing.slam_eval.backends.settings import SlamCamera, orbslam2_settings, orbslam3_settings
from veilwing.slam_eval.backends.vocabulary import vocabulary_file
from veilwing.slam_eval.backends.worker import SlamWorker


@dataclass(frozen=True)
class SlamSystem:
    """An installed SLAM backend: its worker command, vocabulary and settings generator."""

    name: str  # with its version, for the report
    program: list[str]
    vocabulary: Path | None  # a plug-in has none
    settings: Callable[[SlamCamera], str]

    def start(self, camera: SlamCamera, log: Path, frame_timeout_s: float = 20) -> SlamWorker:
        """Starts a worker for `camera`. Its settings file is written beside `log`."""
        settings = log.with_suffix(".yaml")
        settings.write_text(self.settings(camera))
        command = [
            *self.program,
            str(self.vocabulary.absolute()) if self.vocabulary else "",
            settings.name,
            camera.sensor,
        ]
        return SlamWorker(command, log, frame_timeout_s, camera.readout_s)

    def described(self, sensor: str) -> str:
        """Returns a one-line description of the system, sensor and vocabulary, for reports."""
        return f"{self.name}, {sensor}" + (f", with {self.vocabulary.name}" if self.vocabulary else "")


def load_slam(
    name: str, orbslam2: Path | None = None, vocabulary: Path | None = None, folder: Path | None = None
) -> SlamSystem:
    """Returns the "orbslam2" or "orbslam3" backend, building its worker and vocabulary if needed, or a plug-in.

    `orbslam2` is the user's built checkout, whose ORBvoc.txt is the default vocabulary if it has been unpacked. A
    plug-in's module is looked for on Python's path, and then in `folder`, which is by default the working folder.
    """
    if is_plugin(name):
        return _plugin_system(name, folder)
    if name == "orbslam2":
        folder = orbslam2_folder(orbslam2)
        worker, bundled_vocabulary = orbslam2_worker(folder), folder / "Vocabulary" / "ORBvoc.txt"
        vocabulary_path = vocabulary_file(vocabulary or (bundled_vocabulary if bundled_vocabulary.is_file() else None))
        return SlamSystem(f"orbslam2 (the build in {folder.name})", [str(worker)], vocabulary_path, orbslam2_settings)
    if name != "orbslam3":
        raise unknown_name("SLAM", name, ("orbslam3", "orbslam2", "module:object"))
    if orbslam2:
        raise InputError("--orbslam2 is only for --slam orbslam2.")
    program = [sys.executable, "-m", "veilwing.slam_eval.backends.orbslam3_worker"]
    if find_spec("pyorbslam3") is None:
        raise RigError("ORB-SLAM3 is there only for Python 3.10 to 3.13 on x86-64 Linux. Choose orbslam2.")
    version = metadata.version("pyorbslam3")
    return SlamSystem(f"orbslam3 (pyorbslam3 {version})", program, vocabulary_file(vocabulary), orbslam3_settings)


def _plugin_system(name: str, folder: Path | None) -> SlamSystem:
    with importing("SLAM", name, folder) as (_, source):
        version = f" (sha256 {hashlib.sha256(source.read_bytes()).hexdigest()[:12]})" if source else ""
    search_path = os.pathsep.join(str(Path(each).absolute()) for each in sys.path)  # the worker runs in another folder
    program = [sys.executable, "-m", "veilwing.slam_eval.backends.plugin_worker", name, search_path]
    return SlamSystem(name + version, program, None, lambda camera: msgspec.json.encode(camera).decode())
