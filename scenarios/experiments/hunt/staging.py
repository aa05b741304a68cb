"""The conditions of one hunt trial, and the scenario script that produces them.

A trial flies exactly the script that the user is given, so the script reproduces the trial's frames.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from veilwing.hil.flight.plan import LOWEST_TAKEOFF_M, FlightPlan, Land, Takeoff
from veilwing.scenarios.scenario import Scenario
from veilwing.scenarios.scoring.visibility import FACE_WIDTH_M
from veilwing.sim.people.gestures import GESTURES

_NOSE_M, _SMALLEST_PX = 0.12, 12
_STATURE_M, _SMALLEST_PERSON_PX = 1.7, 32
_NEAREST_M, _BEHIND_PILLAR_M, _PILLAR_M = 0.7, 0.36, 0.2
_CLEAR_M = 0.255  # from the rotors to a face or a pillar's middle, which leaves over 0.1 m to the body or the pillar
_SETTLING_S, _LIFT_OFF_S, _FRAMES = 0.6, 0.7, 5
_STANDING_M_S = 0.2
CHOICES = {
    "wears": ("nothing", "cap", "helmet", "hood", "mask", "sunglasses"),
    "posture": ("standing", "seated", *GESTURES),
}
_RUN_UP_S, _RUN_UP_M_PER_M_S = 0.85, 0.54

_SCRIPT = """\
\"\"\"{summary}\"\"\"

from veilwing import {names}

scenario = Scenario(
    world=worlds.{world},
    gps="rtk",
    cast=[
        walker(
            route={route},
            {looks},
        ),
    ],
    flight=[Takeoff({height:.2f}), Hover({hover:.1f}), Land()],
    faults=[DroppedFrames(seconds={opens:.2f}), DroppedFrames(at={closes:.2f})],  # only the hover is seen
    expect=[{criteria}],
{settings})
"""


@dataclass(frozen=True)
class Conditions:
    """The viewing conditions of one face in one trial."""

    distance: float  # metres from the camera to the face
    yaw: float  # degrees that the face is turned from the camera
    pitch: float  # degrees that the camera looks down at the face
    light: float  # a multiple of the scenario's brightness
    speed: float  # m/s across the view
    occlusion: float  # the share of the face behind a pillar
    who: str  # the portrait's name
    wears: str = "nothing"  # on the head or the face
    posture: str = "standing"  # or seated, or standing with a gesture

    def __str__(self) -> str:
        return (
            f"{self.distance:.1f} m away, turned {self.yaw:.0f} degrees, camera {abs(self.pitch):.0f} degrees "
            f"{'down' if self.pitch >= 0 else 'up'}, light {self.light:.2f}, {self.speed:.1f} m/s, "
            f"{self.occlusion:.0%} hidden, wears: {self.wears}, posture: {self.posture}"
        )


def ranges_for(scenario: Scenario, whole_people: bool = False) -> dict[str, tuple[float, float]]:
    """Returns the search range of each condition. The distance ends where a face becomes too small to be scored.

    For `whole_people` it ends where a person does, and they may face away.
    """
    farthest_m = scenario.stereo.focal_px * FACE_WIDTH_M / _SMALLEST_PX
    if whole_people:
        farthest_m = max(farthest_m, scenario.stereo.focal_px * _STATURE_M / _SMALLEST_PERSON_PX)
    farthest_m = min(farthest_m, float(np.hypot(_room_ahead_m(scenario), scenario.world.ceiling_m)))
    return {
        "distance": (
            max(_NEAREST_M, round(_clearance_m(scenario) + 0.1, 1)),
            round(farthest_m, 1),
        ),
        "yaw": (0, 180 if whole_people else 90),
        "pitch": (-20, 80),
        "light": (0.05, 3),
        "speed": (0, 2.5),
        "occlusion": (0, 0.8),
    }


def _clearance_m(scenario: Scenario) -> float:
    """The least horizontal distance from the camera to a face or a pillar's middle."""
    return scenario.airframe.radius_m + _CLEAR_M - scenario.airframe.camera_m[0]


def _room_ahead_m(scenario: Scenario) -> float:
    """The greatest horizontal distance from the camera to a face on the open floor."""
    _, (north, _) = scenario.world.open_floor
    return float(north - scenario.airframe.camera_m[0] - _NOSE_M - 0.05)


