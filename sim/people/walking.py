"""Pedestrian behaviour: following a route, avoiding other people and the drone, and looking around."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilwing.core.errors import InputError, require_within, unknown_name
from veilwing.sim.people.body import EXPRESSIONS
from veilwing.sim.people.figure import Figure
from veilwing.sim.people.formation import MAX_GROUP, ROOM_IN_GROUP_M, position_in_group
from veilwing.sim.people.gait import briskness, stride_share
from veilwing.sim.people.gestures import GESTURES
from veilwing.sim.people.reactions import Reactions
from veilwing.sim.people.skeleton import Stance
from veilwing.sim.people.wearables.attire import Attire, shared_out
from veilwing.sim.world.world import World

_DRONE_CLEARANCE_M = 1.7
ROOM_FOR_OTHERS_M = 1.0
_CLEAR_OF_START_M = 2.0
_TURN_S = 6.0  # the period of one full left-right head sweep
_NECK_LIMIT = np.radians(75)
_FASTEST_WALK_M_S, _FASTEST_RUN_M_S = 2.5, 6
_RUNNING_STRIDES_HZ = 1.4
_GESTURE_S = 5.0  # the period in which the hands go up, stay, and come down
_RAISING_S, _HANDS_DOWN_PHASE = 0.5, -np.pi / 2
_LOOKING_UP_LIMIT, _STANDING_M_S, _STEPPING_ASIDE_M_S = np.radians(55), 0.2, 1.2
_MOODS = ("neutral", *EXPRESSIONS)


@dataclass(frozen=True)
class Walker:
    """The specification of one person's behaviour. `walker` builds one and documents the fields."""

    route: tuple[tuple[float, float], ...]  # empty: drawn from the run's seed
    speed: float
    expression: str | None
    watches: bool
    facing: float | None = None
    turns: float = 0
    keeps_off: float = _DRONE_CLEARANCE_M
    seated: bool = False
    waits: float = 0
    who: str | None = None
    attire: Attire = Attire()  # noqa: RUF009 (it is frozen)
    gesture: str | None = None
    slot: int = 0  # in a group: how many entries before this one its leader stands in the cast
    reactions: Reactions = Reactions()  # noqa: RUF009 (it is frozen)


def walker(
    route: Sequence[tuple[float, float]],
    speed: float = 0.8,
    expression: str | None = None,
    watches: bool = True,
    *,
    facing: float | None = None,
    turns: float = 0,
    keeps_off: float = _DRONE_CLEARANCE_M,
    seated: bool = False,
    waits: float = 0,
    who: str | None = None,
    wears: Sequence[str] = (),
    outfit: int = 1,
    gesture: str | None = None,
    reacts: str | Sequence[str] = (),
    within: float = Reactions.within_m,
) -> Walker:
    """Specifies a person who walks to and fro along `route` (north, east in metres), or stands at its one point.

    `speed` is in m/s. `expression` is neutral, smile, surprise or frown; without one it keeps changing. A person who
    `watches` looks at the drone whenever their neck allows, with glances away. `facing`, in degrees from north, is the
    heading of a standing person and the gaze direction of one who does not watch.

    `turns` is the amplitude in degrees of a left-right head sweep. `keeps_off` is the distance in metres at which the
    person avoids the drone, `waits` the delay in seconds before walking, and `who` the name of a portrait.

    Above 2.5 m/s the person runs. `wears` lists any of cap, helmet, hood, mask, sunglasses, vest and backpack. A
    `gesture` (phone, cough, shade or hide) raises a hand or both to the face, again and again. `outfit=2` puts
    them in the clothes of another day. While the drone is `within` metres of their head, the person `reacts` in any of
    the ways look_up, step_aside and cover_face.
    """
    if expression is not None and expression not in _MOODS:
        raise unknown_name("expression", expression, _MOODS)
    if gesture is not None and gesture not in tuple(GESTURES):
        raise unknown_name("gesture", str(gesture), GESTURES)
    if len(route) == 0 or any(np.shape(point) != (2,) for point in route):
        raise InputError(f"A walker's route is a list of (north, east) points, not {route!r}.")
    require_within("A walker's speed", speed, 0, _FASTEST_RUN_M_S)
    require_within("A walker's facing", facing or 0, -360, 360)
    require_within("A walker's turns", turns, 0, 180)
    require_within("A walker's keeps_off", keeps_off, 0, 10)
    require_within("A walker's waits", waits, 0, 3600)
    if len(route) > 1 and (turns or seated):
        raise InputError("turns and seated are for a person whose route is one point.")
    points = tuple((float(north), float(east)) for north, east in route)
    attire, reactions = Attire.of(wears, outfit), Reactions.of(reacts, within)
    if seated and reactions.steps_aside:
        raise InputError("A seated person cannot step_aside.")
    habits = facing, turns, keeps_off, seated, waits, who, attire, gesture
    return Walker(points, speed, expression, watches, *habits, reactions=reactions)


