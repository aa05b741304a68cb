"""What a scenario finds in the user's folders."""

import subprocess
import sys
from dataclasses import replace

import pytest

from scenarios.portraits import own_portraits
from veilwing import InputError, load_scenario


def test_the_users_own_package_of_scenarios_does_not_shadow_ours(tmp_path):
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios/__init__.py").touch()
    done = subprocess.run([sys.executable, "-m", "veilwing", "list"], cwd=tmp_path, capture_output=True, text=True)
    assert "lab-walk" in done.stdout, done.stderr


def test_an_empty_folder_of_portraits_is_not_taken_for_the_baked_cast(tmp_path):
    with pytest.raises(InputError, match="holds no pictures"):
        own_portraits(replace(load_scenario("desk"), portraits=tmp_path), None)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("'zed-vga', 5", "gps='false'", "gps is True or False"),
        ("at_most=0.02", "0.02", "Name each number"),
        ("Takeoff(1.4)", "Takeoff(1.4), Hover('5')", "Hover takes numbers"),
    ],
)
def test_a_slip_in_a_script_is_named(short_script, tmp_path, old, new, said):
    (tmp_path / "slip.py").write_text(short_script.read_text().replace(old, new))
    with pytest.raises(InputError, match=said):
        load_scenario(tmp_path / "slip.py")
