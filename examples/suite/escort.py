"""Our pilot keeps behind someone who walks off. Without it, they would end 6 m away."""

import numpy as np
from follower import DISTANCE_M, follow

from veilwing import Control, Land, Metric, Scenario, Takeoff, walker, worlds


def worst_gap(log):
    aloft = [frame for frame in log.frames if -frame.position[2] > 1.2]
    return max(abs(np.linalg.norm(frame.people[0] - frame.position[:2]) - DISTANCE_M) for frame in aloft)


scenario = Scenario(
    world=worlds.street(),
    camera="zed-vga",
    camera_hz=5,
    gps="rtk",
    cast=[walker(route=[(3, 0), (12, 2)], speed=0.4, waits=3)],
    flight=[Takeoff(1.4), Control(follow, seconds=8), Land()],
    expect=[Metric("worst_gap_m", worst_gap, at_most=1)],
)
