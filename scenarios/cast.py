"""The people in a scenario run: their identities and their motion."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import compress, cycle, islice

import numpy as np

from veilwing.core.errors import InputError
from veilwing.scenarios.gallery import Gallery, photograph
from veilwing.scenarios.scenario import Scenario
from veilwing.sim.people.body import Body
from veilwing.sim.people.figure import Figure, PosedFigure
from veilwing.sim.people.portrait import Portrait, load_portraits
from veilwing.sim.people.skeleton import Stance
from veilwing.sim.people.walking import ROOM_FOR_OTHERS_M, Person
from veilwing.sim.people.wearables.attire import Attire

_PERIOD_US = 20_000

CastState = tuple[list[Stance], list[Stance]]  # everyone's stance now, and one period ago


def attires_of(scenario: Scenario) -> list[Attire]:
    """Returns the plain attire, and every other that someone in the scenario's cast has on."""
    return list(dict.fromkeys([Attire(), *(plan.attire for plan in scenario.cast)]))


class Cast:
    """A scenario's simulated people. `who` holds each person's index in `portraits`, which is also the gallery."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator, portraits: Sequence[Portrait] | None) -> None:
        """Draws faces from `portraits` if given, else from the packaged cast, which is in the gallery either way."""
        self._own_portraits, self._attires = portraits or [], [plan.attire for plan in scenario.cast]
        self.portraits = [*self._own_portraits, *load_portraits()]
        choices = len(self.portraits if portraits is None else portraits)
        if choices < len(scenario.cast):
            raise InputError(f"The cast has {len(scenario.cast)} people, but there are only {choices} portraits.")
        names = [portrait.name for portrait in self.portraits]
        for plan in scenario.cast:
            if plan.who not in (None, *names):
                raise InputError(f"No portrait is called {plan.who}. The names are such as {', '.join(names[:3])}.")
        named = {plan.who for plan in scenario.cast}
        drawn = (
            who for who in rng.choice(choices, len(scenario.cast), replace=False).tolist() if names[who] not in named
        )
        self.who: list[int] = [names.index(plan.who) if plan.who else next(drawn) for plan in scenario.cast]
        body = Body.load()
        self.people = [
            Person(plan, Figure(body, self.portraits[who], plan.attire), scenario.world, person_rng)
            for plan, who, person_rng in zip(scenario.cast, self.who, rng.spawn(len(self.who)))
        ]
        for number, plan in enumerate(scenario.cast):
            if plan.slot:
                if number == 0 or scenario.cast[number - 1].slot != plan.slot - 1:
                    raise InputError(f"Person {number + 1} is apart from their group. Put a group in the cast whole.")
                self.people[number].follow(self.people[number - plan.slot])
        self._moved_us: int | None = None
        self._earlier_stances: list[Stance] = []  # one period ago

    @property
    def positions(self) -> np.ndarray:
        """The people's (north, east) positions in metres, shaped (n, 2)."""
        return np.reshape([person.stance.position for person in self.people], (-1, 2))

    @property
    def state(self) -> CastState:
        """A copy of all that rendering needs, which another `Cast` of the same scenario and seed can be given."""
        return deepcopy(([person.stance for person in self.people], self._earlier_stances))

    @state.setter
    def state(self, state: CastState) -> None:
        stances, self._earlier_stances = state
        for person, stance in zip(self.people, stances):
            person.stance = stance

    def start_people(self, time_us: int) -> None:
        """Starts the people's motion at `time_us`. Until then `advance` does nothing."""
        self._moved_us = time_us

    def advance(self, time_us: int, drone: np.ndarray) -> None:
        """Advances the people to `time_us` in 20 ms steps. `drone` is the vehicle's NED position."""
        while self._moved_us is not None and self._moved_us + _PERIOD_US <= time_us:
            self._moved_us += _PERIOD_US
            positions = self.positions
            self._earlier_stances = [replace(each.stance, position=at) for each, at in zip(self.people, positions)]
            near = np.linalg.norm(positions[:, None] - positions, axis=2) < 1.2 * ROOM_FOR_OTHERS_M
            for person, row in zip(self.people, near):
                others = [other.stance.position for other in compress(self.people, row) if other is not person]
                person.step(_PERIOD_US / 1e6, drone, others)

    def posed(self) -> list[PosedFigure]:
        """Returns each person's figure in its current stance, ready to render."""
        return [person.figure.posed(person.stance) for person in self.people]

    def motion(self, posed: Sequence[PosedFigure]) -> list[np.ndarray]:
        """Returns the keypoints of each figure from `posed` with their velocities, as `Motion.people` holds them."""
        moving = []
        for person, figure, earlier in zip(self.people, posed, self._earlier_stances):
            now = np.vstack([figure.joints, figure.five_points])
            moving.append(np.hstack([now, (now - person.figure.keypoints(earlier)) * 1e6 / _PERIOD_US]))
        return moving

    def gallery(self, dressed: bool = True) -> Gallery:
        """Photographs everyone in `portraits`. Without `dressed`, which takes time, all are in plain clothes.

        The cast wear what they wear in the scene. The others wear the same in turn, or a vest alone would name someone.
        """
        worn = self._attires if dressed and self._attires else [Attire()]
        attires = list(islice(cycle(worn), len(self.portraits)))
        for who, attire in zip(self.who, worn if dressed else []):
            attires[who] = attire
        return photograph(self._own_portraits, attires)
