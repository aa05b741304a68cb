import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import veilwing
from veilwing.anonymizer.privacy.exposure.raw_detail import raw_detail_share

NAME = "veilwing/Patrol-v0"


@pytest.mark.long
def test_it_passes_gymnasiums_check(short_script):
    with gymnasium.make(NAME, scenario=short_script, render_mode="rgb_array") as env:
        check_env(env.unwrapped)


@pytest.mark.long
def test_in_a_vector_env_actions_move_it_and_a_crash_ends_it(short_script):
    envs = gymnasium.make_vec(NAME, 2, "async", {"context": "spawn"}, scenario=short_script, anonymizer="none")
    _, info = envs.reset(seed=0)
    assert info["position"] == pytest.approx(np.array([[0, 0, -1.4]] * 2), abs=0.1)
    assert (info["faces_exposed"] == info["faces_seen"]).all() and info["faces_seen"].all()
    for _ in range(8):
        seen, reward, crashed, _, info = envs.step(np.array([[-0.5, 0, 0, 0.3], [0, 0, 1, 0]], np.float32))
    assert seen["state"][:, :3] == pytest.approx(info["position"], abs=0.1)
    assert info["position"][0, 0] < -0.6 and seen["state"][0, 8] > 0.3
    while not crashed.any() and info["seconds"][1] < 2.8:
        _, reward, crashed, _, info = envs.step(np.array([[0, 0, 0, 0], [0, 0, 1, 0]], np.float32))
    assert (crashed.tolist(), reward[1]) == ([False, True], -10)
    envs.close()


@pytest.mark.long
def test_in_one_process_each_env_of_a_vector_sees_what_it_would_alone(short_script):
    with closing(gymnasium.make_vec(NAME, 2, "sync", scenario=short_script, anonymizer="none")) as envs:
        envs.reset(seed=0)
        together = envs.step(np.zeros((2, 4), np.float32))[0]["left"]
    with gymnasium.make(NAME, scenario=short_script, anonymizer="none") as env:
        env.reset(seed=0)
        alone = env.step(np.zeros(4, np.float32))[0]["left"]
    assert [np.array_equal(each, alone) for each in together] == [True, False]


@pytest.mark.parametrize(("anonymizer", "is_raw"), [("semantic", False), ("none", True)])
def test_the_agent_sees_no_raw_face(short_script, captures, anonymizer, is_raw):
    """`none` is the control: the same check must find its raw faces."""

    def check(observation, info):
        raw, truth = captures[-1]
        views = [(0, observation["left"]), (1, observation["right"]), (0, env.render()[..., ::-1])]
        for eye, image in views:
            assert len(truth.sightings[eye]) == 2
            assert np.mean(image == raw.images[eye]) > 0.8  # so it is this frame that is compared
            for face in truth.sightings[eye]:
                area = slice(*face.box[1::2]), slice(*face.box[::2])
                assert (raw_detail_share(raw.images[eye][area], image[area], face.mask) > 0.1) == is_raw
        assert (info["faces_seen"], info["faces_exposed"]) == (4, 4 if is_raw else 0)

    with gymnasium.make(NAME, scenario=short_script, anonymizer=anonymizer, render_mode="rgb_array") as env:
        check(*env.reset(seed=0))
        observation, *_, info = env.step(np.zeros(4, np.float32))
        check(observation, info)


@pytest.mark.long
def test_the_manuals_example_runs_and_importing_us_does_not_load_gymnasium(tmp_path):
    example = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/gymnasium.md").read_text(), re.S)[1]
    script = "import sys, veilwing\nassert 'gymnasium' not in sys.modules\n" + example.replace("range(100)", "range(2)")
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


def test_people_are_ranged_by_the_anonymized_images(short_script):
    with gymnasium.make(NAME, scenario=short_script, settings=["camera_pitch=10"]) as env:
        env.reset(seed=0)
        observation, *_, info = env.step(np.zeros(4, np.float32))
    assert observation in env.observation_space and observation.slam_pose is None
    places = sorted((observation.position + person.position)[:2].tolist()[::-1] for person in observation.people)
    assert places == pytest.approx(info["people"][:, ::-1], abs=0.25)  # their fronts are nearer than their middles


@pytest.mark.long
def test_with_slam_and_faults_it_flies_without_gps_and_sees_the_last_frame_through_a_gap(short_script):
    options = {"settings": ["gps=false", "camera_hz=10"], "faults": [veilwing.DroppedFrames(at=1, seconds=0.25)]}
    with gymnasium.make(NAME, scenario=short_script, anonymizer="solid", slam="orbslam3", **options) as env:
        env.reset(seed=0)
        steps = [env.step(np.array([-0.3, 0, 0, 0], np.float32)) for _ in range(16)]
    observation, _, terminated, _, info = steps[-1]
    assert not terminated and observation.slam_pose.position == pytest.approx(info["position"], abs=0.1)
    assert info["position"][0] < -0.4 and 13 <= len({step[0].time_s for step in steps}) <= 14
