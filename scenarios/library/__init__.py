"""The built-in scenarios: one script each."""
