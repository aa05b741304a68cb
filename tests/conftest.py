import os
import random
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import cv2
import pytest
from playwright.sync_api import sync_playwright
from support.hil_bench import Bench

from veilwing.anonymizer.detection.detector import Detector
from veilwing.anonymizer.detection.yunet import load_yunet
from veilwing.anonymizer.methods.factory import load_method
from veilwing.anonymizer.privacy.recognisers import FacePicture
from veilwing.scenarios.rigs.twin import TwinRig
from veilwing.sim.people.body import Body
from veilwing.sim.people.figure import Figure
from veilwing.sim.people.portrait import load_portraits
from veilwing.sim.sensors.studio import studio_pictures

# The text of all that scrolls sideways. A section scrolls by itself, so the page's own width tells nothing about it.
CUT_OFF = """() => {
    for (const each of document.querySelectorAll("details")) each.open = true;
    return [...document.querySelectorAll("html, section")]
        .filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.innerText.slice(0, 60));
}"""


def pytest_terminal_summary(terminalreporter):
    """On GitHub, lists the skipped tests on the job's page, so that a green job does not pass for all of them."""
    skipped = terminalreporter.stats.get("skipped", [])
    if skipped and (summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        lines = sorted(f"- `{report.nodeid}`: {report.longrepr[2]}\n" for report in skipped)
        with Path(summary).open("a") as file:
            file.writelines([f"### {len(lines)} tests were skipped\n", *lines])


@pytest.fixture(scope="session", autouse=True)
def _as_on_a_new_machine(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.getbasetemp()  # under xdist each worker's lies in the session's
        patch.setenv(
            "VEILWING_CACHE", str((folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "cache")
        )
        patch.delenv("GITHUB_STEP_SUMMARY", raising=False)
        patch.delenv("VEILWING_MODELS", raising=False)
        patch.delenv("ORT_DISABLE_TELEMETRY")
        yield


@pytest.fixture(autouse=True)
def _repeatable_entropy(monkeypatch):
    """Without a seed, new faces come from the system's entropy, and a test of them would fail now and then."""
    monkeypatch.setattr("numpy.random.bit_generator.randbits", random.Random(0).getrandbits)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("VEILWING_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the outside data; set VEILWING_DATA")
    return folder


@pytest.fixture(scope="session")
def detector():
    return Detector(load_yunet(None))


@pytest.fixture(scope="session")
def semantic():
    return load_method("semantic")


@pytest.fixture(scope="session", params=["semantic", "proxy"])
def method(request):
    return load_method(request.param)


@pytest.fixture(scope="session")
def figures():
    body = Body.load()
    return [Figure(body, portrait) for portrait in load_portraits()]


@pytest.fixture(scope="session")
def gallery(figures):
    return [FacePicture(*picture) for picture in studio_pictures(figures)]


@pytest.fixture
def photo(gallery):
    """A 192 x 256 picture with one face, about 85 px wide, centred at (96, 96)."""
    return cv2.copyMakeBorder(gallery[0].image, 0, 64, 0, 0, cv2.BORDER_REPLICATE)


@pytest.fixture(scope="session")
def veilwing(tmp_path_factory):
    """Runs the command line as a user would, away from the checkout."""
    elsewhere = tmp_path_factory.mktemp("elsewhere")

    def call(*words, **environment):
        command = [sys.executable, "-m", "veilwing", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, cwd=elsewhere, env=os.environ | environment)

    return call


@pytest.fixture(scope="session")
def short_script(tmp_path_factory):
    """A quick flight before two people who stand near."""
    path = tmp_path_factory.mktemp("scripts") / "hop.py"
    path.write_text(
        "from veilwing import *\n"
        "scenario = Scenario(worlds.lab(), [walker([(1.6, -0.6)]), walker([(1.6, 0.6)])], [Takeoff(1.4), Land()],\n"
        "    [ExposedFaces(at_most=0.02), TrajectoryError(at_most=0.05), FlightError(at_most=0.3)], 'zed-vga', 5)"
    )
    return path


@pytest.fixture(scope="session")
def hover_script(short_script):
    """The same, for long enough that things can go wrong. SLAM's error then depends on which frames were lost."""
    path = short_script.with_name("hover.py")
    script = short_script.read_text().replace("TrajectoryError(at_most=0.05), ", "")
    path.write_text(script.replace("Land()", "Hover(10), Land()").replace("0.02", "0.05"))
    return path


@pytest.fixture
def captures(monkeypatch):
    """Every frame that a twin in this process takes, rectified, with its ground truth."""
    taken, capture = [], TwinRig.capture

    def keeping(rig):
        raw, truth = capture(rig)
        taken.append((rig.rectifier(raw), truth))
        return raw, truth

    monkeypatch.setattr(TwinRig, "capture", keeping)
    return taken


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page, errors = browser.new_page(viewport={"width": 1380, "height": 860}), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


@pytest.fixture
def check_page(request):
    """Opens a report in Chromium. It must be light and dark, with whole pictures, show `text` as it is,
    and fit a phone's screen."""

    def check(path, text):
        page = request.getfixturevalue("page")
        page.goto(path.as_uri())
        assert text in page.locator("body").inner_text()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for width in (390, 1380):
            page.set_viewport_size({"width": width, "height": 860})
            assert page.evaluate(CUT_OFF) == [], f"at {width} px"
        for scheme, sign in (("light", 1), ("dark", -1)):
            page.emulate_media(color_scheme=scheme)
            style = page.evaluate("[(s = getComputedStyle(document.body)).backgroundColor, s.color]")
            ground, ink = (int(colour.split(",")[1]) for colour in style)
            assert sign * (ground - ink) > 150

    return check


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setenv("VEILWING_TOKEN", "a token for the tests")
    with Bench(tmp_path) as bench:
        yield bench


@pytest.fixture(scope="session")
def serving():
    """Runs `veilwing serve` on a free port, and gives that port."""

    @contextmanager
    def serve(*words):
        command = [sys.executable, "-m", "veilwing", "serve", *map(str, words), "--port", "0", "--px4-port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield int(server.stdout.readline().rpartition(":")[2])
            finally:
                server.terminate()
        assert server.returncode == 0

    return serve


def _named_by(variable):
    if not os.environ.get(variable):
        pytest.skip(f"needs the real program; set {variable}")
    return Path(os.environ[variable])


@pytest.fixture
def real_px4():
    return _named_by("VEILWING_PX4")


@pytest.fixture
def real_orbslam2():
    return _named_by("VEILWING_ORBSLAM2")
