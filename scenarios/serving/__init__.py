"""What `veilwing serve` adds around a flight that an outside program flies: a score, and ROS 2 topics."""
