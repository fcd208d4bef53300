"""Stands in for ros_gz_bridge, through Gazebo's own command line, which every version has.

It carries the topics of bridge.yaml, and of each message only what this world fills in.
"""

import json
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

import numpy as np
import yaml
from geometry_msgs.msg import Twist

from pf_localization.bringup.sandbox import running
from pf_localization.bringup.simulator_node import TICK, Broadcaster
from pf_localization.geometry.se2 import Pose
from pf_localization.simulator import messages
from pf_localization.simulator.scenario import Lidar

Json = dict[str, Any]  # a message as Protobuf prints it, with every zero left out


def _nanoseconds(time: Json) -> int:
    return int(time.get("sec", 0)) * 10**9 + int(time.get("nsec", 0))


def _stamp(message: Json) -> int:
    return _nanoseconds(message["header"].get("stamp", {}))


def _frame(message: Json, key: str) -> str:
    name: str = next(pair["value"][0] for pair in message["header"]["data"] if pair["key"] == key)
    return name.replace("::", "/")


def _pose(pose: Json) -> Pose:
    position, turn = pose["position"], pose["orientation"]
    yaw = 2 * np.arctan2(turn.get("z", 0.0), turn.get("w", 0.0))
    return float(position.get("x", 0)), float(position.get("y", 0)), float(yaw)


def _clock(clock: Json) -> Any:
    stamp = messages.header(_nanoseconds(clock.get("sim", {})), "").stamp
    return messages.TYPESTORE.types["rosgraph_msgs/msg/Clock"](stamp)


def _scan(scan: Json) -> Any:
    ranges = np.array([float(value) for value in scan["ranges"]])
    lidar = Lidar(frame=_frame(scan, "frame_id"), max_range=scan["rangeMax"])
    angles = scan["angleMin"] + scan["angleStep"] * np.arange(len(ranges))
    message = messages.scan_message(_stamp(scan), lidar, angles, ranges)
    message.scan_time, message.range_min = 0.0, scan["rangeMin"]  # as ros_gz_bridge has them
    return message


def _tf(poses: Json) -> Any:
    (pose,) = poses["pose"]
    frames = _frame(pose, "frame_id"), _frame(pose, "child_frame_id")
    return messages.tf_message(_stamp(pose), _pose(pose), *frames)


FROM_GAZEBO: dict[str, Callable[[Json], Any]] = {
    "gz.msgs.Clock": _clock,
    "gz.msgs.LaserScan": _scan,
    "gz.msgs.Odometry": lambda odom: messages.odometry_message(_stamp(odom), _pose(odom["pose"])),
    "gz.msgs.Pose_V": _tf,
    "gz.msgs.Pose": lambda pose: messages.pose_message(_stamp(pose), _pose(pose)),
}


class Relay:
    """Relays between Gazebo and `node` until `undo` closes."""

    def __init__(self, node: Any, tool: str, undo: ExitStack) -> None:
        self.scan_stamps: list[int] = []  # ns
        self.truth: dict[int, Pose] = {}  # by stamp
        self._tool = tool
        self._broadcaster = Broadcaster(node)
        self._received: SimpleQueue[tuple[Json, bytes]] = SimpleQueue()
        self._sending: subprocess.Popen[bytes] | None = None
        self._undo = undo
        for topic in yaml.safe_load(Path(__file__).with_name("bridge.yaml").read_bytes()):
            if topic["direction"] == "GZ_TO_ROS":
                echo = [tool, "topic", "--echo", "--json-output", "-t", topic["gz_topic_name"]]
                process = undo.enter_context(running(echo, stdout=subprocess.PIPE))
                Thread(target=self._listen, args=(topic, process.stdout), daemon=True).start()
            else:
                self._commands = topic
                node.create_subscription(Twist, topic["ros_topic_name"].lstrip("/"), self._send, 1)
        node.create_timer(TICK, self._forward)

    def _listen(self, topic: Json, lines: Any) -> None:
        for line in lines:
            if line.startswith(b"{") and line.endswith(b"\n"):
                self._received.put((topic, line))

    def _forward(self) -> None:
        for _ in range(self._received.qsize()):
            topic, line = self._received.get()
            name, message = (
                topic["ros_topic_name"],
                FROM_GAZEBO[topic["gz_type_name"]](json.loads(line)),
            )
            if name == "/scan":
                self.scan_stamps.append(messages.stamp_of(message))
            elif name == "/true_pose":
                self.truth[messages.stamp_of(message)] = messages.planar(message.pose)
            self._broadcaster.publish(name, message)

    def _send(self, command: Twist) -> None:
        """The tool takes a second to send one message. Those that come meanwhile are skipped."""
        if self._sending is None or self._sending.poll() is not None:
            kind = "ignition.msgs.Twist" if self._tool == "ign" else self._commands["gz_type_name"]
            text = f"linear: {{x: {command.linear.x}}}, angular: {{z: {command.angular.z}}}"
            topic = self._commands["gz_topic_name"]
            publish = [self._tool, "topic", "-t", topic, "-m", kind, "-p", text]
            self._sending = self._undo.enter_context(running(publish))
