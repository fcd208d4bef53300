"""What the tests of the node read from it, and ask of it."""

import math

from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

NODE = "pf_localization_node"


def planar(position, rotation):
    return (position.x, position.y, 2 * math.atan2(rotation.z, rotation.w))


def corrections(tf):
    """The map→odom transforms in a recording of /tf."""
    return [each for message in tf for each in message.transforms if each.header.frame_id == "map"]


def values(diagnostics):
    return {entry.key: entry.value for entry in diagnostics[-1].status[0].values}


def set_parameter(rig, name, value):
    request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
    return rig.call(SetParameters, "pf_localization/set_parameters", request).results[0]


def start_of(drive):
    """The parameters that give the node the drive's true start."""
    x, y, yaw = drive.true_pose(0)
    pose = {"initial_pose_x": x, "initial_pose_y": y, "initial_pose_yaw": yaw}
    return {"set_initial_pose": True, **pose}
