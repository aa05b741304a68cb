"""Metric titles and number formats, shared by the terminal output and the HTML reports."""

from __future__ import annotations

from veilwing.scenarios.scoring.estimates import Estimate

TITLES = {
    "recall_at_1": "Re-identified (Recall@1)",
    "recall_at_1_raw": "Re-identified when raw",
    "exposed_face_rate": "Faces left exposed",
    "body_recall_at_1": "Re-identified by the whole person",
    "body_recall_at_1_raw": "Re-identified by the whole person when raw",
    "exposed_head_rate": "Heads left exposed",
    "exposed_person_rate": "People left exposed",
    "face_rate": "Still look like faces",
    "keypoint_retention": "Keypoints retained",
    "keypoint_retention_static": "Keypoints retained on the static scene",
    "ate_m": "Trajectory error (m)",
    "rpe_m": "Relative pose error over 1 s (m)",
    "rotation_error_deg": "Rotation error (degrees)",
    "tracked_rate": "Frames tracked",
    "flight_error_m": "Distance from the plan (m)",
    "flight_completed": "Flight plan completed",
    "collisions": "Collisions",
    "filmed_s": "Time filmed (s)",
    "people_seen": "People who came into view",
    "nearest_person_m": "Distance to the nearest person (m)",
    "loss_to_landing_s": "From losing the link to landing (s)",
    "latency_ms": "Median latency (ms)",
    "latency_p95_ms": "95th percentile of latency (ms)",
    "missed_deadline_rate": "Frames late or skipped",
    "skipped_frame_rate": "Frames skipped for a newer one",
    "camera_hz": "Frames drawn a second",
    "late_sensor_rate": "Sensor steps sent late",
    "recall_at_1_any_face_attack": "Re-identified by any attack on the face",
    "recall_at_1_surroundings": "Re-identified by hair, ears and neck",
    "chance": "Chance",
    "smile_kept": "Smiling stays smiling",
    "neutral_kept": "Neutral stays neutral",
    "emotion_kept": "Same emotion, of seven",
    "pose_error_deg": "Pose error (degrees)",
    "realism_distance": "Realism distance",
    "flicker": "Flicker, against raw",
    "flicker_in_video": "Flicker in the video, against raw",
}


def number(value: float | None) -> str:
    """Formats a value with three decimals, or as "-" if it was not measured."""
    return "-" if value is None else f"{value:.3f}"


def interval(estimate: Estimate) -> str:
    """Formats a confidence interval as "low to high", or as an empty string if it is missing or has no width."""
    return "" if estimate.low == estimate.high else f"{number(estimate.low)} to {number(estimate.high)}"
