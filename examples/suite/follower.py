"""A pilot of our own. It imports only what a companion computer has, so it also runs there."""

from veilwing import Velocity

DISTANCE_M = 3.0


def follow(observation):
    if not observation.people:
        return Velocity()
    nearest = observation.people[0]
    forward = min(max(1.2 * (nearest.distance - DISTANCE_M), -1), 1)
    return Velocity(forward=forward, yaw_rate=1.5 * nearest.bearing)
