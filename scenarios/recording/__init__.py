"""Lossless recordings of a run, for a replay and for ROS 2's tools."""
