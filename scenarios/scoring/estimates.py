"""Estimates with 95% confidence intervals that allow for clustered samples."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_Z = 1.96
# A handful of people cannot show how alike one person's sightings are, so at least this much is assumed.
_LEAST_CORRELATION = 0.1


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% confidence interval and sample size. `value` is None if nothing could be measured."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0


def exact(value: float, n: int = 1) -> Estimate:
    """Returns an estimate without sampling error, whose interval has zero width."""
    return Estimate(float(value), float(value), float(value), n)


def grouped_rate(hits: ArrayLike, groups: ArrayLike) -> Estimate:
    """Wilson's interval, on the sample size divided by Kish's design effect."""
    hits = np.asarray(hits, float)
    if not len(hits):
        return Estimate()
    sums, sizes = _by_group(hits, groups)
    n, rate, count = len(hits), hits.mean(), len(sizes)
    size = (sizes**2).sum() / n
    effect = 1 + (size - 1) * (_LEAST_CORRELATION if count > 1 else 1)
    if 0 < rate < 1 and count > 1:
        effect = max(effect, count / (count - 1) * ((sums - rate * sizes) ** 2).sum() / (n * rate * (1 - rate)))
    return wilson(rate, n / effect, n)


def wilson(rate: float, effective: float, n: int) -> Estimate:
    """Wilson's interval for a rate among `n` samples that are worth `effective` independent ones."""
    pull = _Z**2 / effective
    middle, half = (rate + pull / 2) / (1 + pull), np.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return Estimate(float(rate), float(np.clip(middle - half, 0, rate)), float(np.clip(middle + half, rate, 1)), n)


def effective_size(rate: Estimate) -> float:
    """The inverse of `wilson`: the number of independent samples that gives this interval."""
    assert rate.value is not None and rate.low is not None and rate.high is not None
    of_bounds = rate.low * rate.high + (1 - rate.low) * (1 - rate.high)
    return _Z**2 / ((rate.value**2 + (1 - rate.value) ** 2) / of_bounds - 1)


def grouped_ratio(parts: ArrayLike, wholes: ArrayLike, groups: ArrayLike) -> Estimate:
    """The sum of `parts` over the sum of `wholes`, with a bootstrap over whole groups."""
    if not np.sum(wholes):
        return Estimate()
    part, whole = _by_group(parts, groups)[0], _by_group(wholes, groups)[0]
    part, whole = part[whole > 0], whole[whole > 0]
    draws = np.random.default_rng(0).integers(len(part), size=(1000, len(part)))
    low, high = np.quantile(part[draws].sum(axis=1) / whole[draws].sum(axis=1), (0.025, 0.975))
    value = float(part.sum() / whole.sum())
    return Estimate(value, min(float(low), value), max(float(high), value), int(whole.sum()))


def grouped_rms(errors: ArrayLike, groups: ArrayLike) -> Estimate:
    """Returns the root mean square of `errors`, with a bootstrap interval over whole groups."""
    squared = grouped_ratio(np.square(errors), np.ones_like(errors), groups)
    value, low, high = (None if x is None else x**0.5 for x in (squared.value, squared.low, squared.high))
    return Estimate(value, low, high, squared.n)


def _by_group(values: ArrayLike, groups: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    index = np.unique(groups, return_inverse=True)[1]
    return np.bincount(index, np.asarray(values, float)), np.bincount(index)
