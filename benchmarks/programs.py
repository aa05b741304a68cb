"""The small programs that `interfaces` runs with this checkout's Python and with that of commit 62d2e67."""

STEPS = 40

SHORT_FLIGHT = """
from veilwing import *
cast = [walker([(1.5, east)], facing=180) for east in (-0.5, 0.5)]
flight = [Takeoff(1.4), Hover(2), Land()]
scenario = Scenario(worlds.lab(), cast, flight, [ExposedFaces(at_most=1)], camera="zed-vga")
"""
RUN_FROM_PYTHON = "from veilwing import run; run('short.py', 'from-python')"
TEST = "def test_short(fly):\n    fly('short.py').assert_passed()\n"

# Each of these prints the seconds for one step or one frame.
GYM = f"""
import time, gymnasium, veilwing
env = gymnasium.make("veilwing/Patrol-v0", settings=["camera=zed-vga"])
env.reset(seed=0)
started = time.perf_counter()
for _ in range({STEPS}):
    env.step([0, -0.4, 0, 0.33])
print((time.perf_counter() - started) / {STEPS})
env.close()
"""
# The next two need names that 62d2e67 did not make public, and that have since moved.
ONBOARD = """
import sys, time, numpy, veilwing
if hasattr(veilwing, "load_anonymizer"):
    from veilwing.core.threads import single_threaded_libraries
    stream = veilwing.load_anonymizer(veilwing.AnonymizerConfig()).start(0)
else:
    from anonymizer.detection import detector_named
    from anonymizer.methods import method_named
    from anonymizer.pipeline import Anonymizer
    from veilwing_core.threads import one_thread_a_stage as single_threaded_libraries
    stream = Anonymizer(detector_named("yunet", None), method_named("semantic"), 0)
stored, times = dict(numpy.load(sys.argv[1])), []
with single_threaded_libraries():
    for time_us, images in zip(stored["times_us"].tolist(), stored["images"]):
        stream(veilwing.RawFrame(time_us, tuple(images)))
        times.append(time.perf_counter())
print(numpy.diff(times[1:]).mean())
"""
RENDER = """
import itertools, time, veilwing
if hasattr(veilwing, "load_anonymizer"):
    from veilwing.core.threads import single_threaded_libraries
    from veilwing.scenarios.rigs.twin import TwinRig
    from veilwing.scenarios.runner.simulated_flight import SimulatedFlight
    samples = lambda *arguments: SimulatedFlight(*arguments).samples()
else:
    from scenarios.flying import Flight
    from scenarios.twin_rig import TwinRig
    from veilwing_core.threads import one_thread_a_stage as single_threaded_libraries
    samples = lambda *arguments: Flight(*arguments).shots()
class TimedRig(TwinRig):
    def capture(self):
        started, frame = time.perf_counter(), super().capture()
        seconds.append(time.perf_counter() - started)
        return frame
scenario, seconds = veilwing.load_scenario("lab-walk"), []
with single_threaded_libraries():
    for _ in itertools.islice(samples(scenario, TimedRig(scenario, 0), 0), 100):
        pass
print(sum(seconds[1:]) / len(seconds[1:]))
"""