def crowd(
    count: int,
    wears: Sequence[str] | Mapping[str, float] = (),
    *,
    together: int = 1,
    outfit: int = 1,
    reacts: str | Sequence[str] = (),
    within: float = Reactions.within_m,
) -> list[Walker]:
    """Specifies `count` people who cross the open floor on routes drawn from the run's seed.

    `wears` lists what they all wear, or maps each name to the share of them who wear it. They walk in groups of
    `together`. The other arguments are as for `walker`.
    """
    if count < 0:
        raise InputError(f"A crowd has 0 people or more, not {count}.")
    _require_group_size("A crowd's together", together)
    return [
        Walker(
            (),
            0.7,
            None,
            True,
            attire=Attire.of(worn, outfit),
            slot=number % together,
            reactions=Reactions.of(reacts, within),
        )
        for number, worn in enumerate(shared_out(wears, count))
    ]


def group(leader: Walker, count: int) -> list[Walker]:
    """Specifies `count` people who stay together: `leader`, and others who behave and dress alike and keep abreast."""
    if not isinstance(leader, Walker):
        raise InputError("A group is made from its leader, as in group(walker(route), 3).")
    _require_group_size("A group's count", count)
    return [replace(leader, slot=slot, who=None if slot else leader.who) for slot in range(count)]


def _require_group_size(what: str, size: int) -> None:
    if not isinstance(size, (int, np.integer)) or not 1 <= size <= MAX_GROUP:
        raise InputError(f"{what} is a whole number from 1 to {MAX_GROUP}, not {size!r}.")


