"""Reading and checking the small fields of messages."""

import math
from typing import Any

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry import se3
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.limits import MAX_COORDINATE
from pf_localization.maps.grid import OccupancyGrid, check_map_size

Message = Any  # an rclpy or rosbags object


def frame_name(name: str) -> str:
    """ROS 1 wrote frames with a leading slash."""
    return name.lstrip("/")


def stamp_ns(header: Message) -> int:
    return int(header.stamp.sec) * 1_000_000_000 + int(header.stamp.nanosec)


def read_transform(position: Message, rotation: Message) -> se3.Transform:
    """From a Pose's or a Transform's two parts. A rounded quaternion is normalized."""
    x, y, z = position.x, position.y, position.z
    a, b, c, w = rotation.x, rotation.y, rotation.z, rotation.w
    if not math.hypot(x, y, z) < MAX_COORDINATE:
        raise LocalizationError(f"the position ({x:.3g}, {y:.3g}, {z:.3g}) is not usable")
    norm = math.hypot(a, b, c, w)
    if not 0.5 < norm < 2:
        raise LocalizationError(f"the quaternion has length {norm:.3g}, not 1")
    return (x, y, z, a / norm, b / norm, c / norm, w / norm)


def read_covariance(values: Message) -> FloatArray:
    """The x, y and yaw part of a pose's 6 by 6 covariance."""
    planar = np.ix_((0, 1, 5), (0, 1, 5))
    return np.asarray(values, dtype=np.float64).reshape(6, 6)[planar]


def read_pose(message: Message, wanted_frame: str) -> tuple[Pose, FloatArray]:
    """The planar pose and covariance of a PoseWithCovarianceStamped."""
    frame = frame_name(message.header.frame_id)
    if frame not in (wanted_frame, ""):
        raise LocalizationError(f"it is in the frame {frame!r}, not {wanted_frame!r}")
    given = message.pose.pose
    pose = se3.to_plane(read_transform(given.position, given.orientation))
    return pose, read_covariance(message.pose.covariance)


def read_map(message: Message) -> OccupancyGrid:
    """From a nav_msgs/OccupancyGrid."""
    info = message.info
    check_map_size(info.width, info.height)
    if len(message.data) != info.width * info.height:
        raise LocalizationError(
            f"it has {len(message.data)} cells, not {info.width} x {info.height}"
        )
    position, turn = info.origin.position, info.origin.orientation
    if turn.x == turn.y == turn.z == turn.w == 0:  # publishers often leave it unset
        origin = (position.x, position.y, 0.0)
    else:
        origin = se3.to_plane(read_transform(position, turn))
    cells = np.asarray(message.data, dtype=np.int8).reshape(info.height, info.width)
    return OccupancyGrid(cells, float(info.resolution), origin)
