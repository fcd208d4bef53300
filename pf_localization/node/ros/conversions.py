"""Builds ROS messages from the localizer's values."""

import array

from builtin_interfaces.msg import Time
from geometry_msgs import msg as geometry
from nav_msgs import msg as navigation
from std_msgs.msg import Header

from pf_localization.geometry.se2 import Pose, yaw_to_quaternion
from pf_localization.maps.grid import OccupancyGrid

LAST_SECOND = 2**31 - 1  # that a stamp can hold


def to_time(stamp_ns: int) -> Time:
    seconds, nanoseconds = divmod(int(stamp_ns), 10**9)
    return Time(sec=max(-LAST_SECOND, min(seconds, LAST_SECOND)), nanosec=nanoseconds)


def to_header(frame: str, stamp_ns: int) -> Header:
    return Header(stamp=to_time(stamp_ns), frame_id=frame.lstrip("/"))


def to_quaternion(yaw: float) -> geometry.Quaternion:
    x, y, z, w = yaw_to_quaternion(yaw)
    return geometry.Quaternion(x=x, y=y, z=z, w=w)


def to_pose(pose: Pose) -> geometry.Pose:
    position = geometry.Point(x=float(pose[0]), y=float(pose[1]))
    return geometry.Pose(position=position, orientation=to_quaternion(pose[2]))


def to_transform(header: Header, child_frame: str, pose: Pose) -> geometry.TransformStamped:
    translation = geometry.Vector3(x=float(pose[0]), y=float(pose[1]))
    transform = geometry.Transform(translation=translation, rotation=to_quaternion(pose[2]))
    return geometry.TransformStamped(header=header, child_frame_id=child_frame, transform=transform)


def to_map(header: Header, grid: OccupancyGrid) -> navigation.OccupancyGrid:
    height, width = grid.cells.shape
    info = navigation.MapMetaData(
        map_load_time=header.stamp,
        resolution=float(grid.resolution),
        width=width,
        height=height,
        origin=to_pose(grid.origin),
    )
    # An array.array is taken as it is; any other sequence is checked cell by cell.
    data = array.array("b", grid.cells.tobytes())
    return navigation.OccupancyGrid(header=header, info=info, data=data)
