"""The twin: worlds, people, cameras, a quadrotor with its sensors, and a built-in autopilot."""
