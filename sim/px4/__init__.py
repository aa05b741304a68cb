"""The user's own PX4 SITL: starting it, and the simulator link on which it flies in lockstep."""