class Person:
    """A simulated pedestrian, who animates a `Figure` according to a `Walker`."""

    def __init__(self, plan: Walker, figure: Figure, world: World, rng: np.random.Generator) -> None:
        self.figure = figure
        self._plan, self._world, self._rng = plan, world, rng
        route = world.way_through(list(np.array(plan.route)) if plan.route else _random_route(world, rng))
        self._waypoints = route + route[-2:0:-1]
        self._next = 1 % len(self._waypoints)
        ahead = self._waypoints[self._next] - route[0] if len(route) > 1 else -route[0]
        self._heading = _bearing(ahead) if plan.facing is None or len(route) > 1 else np.radians(plan.facing)
        self.stance = Stance(route[0].copy(), self._heading, rng.uniform(0, 2 * np.pi), seated=plan.seated)
        self.stance.ground = world.ground_down(route[0])
        self._turn_phase = np.pi * round(self.stance.stride_phase / np.pi)  # to the left first, or to the right
        self._speed = plan.speed * rng.uniform(0.92, 1.08)
        if len(route) <= 1:
            self._speed = 0.0
        self._velocity, self._waits_s = np.zeros(2), plan.waits
        self._props = [(np.array(prop.position), prop.reach_m + 0.7) for prop in world.props if self._speed]
        self._next_glance_s, self._glance, self._mood = 0.0, np.zeros(2), "neutral"
        # A runner reacts as much faster as they move, and so keeps the distances that a walker keeps at 1 m/s.
        self._runs = plan.speed > _FASTEST_WALK_M_S and len(route) > 1
        self._haste = self._speed if self._runs else 1
        self.stance.gesture, self._gesture_phase = plan.gesture, self.stance.stride_phase
        self._reacting = Reactions()
        self._leader: Person | None = None
        self._group, self._group_axis = [self], self._heading

    def follow(self, leader: Person) -> None:
        """Joins the group of `leader` before the first step, and moves to this person's place in it."""
        self._leader, self._group = leader, leader._group
        self._group.append(self)
        position = position_in_group(self._plan.slot, leader.stance.position, leader._group_axis, self._world)
        self.stance.position = self._world.walk(leader.stance.position, position)
        self.stance.heading = self._heading = leader._heading

    def step(self, seconds: float, drone: np.ndarray, others: Sequence[np.ndarray]) -> None:
        """Advances walking, gaze and expression, given the drone's NED position and the others' (north, east)."""
        self._waits_s -= seconds
        head = (*self.stance.position, self.stance.ground - self.figure.eye_height)
        self._reacting = reacting = self._plan.reactions.toward(math.dist(head, drone), self._reacting)
        if not self._plan.seated and (self._waits_s <= 0 or reacting.steps_aside or self._velocity.any()):
            self._walk(seconds, drone[:2], others)
        self._next_glance_s -= seconds
        if self._next_glance_s <= 0:
            self._next_glance_s = self._rng.uniform(0.8, 2.5)
            self._glance = self._rng.normal(0, (0.22, 0.06))
            self._mood = self._plan.expression or self._rng.choice(_MOODS, p=(0.45, 0.35, 0.1, 0.1))
        stance, ease = self.stance, min(1, 5 * seconds)
        stance.ground = self._world.ground_down(stance.position)
        to_drone = drone[:2] - stance.position
        yaw = _wrapped(_bearing(to_drone) - stance.heading)
        pitch = self._elevation_of(drone)
        watching = self._plan.watches and abs(yaw) < _NECK_LIMIT + 0.4
        yaw, pitch = self._glance + ((yaw, 0.7 * pitch) if watching else 0)
        if self._plan.facing is not None and not self._plan.watches:
            yaw, pitch = _wrapped(np.radians(self._plan.facing) - stance.heading), 0
        if self._plan.turns and not reacting.looks_up:  # the shoulders turn some of the way
            self._turn_phase += 2 * np.pi * seconds / _TURN_S
            sweep = np.radians(self._plan.turns) * np.sin(self._turn_phase)
            stance.heading, yaw = self._heading + 0.45 * sweep, 0.55 * sweep
        if reacting.looks_up:
            yaw, pitch = self._turn_to(seconds, to_drone), self._elevation_of(drone)
        most_pitch = _LOOKING_UP_LIMIT if reacting.looks_up else 0.5
        stance.head_yaw += ease * (min(max(yaw, -_NECK_LIMIT), _NECK_LIMIT) - stance.head_yaw)
        stance.head_pitch += ease * (min(max(pitch, -0.5), most_pitch) - stance.head_pitch)
        stance.expression += ease * (np.array([name == self._mood for name in EXPRESSIONS]) - stance.expression)
        self._move_hands(seconds)

    def _elevation_of(self, drone: np.ndarray) -> float:
        above_eyes = self.stance.ground - drone[2] - self.figure.eye_height
        return float(np.arctan2(above_eyes, math.hypot(*(drone[:2] - self.stance.position))))

    def _turn_to(self, seconds: float, direction: np.ndarray) -> float:
        """Turns the body of someone who stands, and returns the yaw that is left for the neck."""
        if not self._plan.seated and math.hypot(*self._velocity) < _STANDING_M_S:
            self.stance.heading += min(1, 3 * seconds) * _wrapped(_bearing(direction) - self.stance.heading)
        return _wrapped(_bearing(direction) - self.stance.heading)

    def _move_hands(self, seconds: float) -> None:
        """The hands come down before they go from one gesture to another."""
        stance, wanted = self.stance, "hide" if self._reacting.covers_face else self._plan.gesture
        if stance.gesture != wanted:
            stance.raised = max(stance.raised - seconds / _RAISING_S, 0)
            if not stance.raised:
                stance.gesture, self._gesture_phase = wanted, _HANDS_DOWN_PHASE
        elif self._reacting.covers_face:
            stance.raised = min(stance.raised + seconds / _RAISING_S, 1)
        elif stance.gesture:
            self._gesture_phase += 2 * np.pi * seconds / _GESTURE_S
            stance.raised = min(max(0.8 + 1.4 * math.sin(self._gesture_phase), 0), 1)

    def _walk(self, seconds: float, drone: np.ndarray, others: Sequence[np.ndarray]) -> None:
        """A social force model (Helbing and Molnar, 1995), with a sidestep so that nobody deadlocks."""
        stance, keeps_off = self.stance, self._plan.keeps_off
        to_waypoint = self._waypoints[self._next] - stance.position
        blocked = math.dist(self._waypoints[self._next], drone) < keeps_off
        if math.hypot(*to_waypoint) < (max(keeps_off, 0.5) if blocked else 0.5):
            self._next = (self._next + 1) % len(self._waypoints)
        desired_velocity = self._speed * to_waypoint / max(math.hypot(*to_waypoint), 1e-6)
        if len(self._group) > 1:
            desired_velocity = self._keep_together(seconds, desired_velocity)
        if self._waits_s > 0 or self._reacting.looks_up:
            desired_velocity = np.zeros(2)
        if self._reacting.steps_aside:
            away = stance.position - drone
            desired_velocity = _STEPPING_ASIDE_M_S * away / max(math.hypot(*away), 1e-6)
        for obstacle, clearance in [
            (drone, keeps_off),
            (drone, min(keeps_off, 1.1)),  # they step aside more firmly within reach of the rotors
            *self._props,
            *((other, self._room_for(other)) for other in others),
        ]:
            away = stance.position - obstacle
            distance = max(math.hypot(*away), 1e-6)
            if distance < clearance:
                side = np.array([-away[1], away[0]])
                desired_velocity += self._haste * (
                    2.2 * (1 - distance / clearance) * (away + 0.6 * side * np.sign(side @ desired_velocity)) / distance
                )
        self._velocity += min(1, 3 * self._haste * seconds) * (desired_velocity - self._velocity)
        stance.position = self._world.walk(stance.position, stance.position + seconds * self._velocity)
        speed_m_s = math.hypot(*self._velocity)
        stance.heading += min(1, 6 * seconds * speed_m_s) * _wrapped(_bearing(self._velocity) - stance.heading)
        stance.stride = briskness(speed_m_s)
        stride_m = self.figure.stride_m * stride_share(speed_m_s)
        if self._runs:
            stance.running += min(1, 5 * seconds) * (float(speed_m_s > 1.5) - stance.running)
            stride_m += stance.running * (max(speed_m_s, 1.5) / _RUNNING_STRIDES_HZ - stride_m)
        stance.stride_phase += 2 * np.pi * seconds * speed_m_s / stride_m

    def _keep_together(self, seconds: float, on_route: np.ndarray) -> np.ndarray:
        """Returns the velocity that a member of a group wants. The leader keeps to the route, and the others beside."""
        if self._leader is None:
            # The axis has no front, so when the group turns back everyone turns where they are.
            if self._speed:
                turn = _wrapped(2 * (_bearing(on_route) - self._group_axis)) / 2
                self._group_axis += min(1, self._haste * seconds) * turn
            return on_route
        leader = self._leader
        position = position_in_group(self._plan.slot, leader.stance.position, leader._group_axis, self._world)
        wanted = leader._velocity + 1.2 * self._haste * (position - self.stance.position)
        return wanted * min(1, (1.3 * leader._speed + 0.3) / max(math.hypot(*wanted), 1e-6))

    def _room_for(self, other: np.ndarray) -> float:
        """The distance in metres to keep from the person who is at `other`."""
        if len(self._group) > 1 and any(math.dist(other, member.stance.position) < 1e-9 for member in self._group):
            return ROOM_IN_GROUP_M
        return ROOM_FOR_OTHERS_M


def _random_route(world: World, rng: np.random.Generator) -> list[np.ndarray]:
    """Draws a route of long crossings that starts clear of the drone. Each waypoint is the farthest of three."""
    starts = world.random_positions(rng, 50)
    route = [starts[np.argmax((np.linalg.norm(starts, axis=1) > _CLEAR_OF_START_M) & world.is_open(starts))]]
    for _ in range(5):
        choices = world.random_positions(rng, 3)
        route.append(choices[np.argmax(np.linalg.norm(choices - route[-1], axis=1))])
    return route


def _bearing(direction: np.ndarray) -> float:
    return float(np.arctan2(direction[1], direction[0]))


def _wrapped(angle: float) -> float:
    return (angle + np.pi) % (2 * np.pi) - np.pi
