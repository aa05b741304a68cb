"""Choosing between ROS 1 and ROS 2."""

from __future__ import annotations

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Sequence

from veilwing.core.errors import RigError
from veilwing.hil.ros.node import Middleware


def open_middleware(
    version: str | None, remappings: Sequence[str] = (), name: str = "veilwing", packages: Sequence[str] = ()
) -> Middleware:
    """Joins the graph of ROS "1" or "2". By default it is `ROS_VERSION`, and else 1 only where rospy is found.

    `packages` are those whose messages the caller cannot do without.
    """
    version = version or os.environ.get("ROS_VERSION") or ("1" if find_spec("rospy") else "2")
    try:
        for package in packages:
            import_module(f"{package}.msg")
        if version == "1":
            from veilwing.hil.ros.ros1 import Ros1

            return Ros1(remappings)
        from veilwing.hil.ros.ros2 import Ros2

        return Ros2(remappings, name)
    except ModuleNotFoundError as error:
        raise RigError(
            f"ROS's {error.name} is not found. Source ROS's setup.bash, in a venv made with --system-site-packages."
        ) from error
