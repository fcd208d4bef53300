"""What the Gazebo launch file and gazebo/check.py both need to know."""

import os
from collections.abc import MutableMapping
from pathlib import Path
from xml.etree import ElementTree

from pf_localization.geometry.se2 import Pose

LIDAR_FRAME = "robot/base_link/lidar"  # the sensor's scoped name, as ros_gz_bridge spells it


def isolate_gazebo(environment: MutableMapping[str, str]) -> dict[str, str]:
    """Confine Gazebo's own transport, which ROS's settings do not reach, to one run on loopback.

    Returns:
        The variables that were set, which another terminal needs in order to join.
    """
    variables = {}
    for prefix in ("GZ", "IGN"):  # Fortress reads the second
        environment.pop(f"{prefix}_RELAY", None)
        variables[f"{prefix}_IP"] = "127.0.0.1"
        variables[f"{prefix}_PARTITION"] = f"pf_localization_{os.getpid()}"
    environment.update(variables)
    return variables


def lidar_mounting(world: Path) -> tuple[Pose, float]:
    """The lidar's pose on the base, and its height in m, from the world's file."""
    text = ElementTree.parse(world).findtext(".//sensor[@name='lidar']/pose", "")
    x, y, height, _, _, yaw = map(float, text.split())
    return (x, y, yaw), height
