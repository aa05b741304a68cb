"""The station's page in a real Chromium, flying the twin."""

import json
import re
import signal
import urllib.request
from urllib.error import HTTPError

import numpy as np
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from veilwing.anonymizer.footage.video.reader import VideoReader

expect.set_options(timeout=60_000)


def press(page, button, answer):
    page.get_by_role("button", name=button, exact=True).click()
    expect(page.locator("#answers li").first).to_have_text(re.compile(f"^{button}: .*{answer}"))


@pytest.mark.long
def test_the_page_flies_the_twin_and_a_lost_station_ends_in_the_failsafe(bench, page, short_script, tmp_path):
    usb, telem2 = bench.board()
    onboard = bench.onboard(
        telem2, '[failsafe]\nstation_lost = "return"\n[patrol]\npoints = [[-0.4, 0.2, 1.5], [-0.4, -0.2, 1.5]]'
    )
    page.goto(bench.station(onboard))
    rig = "--autopilot", "pixhawk", "--device", usb, "--onboard", onboard
    session = bench.start("run", short_script, *rig, "--station-flies", "--out", ".")
    expect(page.locator("#stale")).to_be_hidden()
    expect(page.locator("#pace")).to_have_text(re.compile(r"frames/s · latency \d+ ms"))

    press(page, "Take off", "not armed")
    press(page, "Arm", "accepted, and is armed")
    press(page, "Take off", "is in Offboard")
    expect(page.locator("#telemetry")).to_have_text(re.compile(r"Height1\.[45].*SLAMtracking"))
    page.get_by_role("button", name="Record").click()
    page.get_by_label("North").fill("30")
    press(page, "Go to", "north 30.00 m is outside the fence")
    page.get_by_label("North").fill("-0.45")
    press(page, "Go to", "follows")
    expect(page.locator("#telemetry")).to_have_text(re.compile(r"north -0\.4"))
    press(page, "Patrol", "follows")
    press(page, "Hold", "follows")
    page.get_by_role("button", name="Stop recording").click()
    expect(page.locator("#note")).to_contain_text("Saved")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.wait_for_timeout(300)
        page.screenshot(path=tmp_path / f"{scheme}.png")
    [recording] = tmp_path.glob("station/recordings/*.mp4")
    assert {frame.images[0].shape for frame in VideoReader(recording)} == {(376, 1344, 3)}

    bench.processes["station"].kill()
    expect(page.locator("#link")).to_contain_text("The station has stopped")
    assert session.wait() == 1, bench.log("run")  # its FlightError cannot be measured without a plan
    assert "return, because the station was lost" in bench.log("onboard")
    assert np.loadtxt(tmp_path / "run/trajectory-truth.tum")[-1, 1:4] == pytest.approx([0, 0, -0.15], abs=0.3)
    assert "the station flew" in json.loads((tmp_path / "run/report.json").read_text())["caveats"]["flight_error_m"]


@pytest.mark.long
def test_a_page_and_a_station_that_restart_in_flight_show_the_flight_so_far(bench, page, short_script, tmp_path):
    usb, telem2 = bench.board()
    onboard = bench.onboard(telem2, '[failsafe]\nstation_lost = "hold"\nstation_lost_s = 2')
    page.goto(bench.station(onboard))
    expect(page.locator("#link")).to_have_text("Connected, HIL")
    press(page, "Arm", "no HIL session is running")
    page.get_by_role("button", name="Record").click()
    expect(page.locator("#note")).to_have_text("Not recording: there is no video.")
    expect(page.locator("#record")).to_have_text("Record")

    rig = "--autopilot", "pixhawk", "--device", usb, "--onboard", onboard, "--set", "camera_hz=2"
    bench.start("run", short_script, *rig, "--station-flies", "--out", ".")
    expect(page.locator("#stale")).to_be_hidden()
    press(page, "Arm", "accepted, and is armed")
    press(page, "Take off", "is in Offboard")
    expect(page.locator("#telemetry")).to_have_text(re.compile(r"Height1\.[45]"))
    page.get_by_label("North").fill("-0.75")
    press(page, "Go to", "follows")
    expect(page.locator("#telemetry")).to_have_text(re.compile(r"north -0\.7"))

    def expect_the_flight_so_far(east):
        expect(page.locator("#answers li")).to_have_text([re.compile(each) for each in answers])
        assert [page.get_by_label(name).input_value() for name in ("North", "East")] == ["-0.75", east]
        north = np.array(page.evaluate("tracks.position.map(point => point[0])"))
        assert len(north) > 10 and north[0] == pytest.approx(0, abs=0.15) and north.min() < -0.6

    answers = ["^Go to", "^Take off", "^Arm.*is armed"]
    page.get_by_label("East").fill("0.25")  # chosen, and not yet sent
    page.reload()
    expect_the_flight_so_far(east="0.25")
    expect(page.locator("#stale")).to_be_hidden()  # the reloaded page has had its first picture

    station = bench.processes["station"]
    station.send_signal(signal.SIGSTOP)  # as when the network is gone: nothing arrives, and nothing closes
    try:
        expect(page.locator("#stale")).to_have_text(re.compile(r"This picture is [4-9] s old"))
        expect(page.locator("#stale")).to_be_visible()
        expect(page.locator("#link")).to_have_text("The station does not answer.")
        expect(page.locator("#telemetry")).to_have_text("Stateunknown")
        page.screenshot(path=tmp_path / "stale.png")
    finally:
        station.kill()
    page.goto(bench.station(onboard))
    answers.insert(0, "^Hold")
    expect_the_flight_so_far(east="0")
    expect(page.get_by_role("alert")).to_have_text("The companion commanded Hold, because the station was lost.")
    expect(page.locator("#stale")).to_be_hidden()
    page.screenshot(path=tmp_path / "restarted.png")
    press(page, "Land", "is in Land")
    expect(page.locator("#telemetry")).to_contain_text("Disarmed")


def test_the_page_and_its_commands_need_the_token_and_the_origin(bench):
    address = bench.station(bench.onboard())
    origin, token = address.split("/?")
    assert origin.startswith("http://127.0.0.1:")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert "frame-ancestors 'none'" in opener.open(address).headers["Content-Security-Policy"]
    with pytest.raises(HTTPError, match="403"):
        opener.open(f"{origin}/?token=%C3%A9")
    live = origin.replace("http", "ws") + "/live?"
    for query, sender in ((token, "http://elsewhere.example"), (token, "null"), ("token=guess", origin)):
        with pytest.raises(InvalidStatus, match="403"), connect(live + query, origin=sender, proxy=None):
            pass
    with connect(live + token, origin=origin, proxy=None) as socket:
        socket.send('{"type": "Command", "order": "arm"}')
        assert next(news for news in map(json.loads, socket) if news["type"] == "Answer")["accepted"] is False
