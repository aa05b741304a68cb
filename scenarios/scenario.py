"""The definition of a scenario, independent of the rig that runs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import numpy as np

from veilwing.core.calibration import StereoCalibration
from veilwing.core.camera import StereoCamera, camera_named
from veilwing.core.errors import InputError, require_within, unknown_name
from veilwing.core.files import script_path
from veilwing.hil.cameras.calibration_files import read_calibration
from veilwing.hil.flight.plan import FlightPlan, Step
from veilwing.scenarios.criteria import Criterion
from veilwing.scenarios.faults import Fault
from veilwing.scenarios.own_metric import Metric
from veilwing.sim.people.walking import Walker
from veilwing.sim.sensors.error_models import IDEAL, RTK_GPS, STANDARD_GPS, NavigationErrors
from veilwing.sim.sensors.image_sensor import Sensor
from veilwing.sim.sensors.zed import typical_calibration, zed_sensor
from veilwing.sim.vehicle.airframe import DEFAULT_VEHICLE, Airframe, is_file_name, load_airframe
from veilwing.sim.world.world import World

_MAX_PEOPLE = 60
_MIN_VISION_HZ = 8
_INDOORS_BELOW_M = 6  # a world with a lower ceiling is a room
_IN_MAPPED_WORLDS = {
    2: "and on ground within 100 m that can be reached on foot from the origin, 0.5 m from any wall.",
    3: "and far enough from its ground, walls and roofs for the vehicle to fit.",
}
_RANGES = {
    "camera_hz": (1, 100),
    "camera_pitch": (-45, 90),
    "exposure_ms": (0, 100),
    "light": (0.01, 10),
    "noise": (0, 30),
}
SETTINGS: dict[str, Callable[[str], Any]] = {
    "camera": str,
    **dict.fromkeys(_RANGES, float),
    "readout_ms": float,
    **dict.fromkeys(("calibration", "portraits", "sensors", "vehicle"), str),
    "gps": lambda word: {"true": True, "false": False}.get(word.lower(), word),
}


@dataclass(frozen=True)
class Scenario:
    """A test case: a world, the people in it, a flight plan and the criteria to meet. It is validated on creation."""

    world: World
    cast: Sequence[Walker]
    flight: Sequence[Step]
    expect: Sequence[Criterion]
    camera: str = "zed-720"
    camera_hz: float = 10.0
    portraits: Path | str | None = None  # a folder with one picture a person, instead of the baked cast
    name: str = "scenario"  # for a script, defaults to its file name
    # "standard" or "rtk"; True is RTK indoors and standard outdoors.
    gps: bool | str = True  # without it, SLAM on the anonymized frames is the autopilot's only source of position
    faults: Sequence[Fault] = ()
    camera_pitch: float = 0.0  # degrees down
    exposure_ms: float = 0.0  # a fixed exposure time; with 0 it is automatic, or instantaneous for ideal sensors
    light: float = 1.0  # a multiple of the world's brightness
    noise: float = 2.0  # of the sensor: one sigma at unit gain, in grey levels
    computer: Path | str | None = None  # a file from `veilwing profile`, unless the run is given another
    vehicle: Path | str = DEFAULT_VEHICLE  # a built-in one's name, or a TOML file
    sensors: str = "realistic"  # or "ideal"
    calibration: Path | str | None = None  # a ZED's factory file or a Kalibr camchain, instead of a typical ZED
    readout_ms: float | None = None  # of the rolling shutter, instead of a ZED's; 0 is a global shutter

    def __post_init__(self) -> None:
        if not isinstance(self.world, World):
            raise InputError("A scenario's world must be made by a call such as worlds.lab().")
        if not isinstance(self.name, str) or not isinstance(self.portraits, (str, Path, type(None))):
            raise InputError("A scenario's name must be text, and its portraits the path of a folder.")
        if not isinstance(self.computer, (str, Path, type(None))):
            raise InputError("A scenario's computer must be the path of a file from `veilwing profile`.")
        if not isinstance(self.vehicle, (str, Path)):
            raise InputError("A scenario's vehicle must be a name such as 'f550', or the path of a TOML file.")
        if not isinstance(self.calibration, (str, Path, type(None))):
            raise InputError("A scenario's calibration must be the path of a ZED's SN*.conf or of a Kalibr camchain.")
        for name in ("portraits", "computer", "calibration", *(["vehicle"] if is_file_name(self.vehicle) else [])):
            if (file := getattr(self, name)) is not None:  # it must still be found from another folder or process
                object.__setattr__(self, name, script_path(file).absolute())
        if not isinstance(self.gps, bool) and self.gps not in ("standard", "rtk"):
            raise InputError(f"A scenario's gps is True or False, 'standard' or 'rtk', not {self.gps!r}.")
        if self.sensors not in ("realistic", "ideal"):
            raise InputError(f"A scenario's sensors are 'realistic' or 'ideal', not {self.sensors!r}.")
        _require_list("cast", self.cast, (Walker,), "walker(...) and *crowd(n)")
        _require_list("flight", self.flight, get_args(Step), "steps such as Takeoff(1.5) and Land()")
        _require_list("expect", self.expect, (Criterion,), "criteria such as Recall1(at_most=0.1)")
        own = [each for each in self.expect if type(each).__module__ != Criterion.__module__]
        if not all(type(each) is Metric and each.function for each in own):
            raise InputError("For a criterion of your own, write Metric(name, function, at_most=...).")
        if len({each.metric for each in own}) < len(own):
            raise InputError("Two Metrics have one name. One Metric can take both at_least and at_most.")
        if not self.expect:
            raise InputError("A scenario needs at least one criterion in expect.")
        _require_list("faults", self.faults, (Fault,), "faults such as Wind(speed=4) and GpsLoss(at=5)")
        for name, (low, high) in _RANGES.items():
            require_within(name, getattr(self, name), low, high)
        if self.readout_ms is not None:
            require_within("readout_ms", self.readout_ms, 0, 100)
        _ = self.stereo  # which reads the vehicle's and the camera's files
        if not self.gps and self.camera_hz < _MIN_VISION_HZ:
            raise InputError(f"Without GPS camera_hz is {_MIN_VISION_HZ} or more, or the autopilot gets too few poses.")
        if len(self.cast) > _MAX_PEOPLE:
            raise InputError(f"A cast has up to {_MAX_PEOPLE} people, not {len(self.cast)}.")
        path = FlightPlan(self.flight).points()
        if (height := -path[:, 2].min()) >= self.world.ceiling_m:
            raise InputError(
                f"The flight asks for a height of {height:g} m, "
                f"but the {self.world.name}'s limit is {self.world.ceiling_m:g} m. Stay below it."
            )
        self.world.require_level("The flight lands", path[-1, :2].tolist())
        self._require_open("The flight", path)
        for number, person in enumerate(self.cast, 1):
            self._require_open(f"The route of person {number}", np.reshape(person.route, (-1, 2)))

    @cached_property
    def airframe(self) -> Airframe:
        """The vehicle, as its file describes it."""
        return load_airframe(self.vehicle)

    @property
    def navigation(self) -> NavigationErrors:
        """The errors of the IMU, magnetometer, barometer and GPS receiver."""
        if self.sensors == "ideal":
            return IDEAL
        indoors = self.world.ceiling_m < _INDOORS_BELOW_M
        return RTK_GPS if self.gps == "rtk" or (indoors and self.gps != "standard") else STANDARD_GPS

    @cached_property
    def stereo_calibration(self) -> StereoCalibration:
        """The calibration of the file, or else of a typical ZED."""
        preset = camera_named(self.camera)
        if self.calibration is None:
            return typical_calibration(preset)
        calibration = read_calibration(Path(self.calibration), size := (preset.width, preset.height))
        if calibration.size != size and self.camera != Scenario.camera:
            raise InputError(
                f"{Path(self.calibration).name} is for images of {calibration.size[0]}x{calibration.size[1]}, and "
                f"{self.camera} takes {preset.width}x{preset.height}. Leave out camera to fly the file's size."
            )
        return calibration

    @property
    def frame_calibration(self) -> StereoCalibration | None:
        """The calibration of the frames that the twin delivers, or None for ideal sensors' rectified ones."""
        return None if self.sensors == "ideal" else self.stereo_calibration

    @property
    def stereo(self) -> StereoCamera:
        """The rectified stereo camera, on the vehicle and pitched down by `camera_pitch`."""
        pitch = float(np.radians(self.camera_pitch))
        return replace(self.stereo_calibration.rectified, pitch=pitch, mount=self.airframe.camera_m)

    @property
    def sensor(self) -> Sensor:
        """The image sensor's noise, exposure, shutter and vignetting."""
        sensor = Sensor() if self.sensors == "ideal" else zed_sensor(self.stereo.height, self.camera_hz)
        readout_s = sensor.readout_s if self.readout_ms is None else self.readout_ms / 1000
        return replace(sensor, noise=self.noise, exposure_s=self.exposure_ms / 1000, readout_s=readout_s)

    def with_settings(self, settings: Sequence[str]) -> Scenario:
        """Returns a copy changed by `KEY=VALUE` arguments, as given to `--set`."""
        changes = {}
        for setting in [settings] if isinstance(settings, str) else settings:
            key, _, value = (part.strip() for part in setting.partition("="))
            if key not in SETTINGS:
                raise unknown_name("setting", key, SETTINGS)
            if not value:
                raise InputError(f"The setting {key} needs a value: {key}=VALUE.")
            try:
                changes[key] = SETTINGS[key](value)
            except ValueError:
                raise InputError(f"The setting {key} takes a number, not '{value}'.") from None
        return replace(self, **changes)

    def _require_open(self, what: str, points: np.ndarray) -> None:
        world = self.world
        blocked = points[~world.is_open(points)]
        if len(blocked):
            (south, west), (north, east) = world.open_floor
            position = f"north {blocked[0, 0]:.1f}, east {blocked[0, 1]:.1f}"
            if points.shape[1] == 3:
                position += f", height {abs(blocked[0, 2]):.1f} m"
            raise InputError(
                f"{what} leaves the {world.name}'s open space at {position}. "
                f"Keep to north {south:g} to {north:g}, east {west:g} to {east:g}, under {world.ceiling_m:g} m, "
                + ("and clear of its props." if not world.mapped else _IN_MAPPED_WORLDS[points.shape[1]])
            )


def _require_list(name: str, items: object, kinds: tuple[type, ...], example: str) -> None:
    if not isinstance(items, (list, tuple)) or not all(isinstance(item, kinds) for item in items):
        raise InputError(f"A scenario's {name} must be a list of {example}.")
