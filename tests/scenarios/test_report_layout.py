"""A run's report: on a phone, and with nothing to show. `check_page` checks the width of every other kind of page."""

from dataclasses import replace

import pytest

from veilwing import Recall1, RunOptions, load_scenario, run


@pytest.mark.long
def test_every_verdict_and_figure_is_on_a_phones_screen(short_script, tmp_path, page, check_page):
    scenario = replace(load_scenario(short_script), name="a_long_name_" * 6, camera_hz=2)
    scenario = replace(scenario, expect=[*scenario.expect, Recall1(at_most=0.1)])
    run(scenario, tmp_path, RunOptions(anonymizer="none"))
    check_page(tmp_path / "report.html", scenario.name)
    page.set_viewport_size({"width": 390, "height": 844})
    verdicts = page.locator("td.pass, td.fail").all()
    assert len(verdicts) == 4
    for verdict in verdicts:
        box = verdict.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 390
    labels = "row => [...row.cells].slice(1).map(cell => getComputedStyle(cell, '::before').content)"
    assert verdicts[0].locator("..").evaluate(labels)[:3] == ['"Verdict"', '"Expected"', '"Actual"']


def test_a_report_says_so_when_slam_tracked_nothing(short_script, tmp_path):
    scenario = replace(load_scenario(short_script), cast=[], camera_hz=2)
    run(scenario, tmp_path, RunOptions(anonymizer="blank", slam="support.lost_slam:LostSlam"))
    page = (tmp_path / "report.html").read_text()
    assert "SLAM tracked 0% of the anonymized frames" in page
    assert "is - m" not in page and "<h2>Exposed faces" not in page
