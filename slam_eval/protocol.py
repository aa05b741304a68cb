"""What passes between Veilwing and a SLAM worker, over the socket that is the worker's standard input.

The worker sends READY once. For each REQUEST, followed by the left and right images in 8-bit grey,
it sends one REPLY. It ends when the socket closes. All numbers are little-endian.
"""

import struct

READY = b"VWS1"
REQUEST = struct.Struct("<qii")  # time in microseconds, width, height
REPLY = struct.Struct("<?12d")  # whether it is tracking; the left eye's pose in the map, 3x4 by rows
