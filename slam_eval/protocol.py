"""What passes between Veilwing and a SLAM worker, over the socket that is the worker's standard input.

A worker is started with the words VOCABULARY SETTINGS SENSOR, and sends READY once. Each REQUEST is followed by an
image in 8-bit grey and then, for `stereo`, the right one or, for `rgbd`, depth in metres as 32-bit floats. The worker
answers with one REPLY, and ends when the socket closes. All numbers are little-endian.
"""

import struct

READY = b"VWS1"
REQUEST = struct.Struct("<qii")  # time in microseconds, width, height
REPLY = struct.Struct("<?12d")  # whether it is tracking; the left eye's pose in the map, 3x4 by rows