def nearest_feasible(requested: Conditions, scenario: Scenario, eye_height: float) -> Conditions:
    """Returns the nearest feasible conditions for a person whose eyes are `eye_height` metres up.

    The walls, floor and ceiling limit the distance and the pitch. The drone must climb past the person and any pillar
    without a collision.
    """
    heights = np.array([LOWEST_TAKEOFF_M + 0.1, scenario.world.ceiling_m - 0.5]) - scenario.airframe.camera_m[2]
    clear_m = _clearance_m(scenario)
    pitch = float(
        np.clip(requested.pitch, *np.degrees(np.arcsin(((heights - eye_height) / requested.distance).clip(-1, 1))))
    )
    pitch = min(pitch, float(np.degrees(np.arccos(min(clear_m / requested.distance, 1)))))
    ahead_m = min(requested.distance * np.cos(np.radians(pitch)), _room_ahead_m(scenario))
    above_m = requested.distance * np.sin(np.radians(pitch))
    distance, pitch = float(np.hypot(ahead_m, above_m)), float(np.degrees(np.arctan2(above_m, ahead_m)))
    has_room = ahead_m > clear_m + _BEHIND_PILLAR_M
    speed = requested.speed if requested.speed > _STANDING_M_S and requested.posture != "seated" else 0.0
    occlusion = requested.occlusion if has_room else 0.0
    return replace(requested, distance=distance, pitch=pitch, speed=speed, occlusion=occlusion)


def script(
    trial: Conditions, scenario: Scenario, eye_height: float, by_recall: bool = False, whole_people: bool = False
) -> str:
    """Returns the source of a scenario script that stages `trial` with the scenario's world, vehicle and camera.

    `by_recall` adds a Recall1 criterion, for a face that is identified although it was concealed, and `whole_people`
    an ExposedPeople criterion.
    """
    pitch, world, (forward, right, down) = np.radians(trial.pitch), scenario.world, scenario.airframe.camera_m
    face = forward + trial.distance * np.cos(pitch)
    height = round(eye_height + trial.distance * np.sin(pitch) + down, 2)
    opens = FlightPlan([Takeoff(height), Land()]).seconds - _LIFT_OFF_S + _SETTLING_S
    seen_s, north = (_FRAMES - 0.5) / scenario.camera_hz, face + _NOSE_M
    route, walk_arguments = f"[({north:.2f}, {right:g})]", ""
    if trial.speed:  # the person crosses the image centre halfway through the captured frames
        (_, west), (_, east) = world.open_floor
        start = max(right - _RUN_UP_M_PER_M_S * trial.speed, west)
        route = f"[({north:.2f}, {start:.2f}), ({north:.2f}, {min(east, 3):g})]"
        walk_arguments = f", speed={trial.speed:.2f}, waits={opens + seen_s / 2 - _RUN_UP_S:.2f}"
    person_arguments = f"facing={180 - trial.yaw:.0f}, watches=False, keeps_off=0, who={trial.who!r}"
    if trial.wears != Conditions.wears:
        person_arguments += f", wears=[{trial.wears!r}]"
    if trial.posture != Conditions.posture:
        person_arguments += ", seated=True" if trial.posture == "seated" else f", gesture={trial.posture!r}"
    world_arguments = "dusk=True" if world.name.endswith("_at_dusk") else ""
    world_call = world.source.call if world.source else f"{world.name.removesuffix('_at_dusk')}({world_arguments})"
    names = ["DroppedFrames", "ExposedFaces", "Hover", "Land", "Scenario", "Takeoff", "walker", "worlds"]
    if trial.occlusion:
        near = face - _BEHIND_PILLAR_M
        edge = right + (trial.occlusion - 0.5) * FACE_WIDTH_M * (near - forward) / (face - forward)
        world_call += f".with_props(Pillar({near:.2f}, {edge - _PILLAR_M / 2:.3f}, width={_PILLAR_M}))"
        names.append("Pillar")
    criteria = "ExposedFaces(at_most=0.01)"
    if by_recall:
        names.append("Recall1")
        criteria += ", Recall1(at_most=0.1)"
    if whole_people:
        names.append("ExposedPeople")
        criteria += ", ExposedPeople(at_most=0.01)"
    settings = {
        "vehicle": str(scenario.vehicle),
        "camera": scenario.camera,
        "camera_hz": scenario.camera_hz,
        "camera_pitch": round(trial.pitch, 1),
        "calibration": scenario.calibration and str(scenario.calibration),
        "exposure_ms": scenario.exposure_ms,
        "readout_ms": scenario.readout_ms,
        "sensors": scenario.sensors,
        "light": round(min(max(trial.light * scenario.light * world.lighting.brightness, 0.01), 10), 3),
        "noise": scenario.noise,
        "portraits": scenario.portraits and str(scenario.portraits),
    }
    return _SCRIPT.format(
        summary=f"A face {trial}.",
        names=", ".join(sorted(names)),
        world=world_call,
        route=route + walk_arguments,
        looks=person_arguments,
        height=height,
        hover=_SETTLING_S + seen_s + 0.5,
        opens=opens,
        closes=opens + seen_s,
        criteria=criteria,
        settings="".join(
            f"    {key}={value!r},\n" for key, value in settings.items() if value != getattr(Scenario, key)
        ),
    )
