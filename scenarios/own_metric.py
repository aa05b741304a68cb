"""`Metric`: a criterion on a figure that the user's own function computes from a flight's ground truth."""

from __future__ import annotations

import math
import traceback
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from typing_extensions import Self

from veilwing.core.errors import InputError
from veilwing.scenarios.criteria import Criterion
from veilwing.scenarios.report.formatting import TITLES
from veilwing.scenarios.scoring.estimates import Estimate, exact

if TYPE_CHECKING:
    from veilwing.scenarios.evidence.frame_table import TruthLog
    from veilwing.scenarios.scoring.flight_log import FlightOutcome

_BUILT_IN = (*TITLES, "independent_draws", "real_time_factor", "round_trip", "rpe_deg")


@dataclass(frozen=True)
class Metric(Criterion):
    """A limit on `function(log)`, which is reported as the metric `name`."""

    name: str
    function: Callable[[TruthLog], float | None] | None = field(repr=False)  # None in a replay, which has its value

    is_share = has_interval = False
    if_unmeasured = "its function gave no number"

    def __new__(cls, *unnamed: object, **named: object) -> Self:
        """Creates the instance. Its name and function may be given by position."""
        return object.__new__(cls)

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.isidentifier()):
            raise InputError(f"A Metric's name is one word, such as 'highest_m', and not {self.name!r}.")
        if self.name.startswith(_BUILT_IN):
            raise InputError(f"The name {self.name} is, or begins as, that of a built-in metric. Choose another.")
        if self.function is not None and not callable(self.function):
            raise InputError(f"Give the Metric {self.name} the function itself, without calling it.")
        super().__post_init__()

    @property
    def metric(self) -> str:  # type: ignore[override]
        """Its name in the report."""
        return self.name


def with_own_metrics(outcome: FlightOutcome, expect: Sequence[Criterion], log: TruthLog) -> FlightOutcome:
    """Calls each `Metric`'s function. Returns the outcome with the values, and a problem for each that failed."""
    metrics, problems = dict(outcome.metrics), list(outcome.problems)
    for name, function in {each.name: each.function for each in expect if isinstance(each, Metric)}.items():
        assert function is not None
        try:
            metrics[name] = _as_estimate(function(deepcopy(log)))
        except Exception as error:  # the user's code can raise anything, and the flight must not be lost
            line = traceback.extract_tb(error.__traceback__)[1]
            where = "" if line.filename == __file__ else f" at {Path(line.filename).name}, line {line.lineno}"
            metrics[name] = Estimate()
            problems.append(f"The metric {name} failed{where}: {type(error).__name__}: {error}")
    return replace(outcome, metrics=metrics, problems=problems)


def _as_estimate(value: Any) -> Estimate:
    if value is not None and not isinstance(value, (Real, np.bool_)):
        raise TypeError(f"it must return a number or None, and not a {type(value).__name__}")
    return exact(float(value)) if value is not None and math.isfinite(value) else Estimate()
