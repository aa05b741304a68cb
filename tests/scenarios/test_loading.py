"""What a scenario finds in the user's folders."""

import subprocess
import sys
from dataclasses import replace

import pytest

from veilwing import AnonymizerConfig, InputError, load_anonymizer, load_scenario
from veilwing.scenarios.portraits import own_portraits


def test_a_users_own_packages_may_be_named_as_our_sub_packages(tmp_path):
    names = ["anonymizer", "hil", "scenarios", "sim", "slam_eval"]
    for name in names:
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("OWNER = 'user'")
    (tmp_path / "test_own.py").write_text(
        f"import {', '.join(names)}\n"
        "from veilwing import load_scenario\n"
        "def test_both(fly):\n"
        f"    assert {{each.OWNER for each in ({', '.join(names)})}} == {{'user'}}\n"
        "    assert load_scenario('lab-walk').name == 'lab-walk'\n"
    )
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout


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


def test_one_setting_need_not_be_in_a_list():
    assert load_scenario("desk").with_settings("camera=zed-vga").camera == "zed-vga"


def test_a_script_that_is_named_without_its_ending_is_suggested(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_patrol.py").touch()
    with pytest.raises(InputError, match=r"Did you mean the script my_patrol\.py"):
        load_scenario("my_patrol")


def test_a_plug_in_that_is_named_by_its_file_is_told_its_module():
    with pytest.raises(InputError, match="as in frosted:Frosted"):
        load_anonymizer(AnonymizerConfig(method="frosted.py:Frosted"))
