"""Real cameras: reading them, and making rectified pairs of what they give."""
