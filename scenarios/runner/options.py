"""The options of a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.methods.factory import MethodOptions
from veilwing.core.errors import InputError
from veilwing.scenarios.rigs.factory import RigOptions

DECIDED_BY_CONFIG = ("anonymizer", "detector", "region", "geometry", "proxies", "weights", "slam")


@dataclass(frozen=True)
class RunOptions(RigOptions):
    """The options of `veilwing run`, under the same names."""

    seed: int = 0
    anonymizer: str = "semantic"  # or the user's own, as module:object
    save_frames: bool = False
    models: Path | None = None
    weights: Path | None = None
    recognizers: Sequence[Path | str] = ()  # ONNX files, or "sface"
    vocabulary: Path | None = None
    detector: str = "yunet"
    region: str | None = None
    geometry: str = "borrowed"
    proxies: Path | None = None
    slam: str = "orbslam3"
    orbslam2: Path | None = None  # the user's built checkout; by default VEILWING_ORBSLAM2
    record: bool = False
    config: Path | None = None  # the companion's TOML file
    computer: Path | None = None  # a file from `veilwing profile`

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seed < 0:
            raise InputError(f"A seed is 0 or more, not {self.seed}.")
        for option in ("record", "computer"):
            if self.device and getattr(self, option):
                raise InputError(f"--{option} is for simulated runs, and not for a HIL session.")

    @property
    def anonymizer_config(self) -> AnonymizerConfig:
        """The anonymizer that these options describe, leaving `config` aside."""
        options = MethodOptions(self.weights, self.region, self.geometry, self.proxies)
        return AnonymizerConfig.on_desktop(self.anonymizer, self.detector, options, self.models)
