"""Frames in, frames with new faces out."""
