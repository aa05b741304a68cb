"""Clips of `lab-walk` in which every face's place is known from the renderer."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from veilwing.anonymizer.footage.video.writer import video_writer
from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.hil.flight.pilot import Pilot
from veilwing.hil.flight.plan import FlightPlan
from veilwing.scenarios.loading import load_scenario
from veilwing.scenarios.rigs.twin import TwinRig

Box = tuple[int, int, int, int]


def write_twin_clip(
    path: Path, seed: int, camera: str = "zed-720", eyes: int = 1, period_us: int = 100_000
) -> list[list[Box]]:
    """Returns each frame's boxes in the left eye: what shows from brow to chin, of faces turned under 90 degrees."""
    scenario, boxes = replace(load_scenario("lab-walk"), camera=camera), list[list[Box]]()
    with closing(TwinRig(scenario, seed)) as rig, video_writer(path, Fraction(10**6, period_us)) as write:
        pilot = Pilot(MavlinkClient(rig.link), FlightPlan(scenario.flight))
        while not pilot.done:
            rig.step()
            pilot.tick(rig.time_us)
            if pilot.flying and rig.time_us % period_us == 0:
                if not boxes:
                    rig.start_people()
                frame, truth = rig.capture()
                write(len(boxes) * period_us, np.hstack(rig.rectifier(frame).images[:eyes]))
                boxes.append([seen.box for seen in truth.sightings[0] if seen.yaw_deg < 90])
    return boxes
