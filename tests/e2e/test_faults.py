"""Scheduled faults, the sensor and props, against what physics and geometry say."""

from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from veilwing import (
    DroppedFrames,
    GoTo,
    GpsLoss,
    Hover,
    InputError,
    Land,
    LateFrames,
    LinkLoss,
    Pillar,
    Takeoff,
    Turn,
    Wind,
    load_scenario,
    run,
    walker,
    worlds,
)
from veilwing.scenarios.loading import built_in_scenarios
from veilwing.scenarios.rigs.factory import RigOptions, open_rig
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.scenarios.runner.simulated_flight import SimulatedFlight
from veilwing.sim.people.portrait import load_portraits
from veilwing.sim.vehicle.airframe import load_airframe


@pytest.fixture
def samples(short_script):
    def fly(**changes):
        scenario = replace(load_scenario(short_script), **{"cast": [], "camera_hz": 1, **changes})
        with closing(TwinRig(scenario, 0)) as rig:
            return list(SimulatedFlight(scenario, rig, 0).samples())

    return fly


@pytest.mark.long
def test_it_leans_into_the_wind_as_far_as_drag_demands_and_lands_without_gps(samples):
    flown = samples(flight=[Takeoff(1.5), Hover(40), Land()], faults=[Wind(speed=6, bearing=90), GpsLoss(at=8)])
    frame = load_airframe()
    lean = np.arctan((frame.drag.linear_n_s_m * 6 + frame.drag.quadratic_n_s2_m2 * 36) / (frame.mass_kg * 9.81))
    assert -flown[7].truth.body.rotation[:2, 2] == pytest.approx([0, np.sin(lean)], abs=0.015)  # its thrust points east
    assert flown[11].truth.body.position[2] < -1.2 and len(flown) < 20


@pytest.mark.long
def test_a_fault_that_the_flight_never_reaches_is_a_problem(short_script, tmp_path):
    scenario = replace(load_scenario(short_script), cast=[], camera_hz=1, faults=[Wind(speed=1), GpsLoss(at=500)])
    assert [each for each in run(scenario, tmp_path).problems if "ended before" in each] == [
        "The flight ended before GpsLoss, due 500 s after lift-off."
    ]


@pytest.mark.long
def test_frames_are_dropped_and_overtaken_when_they_should_be(samples):
    faults = [DroppedFrames(at=0.25, seconds=0.3), LateFrames(at=0.75, seconds=0.4, delay=0.25), DroppedFrames(at=1.35)]
    flown = samples(camera_hz=10, faults=faults)
    tenths = [(sample.raw.time_us - flown[0].raw.time_us) // 100_000 for sample in flown]
    assert tenths == [0, 1, 2, *range(6, 14)]
    assert [tenth for tenth, sample in zip(tenths, flown) if sample.overtaken] == [10, 11]


@pytest.mark.long
def test_a_turn_goes_the_long_way_round_if_told_to(samples):
    flown = samples(flight=[Takeoff(1), Turn(-270, rate=90), Land()])
    headings = np.unwrap([np.arctan2(*sample.truth.body.rotation[1::-1, 0]) for sample in flown])
    assert np.degrees(headings[-1]) == pytest.approx(-270, abs=4)


@pytest.mark.long
def test_a_pitched_camera_sees_a_face_below_it_in_the_middle_and_a_pillar_hides_it(samples, figures):
    person = walker([(1.7, 0)], keeps_off=0, watches=False, facing=180, who=figures[0].name)
    flight = [Takeoff(figures[0].eye_height + 1.5 * np.tan(np.radians(30)) - 0.15), Hover(2), Land()]
    view = {
        "cast": [person],
        "flight": flight,
        "camera_pitch": 30,
        "faults": [DroppedFrames(seconds=3.5), DroppedFrames(at=4.5)],
    }
    [[seen], _] = samples(**view)[0].truth.sightings
    assert (seen.person, seen.points[:2, 1].mean()) == (0, pytest.approx(188, abs=12))
    assert samples(**view, world=worlds.lab().with_props(Pillar(1, 0)))[0].truth.sightings == [[], []]


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda _: Wind(speed=float("nan")), "Wind's speed is from 0 to 20"),
        (lambda _: LinkLoss(at="3"), "LinkLoss's at is from 0"),
        (lambda scenario: replace(scenario, faults=[Wind]), "faults must be a list"),
        (lambda scenario: scenario.with_settings(["noise=99"]), "noise is from 0 to 30"),
        (
            lambda scenario: replace(
                scenario, world=worlds.lab().with_props(Pillar(1, 0)), flight=[Takeoff(1), GoTo(2, 0), Land()]
            ),
            "clear of its props",
        ),
        (
            lambda scenario: TwinRig(replace(scenario, cast=[walker([(2, 0)], who="Ann")]), 0),
            "No portrait is called Ann",
        ),
        (
            lambda _: open_rig(
                load_scenario("link-loss"), 0, None, RigOptions(autopilot="pixhawk", device="a", onboard="b"), None
            ).__enter__(),
            "HIL session cannot",
        ),
    ],
)
def test_what_cannot_be_is_refused(short_script, make, said):
    with pytest.raises(InputError, match=said):
        make(load_scenario(short_script))


def test_the_library_loads_and_its_people_vary(figures):
    assert {load_scenario(name).world.name for name in built_in_scenarios()} == {
        "lab",
        "street",
        "street_at_dusk",
        "plaza",
        "yard",
        "corridor",
    }
    assert len(load_scenario("plaza-crowd").cast) == 30
    assert len({(portrait.age, portrait.glasses) for portrait in load_portraits()}) == 6
    assert np.ptp([figure.eye_height for figure in figures]) > 0.45


@pytest.mark.parametrize("world", [worlds.street, worlds.plaza])
@pytest.mark.long
def test_an_outdoor_world_gives_slam_enough_to_start_on(samples, world):
    [sample] = samples(world=world(), faults=[DroppedFrames(seconds=1.5), DroppedFrames(at=2.5)])
    assert len(cv2.ORB.create(1200).detect(sample.raw.images[0])) > 1000
