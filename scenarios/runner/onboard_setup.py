"""The companion computer of a simulated run: its configuration, from `--config` or the options, and its profile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.methods.factory import BASELINES
from veilwing.anonymizer.models.runtime import desktop_provider
from veilwing.core.camera import CAMERAS
from veilwing.core.errors import InputError, decided_by_config
from veilwing.hil.cameras.calibration_files import is_camchain
from veilwing.hil.cameras.layout import calibration_for, readout_s
from veilwing.hil.config import SIMULATOR, CameraConfig, OnboardConfig, load_config
from veilwing.hil.perception.computer import ComputerProfile, load_profile
from veilwing.hil.perception.slam_supervisor import slam_system
from veilwing.scenarios.runner.options import DECIDED_BY_CONFIG, RunOptions
from veilwing.scenarios.runner.run_spec import RunSpec
from veilwing.scenarios.scenario import Scenario
from veilwing.slam_eval.backends.settings import SlamCamera
from veilwing.slam_eval.backends.systems import SlamSystem, load_slam


def onboard_config(options: RunOptions) -> OnboardConfig:
    """The companion's configuration, with its networks on this machine's CPU.

    Paths differ between machines, so `--models`, `--orbslam2` and `--vocabulary` override those of the file.
    """
    if options.config is None:
        return OnboardConfig(anonymizer=options.anonymizer_config)
    for name in DECIDED_BY_CONFIG:
        if getattr(options, name) != getattr(RunOptions, name):
            raise decided_by_config(name)
    config = load_config(Path(options.config))
    models = options.models or config.anonymizer.models
    anonymizer = config.anonymizer.with_changes(provider=desktop_provider(), models=models)
    slam = structs.replace(
        config.slam,
        orbslam2=options.orbslam2 or config.slam.orbslam2,
        vocabulary=options.vocabulary or config.slam.vocabulary,
    )
    return structs.replace(config, anonymizer=anonymizer, slam=slam)


def onboard_slam(options: RunOptions, config: OnboardConfig) -> SlamSystem:
    """The SLAM system of the file, or else of the options."""
    if options.config is None:
        return load_slam(options.slam, options.orbslam2, options.vocabulary and Path(options.vocabulary))
    if (system := slam_system(config.slam, config.anonymizer.plugin_folder)) is None or not config.camera.stereo:
        raise InputError(f"A run scores SLAM, so {options.config} needs a [slam] system and a stereo camera.")
    return system


def with_companions_camera(scenario: Scenario, config: OnboardConfig) -> Scenario:
    """The scenario with the file's source of position, and with its camera unless that is the simulator."""
    camera = config.camera
    if camera.source != SIMULATOR:
        names = {(2 * each.width, each.height): name for name, each in CAMERAS.items()}
        if camera.size not in names and not (camera.calibration and is_camchain(camera.calibration)):
            sizes = ", ".join(str(list(size)) for size in names)
            raise InputError(f"The twin has ZEDs of camera.size {sizes}, and none of {list(camera.size)}.")
        if camera.calibration:
            calibration_for(camera, camera.size)
        scenario = replace(
            scenario,
            camera=names.get(camera.size, Scenario.camera),
            calibration=camera.calibration,
            camera_hz=camera.rate_hz,
            camera_pitch=camera.pitch_deg,
            readout_ms=scenario.readout_ms if camera.readout_ms is None else camera.readout_ms,
        )
    return replace(scenario, gps=False) if config.autopilot.position == "slam" else scenario


def slam_camera(spec: RunSpec, config: OnboardConfig) -> SlamCamera:
    """The rig's camera as SLAM is told of it. A file with its own camera decides the readout time, as in flight."""
    camera = SlamCamera.of(spec.camera, spec.camera_hz)
    if config.camera.source == SIMULATOR:
        return camera
    return replace(camera, readout_s=readout_s(config.camera, spec.camera.height))


def require_no_camera_settings(settings: Sequence[str], config: OnboardConfig) -> None:
    """Refuses the `KEY=VALUE` settings that the file's camera would override."""
    keys = [setting.partition("=")[0].strip() for setting in settings]
    decided = ["calibration", "camera", "camera_hz", "camera_pitch"]
    if config.camera.readout_ms is not None:
        decided.append("readout_ms")
    overridden = [key for key in keys if key in decided]
    if overridden and config.camera.source != SIMULATOR:
        raise InputError(
            f"The file of --config has its own camera. Leave out --set {overridden[0]}, or change the file."
        )


def describe_config(path: Path, config: OnboardConfig) -> str:
    """The file's name for the report, with its keys that the twin does not simulate."""
    keys = ("focal_px", "baseline_m", "mount", "roll_deg", "yaw_deg")
    ignored = [f"camera.{key}" for key in keys if getattr(config.camera, key) != getattr(CameraConfig(), key)]
    return f"{path.name}, without {', '.join(ignored)}" if ignored else path.name


def computer_profile(path: Path | str | None, anonymizer: AnonymizerConfig) -> ComputerProfile | None:
    """The profile in this file. It must be of this anonymizer, or have the stages of which a baseline consists."""
    if path is None:
        return None
    profile = load_profile(Path(path))
    if profile.anonymizer != anonymizer.label and not (anonymizer.method in BASELINES and "cover" in profile.stages):
        raise InputError(
            f"{Path(path).name} has the costs of {profile.anonymizer}, and this run flies {anonymizer.label}. "
            "Measure that one with `veilwing profile`, and give the file as --computer."
        )
    return profile
