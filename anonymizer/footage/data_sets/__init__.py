"""Folders of frames, as SLAM data sets are stored."""
