"""Scripts that bake the assets. They are not installed."""
