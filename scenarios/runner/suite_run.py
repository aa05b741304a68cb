"""Running a scenario from a pytest test, with assertions on its result."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from veilwing.core.errors import unknown_name
from veilwing.scenarios.experiments.regression.baselines import load_result, save_baseline
from veilwing.scenarios.experiments.regression.comparability import detector_difference
from veilwing.scenarios.experiments.regression.detection import regressions
from veilwing.scenarios.loading import built_in_scenarios, load_scenario
from veilwing.scenarios.report.comparison import comparison_summary
from veilwing.scenarios.report.formatting import number
from veilwing.scenarios.result import Result
from veilwing.scenarios.runner.options import RunOptions
from veilwing.scenarios.runner.run import run
from veilwing.scenarios.scenario import Scenario


@dataclass(frozen=True, kw_only=True, repr=False)
class SuiteRun(Result):
    """A run's result with assertion methods, as the pytest plugin returns it."""

    report: Path  # the path of report.html
    _beside: Path
    _updates_baselines: bool

    def __repr__(self) -> str:
        return f"<{self.scenario}, seed {self.seed}: {'passed' if self.passed else 'failed'}>"

    def assert_passed(self) -> None:
        """Raises AssertionError, with the table of criteria, unless every criterion passed."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(self.account())

    def assert_no_regression(self, baseline: Path | str) -> None:
        """Raises AssertionError if the run has regressed from `baseline`, a path relative to the test's folder.

        With --veilwing-update-baselines, the baseline is written instead.
        """
        __tracebackhide__ = True
        path = self._beside / baseline
        if self._updates_baselines:
            save_baseline(Result(**{each.name: getattr(self, each.name) for each in fields(Result)}), path)
        elif not path.exists():
            raise AssertionError(f"There is no baseline {path}. Write it with --veilwing-update-baselines.")
        else:
            before = load_result(path)
            found = regressions(before, self)
            message = f"{comparison_summary(before, self, found)}\nBaseline: {path}\nReport: {self.report}"
            if found:
                raise AssertionError(message)
            if detector_difference(before, self):
                warnings.warn(message, stacklevel=2)

    def account(self) -> str:
        """Returns a plain-text summary: the verdict, a row for each criterion, any problems and the report's path."""
        rows = [
            f"{'pass' if each.passed else 'FAIL'}  {each.metric:19} expected {each.expected:8} "
            f"actual {number(each.actual)}  {each.note or each.evidence}".rstrip()
            for each in self.criteria
        ]
        outcome = "passed" if self.passed else f"failed {', '.join(self.failed_metrics)}"
        head = f"{self.scenario}, seed {self.seed}, {outcome}"
        return "\n".join([head, *rows, *self.first_failures, *self.problems, f"Report: {self.report}"])


def run_for_test(
    scenario: Scenario | str | Path,
    settings: Sequence[str],
    options: dict[str, Any],
    beside: Path,
    out: Path,
    updates_baselines: bool,
) -> SuiteRun:
    """Runs a scenario for a test. `options` are fields of `RunOptions`, and `beside` is the test file's folder."""
    known = [each.name for each in fields(RunOptions)]
    for name in options.keys() - known:
        raise unknown_name("option", name, known)
    if not isinstance(scenario, Scenario):
        is_near = scenario not in built_in_scenarios() and (beside / scenario).is_file()
        scenario = load_scenario(beside / scenario if is_near else scenario)
    result = run(
        scenario.with_settings([settings] if isinstance(settings, str) else settings), out, RunOptions(**options)
    )
    return SuiteRun(**vars(result), report=out / "report.html", _beside=beside, _updates_baselines=updates_baselines)
