import os
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from anonymizer.detection import Detector
from anonymizer.methods import method_named
from anonymizer.privacy.recognisers import FacePicture
from anonymizer.yunet import load_yunet
from sim.camera import studio_pictures
from sim.people.body import Body
from sim.people.figure import Figure
from sim.people.portrait import load_portraits


@pytest.fixture(scope="session", autouse=True)
def _as_on_a_new_machine(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VEILWING_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("VEILWING_MODELS", raising=False)
        yield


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
    return method_named("semantic")


@pytest.fixture(scope="session", params=["semantic", "proxy"])
def method(request):
    return method_named(request.param)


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
