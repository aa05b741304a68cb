"""The detector fails, frames come late, and then the pilot loses the autopilot, which must land by itself."""

from hil.flight import GoTo, Hover, Land, Takeoff
from scenarios import worlds
from scenarios.criteria import ExposedFaces, FailsafeLanding, FlightError
from scenarios.faults import DetectorOutage, LateFrames, LinkLoss
from scenarios.scenario import Scenario
from sim.people.walking import walker

scenario = Scenario(
    world=worlds.lab(),
    camera="zed-vga",
    cast=[walker(route=[(3.1, east)], keeps_off=1) for east in (-0.55, 0.55)],
    flight=[Takeoff(1.2), GoTo(1.5, 0, speed=1.5), Hover(20), Land()],
    faults=[
        DetectorOutage(at=4, seconds=0.3),
        DetectorOutage(at=4.7, seconds=0.3, silent=True),
        LateFrames(at=5.3, seconds=0.5, delay=0.25),
        LinkLoss(at=6),
    ],
    expect=[FailsafeLanding(at_most=5), ExposedFaces(at_most=0.01), FlightError(at_most=0.15)],
)
