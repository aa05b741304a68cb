import numpy as np
import pytest

from veilwing import InputError, walker, worlds
from veilwing.sim.people.walking import Person

NEAR, FAR = np.array([2.0, 1.0, -3.0]), np.array([-5.0, 0, -9.0])


def after(person, seconds, drone):
    for _ in range(round(50 * seconds)):
        person.step(0.02, drone, [])
    return person.stance


@pytest.fixture
def person(figures):
    def make(route=((2, -1),), **habits):
        plan = walker(route, watches=False, facing=-90, keeps_off=0, **habits)
        return Person(plan, figures[0], worlds.plaza(), np.random.default_rng(0))

    return make


def test_someone_who_looks_up_stops_and_faces_the_drone_until_it_leaves(person):
    walking = person([(2, -1), (2, -6)], reacts="look_up", within=4)
    stance = after(walking, 3, NEAR)
    posed = walking.figure.posed(stance)
    to_drone = NEAR - posed.five_points.mean(axis=0)
    assert posed.gaze @ to_drone / np.linalg.norm(to_drone) > np.cos(np.radians(8))
    assert stance.position == pytest.approx([2, -1], abs=0.05)
    assert after(walking, 3, FAR).position[1] < -2.5


def test_someone_steps_aside_only_while_it_is_near(person):
    standing = person(reacts=["step_aside"], within=3.5)
    assert after(standing, 2, FAR).position == pytest.approx([2, -1])
    north, east = after(standing, 6, NEAR).position
    assert north == pytest.approx(2) and -3.5 < east < -2.2


def test_someone_on_the_phone_covers_their_face_and_then_goes_on(person):
    calling = person(reacts="cover_face", gesture="phone")
    stance = after(calling, 1.5, NEAR)
    assert (stance.gesture, stance.raised) == ("hide", 1)
    assert after(calling, 1, FAR).gesture == "phone"


def test_an_unknown_reaction_is_refused():
    with pytest.raises(InputError, match="Did you mean 'look_up'"):
        walker([(2, 0)], reacts="lookup")
