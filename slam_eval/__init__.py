"""ORB-SLAM in worker processes, and what anonymizing costs it."""
