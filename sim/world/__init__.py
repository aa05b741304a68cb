"""Places to fly in."""
