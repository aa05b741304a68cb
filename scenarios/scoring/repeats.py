"""Comparing repeated SLAM runs on raw and on anonymized frames. A study's report.json is `SlamStudy`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from scenarios.scoring.estimates import Estimate

FORMAT = 1
METRICS = ("ate_m", "rotation_error_deg", "tracked_rate", "keypoint_retention")


@dataclass(frozen=True)
class SlamRun:
    frames: str  # "raw" or "anonymized"
    ate_m: float | None
    rotation_error_deg: float | None
    tracked_rate: float
    keypoint_retention: float


@dataclass(frozen=True)
class Comparison:
    raw: Estimate
    anonymized: Estimate
    difference: Estimate  # anonymized less raw
    raw_spread: float | None  # the RMS difference between two raw runs


@dataclass(frozen=True)
class SlamStudy:
    format: int
    sequence: str
    seed: int
    rig: dict[str, str]  # what really ran
    frames: int
    frames_with_faces: int
    metrics: dict[str, Comparison]
    runs: list[SlamRun]
    problems: list[str]


def values_of(runs: Sequence[SlamRun], frames: str, metric: str) -> np.ndarray:
    return np.array([getattr(run, metric) for run in runs if run.frames == frames and getattr(run, metric) is not None])


def compared(runs: Sequence[SlamRun]) -> dict[str, Comparison]:
    metrics = {}
    for metric in METRICS:
        raw, anonymized = (values_of(runs, frames, metric) for frames in ("raw", "anonymized"))
        spread = float(np.sqrt(2 * raw.var(ddof=1))) if len(raw) > 1 else None
        metrics[metric] = Comparison(
            _sum_of_means(raw), _sum_of_means(anonymized), _sum_of_means(anonymized, -raw), spread
        )
    return metrics


def _sum_of_means(*samples: np.ndarray) -> Estimate:
    """With Student's 95% interval, on Welch's degrees of freedom."""
    sizes = np.array([len(each) for each in samples])
    if not sizes.all():
        return Estimate()
    value = float(sum(each.mean() for each in samples))
    if sizes.min() < 2:
        return Estimate(value, n=1)
    variances = np.array([each.var(ddof=1) for each in samples]) / sizes + 1e-40
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    half = float(special.stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))
    return Estimate(value, value - half, value + half, int(sizes.min()))
