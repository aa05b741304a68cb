"""Scenario scripts, and all that joins the twin, the anonymizer, the pilot and SLAM."""
