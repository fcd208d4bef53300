"""ROS 2 messages without ROS: the mutable dataclasses of `rosbags`, which a bag takes as they are.

No two messages share a part, so a test can alter one freely.
"""

import math
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_typestore

from pf_localization.geometry.se2 import FloatArray, Pose, wrap_angle, yaw_to_quaternion
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.simulator.scenario import Lidar

MAP_FRAME, ODOM_FRAME, BASE_FRAME = "map", "odom", "base_link"
LIDAR_HEIGHT = 0.2  # m above the base
MIN_RANGE = 0.05  # m

TYPESTORE = get_typestore(Stores.ROS2_HUMBLE)
_TYPES: dict[str, Any] = {
    name.rpartition("/")[2]: message_type
    for name, message_type in TYPESTORE.types.items()
    if name.startswith(("builtin_", "std_", "geometry_", "nav_", "sensor_", "tf2_"))
}


def header(stamp_ns: int, frame: str) -> Any:
    """std_msgs/Header."""
    return _TYPES["Header"](_TYPES["Time"](*divmod(stamp_ns, 10**9)), frame)


def stamp_of(message: Any) -> int:
    """The nanoseconds in a message's header."""
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)


def planar(pose: Any) -> Pose:
    """A level geometry_msgs/Pose as (x, y, yaw)."""
    yaw = 2 * math.atan2(pose.orientation.z, pose.orientation.w)
    return pose.position.x, pose.position.y, wrap_angle(yaw)


def _pose(pose: Pose) -> Any:
    rotation = _TYPES["Quaternion"](*yaw_to_quaternion(pose[2]))
    return _TYPES["Pose"](_TYPES["Point"](pose[0], pose[1], 0.0), rotation)


def pose_message(stamp_ns: int, pose: Pose) -> Any:
    """geometry_msgs/PoseStamped in the map frame."""
    return _TYPES["PoseStamped"](header(stamp_ns, MAP_FRAME), _pose(pose))


def initial_pose_message(stamp_ns: int, pose: Pose) -> Any:
    """geometry_msgs/PoseWithCovarianceStamped in the map frame, with a zero covariance."""
    with_covariance = _TYPES["PoseWithCovariance"](_pose(pose), np.zeros(36))
    return _TYPES["PoseWithCovarianceStamped"](header(stamp_ns, MAP_FRAME), with_covariance)


def map_message(grid: OccupancyGrid, stamp_ns: int = 0) -> Any:
    """nav_msgs/OccupancyGrid."""
    height, width = grid.cells.shape
    info = _TYPES["MapMetaData"](
        _TYPES["Time"](0, 0), grid.resolution, width, height, _pose(grid.origin)
    )
    return _TYPES["OccupancyGrid"](header(stamp_ns, MAP_FRAME), info, grid.cells.flatten())


def odometry_message(stamp_ns: int, pose: Pose, speed: float = 0.0, turn_rate: float = 0.0) -> Any:
    """nav_msgs/Odometry."""
    vector = _TYPES["Vector3"]
    twist = _TYPES["Twist"](vector(speed, 0.0, 0.0), vector(0.0, 0.0, turn_rate))
    return _TYPES["Odometry"](
        header(stamp_ns, ODOM_FRAME),
        BASE_FRAME,
        _TYPES["PoseWithCovariance"](_pose(pose), np.zeros(36)),
        _TYPES["TwistWithCovariance"](twist, np.zeros(36)),
    )


def _transform(stamp_ns: int, parent: str, child: str, pose: Pose) -> Any:
    rotation = _TYPES["Quaternion"](*yaw_to_quaternion(pose[2]))
    transform = _TYPES["Transform"](_TYPES["Vector3"](pose[0], pose[1], 0.0), rotation)
    return _TYPES["TransformStamped"](header(stamp_ns, parent), child, transform)


def tf_message(stamp_ns: int, pose: Pose, parent: str = ODOM_FRAME, child: str = BASE_FRAME) -> Any:
    """tf2_msgs/TFMessage with one planar transform."""
    return _TYPES["TFMessage"]([_transform(stamp_ns, parent, child, pose)])


def mountings_message(stamp_ns: int, lidars: tuple[Lidar, ...]) -> Any:
    """tf2_msgs/TFMessage that places each lidar on the base."""
    transforms = []
    for lidar in lidars:
        mounting = lidar.mounting_on_tf or lidar.mounting
        stamped = _transform(stamp_ns, BASE_FRAME, lidar.frame, mounting)
        stamped.transform.translation.z = LIDAR_HEIGHT
        x, y, z, w = yaw_to_quaternion(mounting[2])
        if lidar.pitch_on_tf:  # then about the lidar's own y axis
            cos, sin = math.cos(lidar.pitch / 2), math.sin(lidar.pitch / 2)
            x, y, z, w = -z * sin, w * sin, z * cos, w * cos
        if lidar.upside_down != lidar.mirrored:  # then half a turn about its own x axis
            x, y, z, w = w, z, 0.0 - y, 0.0 - x
        stamped.transform.rotation = _TYPES["Quaternion"](x, y, z, w)
        transforms.append(stamped)
    return _TYPES["TFMessage"](transforms)


def beam_angles(lidar: Lidar) -> FloatArray:
    """The beams' directions in the lidar's frame. A full circle does not repeat its first beam."""
    half = lidar.field_of_view / 2
    return np.linspace(-half, half, lidar.beams, endpoint=not math.isclose(half, math.pi))


def scan_message(stamp_ns: int, lidar: Lidar, angles: FloatArray, ranges: FloatArray) -> Any:
    """sensor_msgs/LaserScan."""
    return _TYPES["LaserScan"](
        header=header(stamp_ns, lidar.frame),
        angle_min=float(angles[0]),
        angle_max=float(angles[-1]),
        angle_increment=float(angles[1] - angles[0]),
        time_increment=lidar.sweep_time / lidar.beams,
        scan_time=1 / lidar.rate,
        range_min=MIN_RANGE,
        range_max=float(lidar.max_range),
        ranges=ranges.astype(np.float32),
        intensities=np.zeros(0, dtype=np.float32),
    )
