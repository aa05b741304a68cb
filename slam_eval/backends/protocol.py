"""The protocol between Veilwing and a SLAM worker, over the socket that is the worker's standard input.

A worker is started with the arguments VOCABULARY SETTINGS SENSOR and sends READY once. Each REQUEST is followed by an
image in 8-bit grey and then, for `stereo`, the right one or, for `rgbd`, depth in metres as 32-bit floats. The worker
answers with one REPLY, and ends when the socket closes. All numbers are little-endian.

A worker that sends READY_FOR_IMU instead also gets, after the pixels, an IMU_COUNT and that many rows of
`veilwing.core.imu` as 64-bit floats.
"""

import struct

READY, READY_FOR_IMU = b"VWS1", b"VWI1"
IMU_COUNT = struct.Struct("<I")
PLUGIN_FAILED = 70  # the exit status of a worker whose last line of output names the cause
REQUEST = struct.Struct("<qii")  # time in microseconds, width, height
REPLY = struct.Struct("<B12d")  # status flags; the left camera's pose in the map, 3x4 by rows

# The status flags. A worker with nothing else to report can send a bool for whether it is tracking.
TRACKING = 1
LOOP_CLOSING_DEAD = 2
