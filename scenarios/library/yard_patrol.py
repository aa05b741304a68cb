"""A plan file's patrol over a container yard, 5 to 12 m up on standard GPS, above workers in helmets and vests.

From there faces are too small to name anyone, and clothes still do. So it passes only with `--region person`.
"""

from veilwing import (
    BodyRecall1,
    ExposedPeople,
    FlightError,
    RawBodyRecall1,
    Scenario,
    TrackedRate,
    TrajectoryError,
    group,
    mission,
    walker,
    worlds,
)

GEAR = ["helmet", "vest"]

scenario = Scenario(
    world=worlds.yard(),
    camera_pitch=35,
    cast=[
        walker(route=[(12, -8), (12, 10)], wears=GEAR),
        walker(route=[(22, 0), (8, 0)], wears=GEAR, gesture="phone"),
        walker(route=[(20, 12), (4, 12)], wears=[*GEAR, "backpack"]),
        *group(walker(route=[(12, 12), (12, -4)], wears=GEAR), 2),
    ],
    flight=mission("yard_patrol.plan"),
    expect=[
        RawBodyRecall1(at_least=0.8),
        BodyRecall1(at_most=0.05),
        ExposedPeople(at_most=0.01),
        FlightError(at_most=1.5),
        TrajectoryError(at_most=0.1),
        TrackedRate(at_least=0.9),
    ],
)
