"""The detector fails, frames come late, and then the pilot loses the autopilot, which must land by itself."""

from hil.flight import Hover, Land, Takeoff
from scenarios import worlds
from scenarios.criteria import ExposedFaces, FailsafeLanding, FlightError
from scenarios.faults import DetectorOutage, LateFrames, LinkLoss
from scenarios.scenario import Scenario
from sim.people.walking import walker

scenario = Scenario(
    world=worlds.lab(),
    camera="zed-vga",
    cast=[walker(route=[(1.75, -0.55)]), walker(route=[(1.75, 0.55)])],
    flight=[Takeoff(1.2), Hover(20), Land()],
    faults=[
        DetectorOutage(at=1.5, seconds=0.3),
        DetectorOutage(at=2.2, seconds=0.3, silent=True),
        LateFrames(at=3, seconds=0.5, delay=0.25),
        LinkLoss(at=4),
    ],
    expect=[FailsafeLanding(at_most=5), ExposedFaces(at_most=0.01), FlightError(at_most=0.15)],
)
