"""The onboard pipeline of a configuration, set up for real time: on the companion, in ROS and while profiling."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.factory import load_anonymizer
from veilwing.core.calibration import StereoCalibration
from veilwing.core.clock import WallClock
from veilwing.hil.cameras.rectifier import Rectifier
from veilwing.hil.config import SlamConfig
from veilwing.hil.perception.pipeline import OnboardPipeline
from veilwing.hil.perception.slam_supervisor import SlamLaunch, SlamSupervisor, slam_system
from veilwing.slam_eval.backends.settings import SlamCamera


class RealTimePerception:
    """Loads the anonymizer and SLAM, and owns their pipeline. Start that with `drivers.run_in_real_time`."""

    def __init__(self, anonymizer: AnonymizerConfig, slam: SlamConfig | None, clock: WallClock | None = None) -> None:
        clock, system = clock or WallClock(), slam_system(slam, anonymizer.plugin_folder) if slam else None
        self._anonymizer = load_anonymizer(anonymizer)
        self._logs = TemporaryDirectory(prefix="veilwing-slam-")
        log = Path(self._logs.name, "slam.log")
        launch = SlamLaunch(system, log, slam.map_mb).for_real_time() if system and slam else None
        self.pipeline = OnboardPipeline(self._anonymizer, clock, SlamSupervisor(launch, clock), anonymizer.budget_s)
        self.description = {
            "detector": self._anonymizer.detector_name,
            "anonymizer": self._anonymizer.name,
            "provider": self._anonymizer.provider,
            "slam": self.pipeline.slam.description,
        }

    def begin(
        self,
        size: tuple[int, int],
        stereo: SlamCamera | None,
        seed: int | None = None,
        calibration: StereoCalibration | None = None,
    ) -> None:
        """Warms up for images of this width and height, and starts a new stream, which `calibration` rectifies."""
        self._anonymizer.warm_up(size)
        self.pipeline.begin(stereo, seed, rectifier=Rectifier(calibration))

    def close(self) -> None:
        """Stops SLAM, and deletes its log."""
        self.pipeline.slam.close()
        self._logs.cleanup()
