"""The built-in autopilot. It flies on noisy sensors and answers over MAVLink as PX4 does; it is not PX4."""
