"""Publishes what only RViz needs: the path, the state as text, and a search's candidates."""

import math
from collections import deque

import numpy as np
from geometry_msgs.msg import PoseStamped, Vector3
from nav_msgs.msg import Path
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from pf_localization.geometry.se2 import IDENTITY, Pose, is_near
from pf_localization.inputs.result import Result
from pf_localization.localizer.estimate import State
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.node.ros.conversions import to_header, to_pose
from pf_localization.node.ros.endpoints import Endpoints, reliable

PERIOD = 0.5  # s
PATH_STEP = 0.1  # m between the path's poses
PATH_POSES = 1000
PATH_BREAK = 3.0  # m; after a longer jump the path starts anew
COLOURS = {
    State.WAITING: ColorRGBA(r=0.4, g=0.4, b=0.4, a=1.0),
    State.SEARCHING: ColorRGBA(r=0.95, g=0.55, b=0.0, a=1.0),
    State.TRACKING: ColorRGBA(r=0.0, g=0.6, b=0.2, a=1.0),
    State.LOST: ColorRGBA(r=0.9, g=0.1, b=0.1, a=1.0),
}


class Visualization:
    """`localization_path` and `localization_markers`, built only for a listener."""

    def __init__(self, endpoints: Endpoints) -> None:
        self._path_publisher = endpoints.publisher(Path, "localization_path", reliable(1))
        self._markers = endpoints.publisher(MarkerArray, "localization_markers", reliable(1))
        self._path: deque[PoseStamped] = deque(maxlen=PATH_POSES)
        self._pose: Pose | None = None  # the path's last
        self._candidates: tuple[Pose, ...] = ()
        self._stamp_ns = 0
        self._next = -math.inf

    def record(self, result: Result, frame: str) -> None:
        """Take note of one scan's result."""
        self._stamp_ns, self._candidates = result.stamp_ns, result.estimate.candidates
        pose, last = result.estimate.pose, self._pose
        if pose is None or (last and is_near(pose, last, PATH_STEP, math.pi)):
            return
        if last and not is_near(pose, last, PATH_BREAK, math.pi):
            self._path.clear()
        self._pose = pose
        self._path.append(PoseStamped(header=to_header(frame, result.stamp_ns), pose=to_pose(pose)))

    def publish(self, state: State, grid: OccupancyGrid | None, frame: str, now: float) -> None:
        if now < self._next:
            return
        self._next = now + PERIOD
        header = to_header(frame, self._stamp_ns)
        if self._path_publisher.get_subscription_count():
            self._path_publisher.publish(Path(header=header, poses=list(self._path)))
        if self._markers.get_subscription_count():
            candidates = self._candidates if state in (State.SEARCHING, State.LOST) else ()
            markers = [
                Marker(header=header, action=Marker.DELETEALL),
                _label(header, state, self._pose or _centre(grid)),
                *(_arrow(header, index, pose) for index, pose in enumerate(candidates)),
            ]
            self._markers.publish(MarkerArray(markers=markers))


def _centre(grid: OccupancyGrid | None) -> Pose:
    if grid is None:
        return IDENTITY
    x, y = grid.to_map(np.array([grid.cells.shape[::-1]]) / 2)[0]
    return (x, y, 0.0)


def _label(header: Header, state: State, pose: Pose) -> Marker:
    label = Marker(header=header, ns="state", type=Marker.TEXT_VIEW_FACING, text=state.value)
    label.pose = to_pose((pose[0], pose[1] + 0.8, 0.0))
    label.pose.position.z = 0.5
    label.scale.z = 0.5  # m, the height of a capital
    label.color = COLOURS[state]
    return label


def _arrow(header: Header, index: int, pose: Pose) -> Marker:
    return Marker(
        header=header,
        ns="candidates",
        id=index,
        type=Marker.ARROW,
        pose=to_pose(pose),
        scale=Vector3(x=0.8, y=0.12, z=0.12),
        color=COLOURS[State.SEARCHING],
    )
