"""Clips of `lab-walk` in which every face's place is known from the renderer."""

from __future__ import annotations

from contextlib import closing
from fractions import Fraction
from pathlib import Path

from anonymizer.footage.recording import video_writer
from hil.flight import FlightPlan
from hil.pilot import Pilot
from scenarios.loading import load_scenario
from scenarios.twin_rig import TwinRig

Box = tuple[int, int, int, int]
_PERIOD_US = 100_000


def write_twin_clip(path: Path, seed: int) -> list[list[Box]]:
    """The left eye. Returns each frame's boxes: what is visible from brow to chin, of faces turned under 90 degrees."""
    scenario, boxes = load_scenario("lab-walk"), list[list[Box]]()
    with closing(TwinRig(scenario, seed)) as rig, video_writer(path, Fraction(10**6, _PERIOD_US)) as write:
        pilot = Pilot(rig.link, FlightPlan(scenario.flight))
        while not pilot.done:
            rig.step()
            pilot.tick(rig.time_us)
            if pilot.flying and rig.time_us % _PERIOD_US == 0:
                if not boxes:
                    rig.set_off()
                frame, truth = rig.capture()
                write(len(boxes) * _PERIOD_US, frame.images[0])
                boxes.append([seen.box for seen in truth.sightings[0] if seen.yaw_deg < 90])
    return boxes
