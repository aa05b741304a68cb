"""Along a shopping street in gusty wind, against the flow of people, with a short loss of GPS."""

from veilwing import (
    ExposedFaces,
    FaceRate,
    FlightError,
    GoTo,
    GpsLoss,
    KeypointRetention,
    Land,
    Recall1,
    Scenario,
    Takeoff,
    TrackedRate,
    TrajectoryError,
    Wind,
    crowd,
    walker,
    worlds,
)

scenario = Scenario(
    world=worlds.street(),
    gps="rtk",  # with standard GPS, wander and gusts together exceed FlightError's limit on some seeds
    cast=[  # at a closing speed of 2 m/s they must step aside early, or a gust can blow the drone into them
        walker(route=[(5, 0.9), (-5, 0.9)], speed=0.9, keeps_off=2.1),
        walker(route=[(8, -1.0), (-5, -1.0)], speed=1.0, keeps_off=2.1, expression="smile"),
        walker(route=[(11, 0.6), (-5, 1.2)], speed=0.9, keeps_off=2.1),
        walker(route=[(14, -0.7), (-5, -0.7)], speed=1.1, keeps_off=2.1),
        walker(route=[(8.5, 1.2)], facing=200),
        *crowd(4),
    ],
    flight=[Takeoff(1.5), GoTo(6.5, 0, speed=1.0), Land()],
    faults=[Wind(speed=3, bearing=60, gusts=1.2), GpsLoss(at=5, seconds=1)],
    expect=[
        Recall1(at_most=0.1),
        ExposedFaces(at_most=0.01),
        FaceRate(at_least=0.9),
        KeypointRetention(at_least=0.9),
        TrajectoryError(at_most=0.05),
        TrackedRate(at_least=0.98),
        FlightError(at_most=0.3),
    ],
)
