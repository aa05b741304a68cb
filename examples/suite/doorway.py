"""Two people wait by the drone while it hops."""

from veilwing import ExposedFaces, KeypointRetention, Land, Scenario, Takeoff, walker, worlds

scenario = Scenario(
    world=worlds.lab(),
    camera="zed-vga",
    camera_hz=4,
    cast=[walker(route=[(1.7, -0.6)]), walker(route=[(1.7, 0.6)])],
    flight=[Takeoff(1.4), Land()],
    expect=[ExposedFaces(at_most=0.05), KeypointRetention(at_least=0.85)],
)
