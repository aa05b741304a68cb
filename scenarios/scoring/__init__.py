"""From frames and ground truth to metrics. Nothing here draws."""
