"""Whole people: finding and tracking them, and the safety net for missed faces."""
