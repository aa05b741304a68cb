"""The drone follows a person along a street, by the anonymized frames alone, and keeps 3.5 m from them."""

import numpy as np

from veilwing import (
    Control,
    ExposedFaces,
    Follow,
    Land,
    Metric,
    Scenario,
    Takeoff,
    TrackedRate,
    TruthLog,
    walker,
    worlds,
)

DISTANCE_M, HEIGHT_M = 3.5, 1.6


def distances(log: TruthLog) -> np.ndarray:
    """To the person who is followed, in each frame at the height of flight."""
    cruising = [frame for frame in log.frames if -frame.position[2] > 0.9 * HEIGHT_M]
    return np.array([np.linalg.norm(frame.people[0] - frame.position[:2]) for frame in cruising])


def distance_error(log: TruthLog) -> float:
    """The RMS difference from the distance to keep."""
    return np.sqrt(np.mean((distances(log) - DISTANCE_M) ** 2))


scenario = Scenario(
    world=worlds.street(),
    camera="zed-vga",
    gps="rtk",
    cast=[
        walker(route=[(3.5, 0), (8, 1.5), (14, -1.5), (26, 0)], speed=0.9, waits=3, reacts="look_up", within=2.5),
        walker(route=[(22, 2.6), (-4, 2.6)]),
    ],
    flight=[Takeoff(HEIGHT_M), Control(Follow(DISTANCE_M), seconds=16), Land()],
    expect=[
        Metric("distance_error_m", distance_error, at_most=0.5),
        Metric("closest_m", lambda log: distances(log).min(), at_least=2.5),
        ExposedFaces(at_most=0.01),
        TrackedRate(at_least=0.9),
    ],
)
