"""Whole people: finding, tracking and redrawing them."""
