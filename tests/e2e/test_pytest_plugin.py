"""The example suite, as a project of its own."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MORE = """
def test_slam_keeps_its_keypoints(fly):
    result = fly("doorway.py", anonymizer="frosted:Frosted")
    result.assert_no_regression("baselines/doorway.json")
    assert result.metrics["keypoint_retention"].value < 0.1
    result.assert_passed()

def test_a_typo(fly):
    fly("doorway.py", anonymiser="blur")
"""


@pytest.mark.long
def test_a_suite_flies_side_by_side_skips_missing_rigs_and_explains_a_failure(tmp_path):
    project = shutil.copytree(Path(__file__).parents[2] / "examples/suite", tmp_path / "project")
    (project / "test_more.py").write_text(MORE)
    words = (
        "-n",
        "2",
        "-rs",
        "-k",
        "not (frosted or our_slam or keeps_its_distance)",
        "--veilwing-out=reports",
        "--veilwing-seed=3",
        "--veilwing-update-baselines",
    )
    environment = {name: value for name, value in os.environ.items() if not re.match("VEILWING_PX4|PYTEST", name)}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *words], cwd=project, env=environment, capture_output=True, text=True
    )
    assert "2 failed, 1 passed, 5 skipped" in done.stdout, done.stdout + done.stderr
    assert re.search(r"E +FAIL +keypoint_retention +expected >= 0.85 +actual 0\.0", done.stdout)
    assert Path(re.search(r"E +Report: (.*)", done.stdout)[1]).is_file()
    assert len(list(project.glob("reports/*/run-1/report.html"))) == 2
    assert '"seed": 3' in (project / "baselines/doorway.json").read_text()
    for said in ("Did you mean 'anonymizer'?", "needs PX4", "needs AirSim", "needs a board"):
        assert said in done.stdout
