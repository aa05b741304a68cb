"""How figures are written, the same in the terminal and on the page."""

from __future__ import annotations

from scenarios.scoring.estimates import Estimate

TITLES = {
    "recall_at_1": "Re-identified (Recall@1)",
    "recall_at_1_raw": "Re-identified on raw frames",
    "exposed_face_rate": "Faces left exposed",
    "face_rate": "Still look like faces",
    "keypoint_retention": "Keypoints retained",
    "ate_m": "Trajectory error (m)",
    "tracked_rate": "Frames tracked",
    "flight_error_m": "Distance from the plan (m)",
}


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def interval(estimate: Estimate) -> str:
    return "" if estimate.low == estimate.high else f"{number(estimate.low)} to {number(estimate.high)}"
