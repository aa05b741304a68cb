"""What every rig must do, whoever draws its frames and whoever flies it."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from support.px4_build import STAND_IN, build_with

from veilwing import load_scenario, walker
from veilwing.hil.flight.mavlink_client import MavlinkClient
from veilwing.scenarios.rigs.factory import RigOptions, open_rig

pytestmark = pytest.mark.xdist_group("px4's ports")


@pytest.fixture(scope="module")
def airsim(serving, short_script):
    with serving(short_script) as port:
        yield f"127.0.0.1:{port}"


@pytest.mark.parametrize(
    ("sim", "autopilot"),
    [
        ("twin", "builtin"),
        ("twin", "px4"),
        ("twin", "pixhawk"),
        ("airsim", "builtin"),
        pytest.param("airsim", "pixhawk", marks=pytest.mark.long),
    ],
)
def test_a_rig_has_a_clock_an_autopilot_frames_and_their_truth(
    request, bench, detector, short_script, tmp_path, sim, autopilot
):
    options = {"sim": sim, "autopilot": autopilot}
    if sim == "airsim":
        options["airsim"] = request.getfixturevalue("airsim")
    if autopilot == "px4":
        options["px4"] = build_with(tmp_path / "px4", f'exec "{sys.executable}" "{STAND_IN}" "$@"')
    if autopilot == "pixhawk":
        options |= {"device": bench.board()[0], "onboard": "not called"}
    scenario = replace(load_scenario(short_script), cast=[walker([(3.3, 0.4)])])
    with open_rig(scenario, 0, None, RigOptions(**options), tmp_path) as rig:
        client, times = MavlinkClient(rig.link), [rig.time_us]
        for _ in client.set_parameters({"COM_OF_LOSS_T": 2.0}):
            rig.step()
            client.poll(rig.time_us)
            times.append(rig.time_us)
        frame, truth = rig.capture()
        frame = rig.rectifier(frame)
    assert client.parameters["COM_OF_LOSS_T"] == 2
    assert times == sorted(times) and times[0] < times[-1] == frame.time_us
    assert [(image.shape, image.dtype) for image in frame.images] == [((376, 672, 3), np.uint8)] * 2
    assert truth.left_eye.matrix() == pytest.approx((truth.body @ rig.camera.eyes[0]).matrix(), abs=1e-3)
    assert truth.body.position == pytest.approx([0, 0, 0], abs=0.01)
    assert truth.people == pytest.approx(np.array([[3.3, 0.4]]), abs=0.05)
    for image, [seen] in zip(frame.images, truth.sightings, strict=True):
        assert detector(image)[0].points == pytest.approx(seen.points, abs=4)
