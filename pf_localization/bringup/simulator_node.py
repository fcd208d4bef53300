"""The executable `pf_simulator_node`: a simulated drive, published in real time.

It publishes scan, odom, /tf, /tf_static, a latched map, and true_pose at each scan's stamp.
"""

import math
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.serialization import deserialize_message

from pf_localization.errors import LocalizationError
from pf_localization.node.ros.endpoints import best_effort, latched, reliable
from pf_localization.node.ros.process import ros_process
from pf_localization.simulator import messages
from pf_localization.simulator.drive import Drive, Event, Lidar, Scenario, choose_world, simulate

TICK = 0.01  # s between looks at which messages are due
INITIAL_POSE_PERIOD = 1.0  # s
GLOBAL_TOPICS = ("/tf", "/tf_static", "/clock")

PARAMETERS: dict[str, tuple[Any, str]] = {
    "world": ("", "A built-in world. With neither this nor map_file, the office"),
    "map_file": ("", "Drive on this map, given by its YAML file"),
    "seed": (Scenario.seed, "One seed gives one drive"),
    "speed": (Scenario.speed, "Top speed, in m/s"),
    "turn_rate": (Scenario.turn_rate, "Top turn rate, in rad/s"),
    "parked": (Scenario.parked, "Stand still, while odometry's yaw creeps"),
    "people": (Scenario.people, "How many mill around the robot"),
    "moved_furniture": (Scenario.moved_furniture, "The share that has moved since mapping"),
    "kidnap_at": (0.0, "Carry the robot away after this many seconds. Zero is never"),
    "beams": (Lidar.beams, "In each scan"),
    "max_range": (Lidar.max_range, "The lidar's, in m"),
    "give_initial_pose": (False, "Send the true pose on initialpose until amcl_pose answers"),
}


def to_ros(message: Any) -> Any:
    """The rclpy message that equals one of the simulator's."""
    package, _, name = message.__msgtype__.split("/")
    data = bytes(messages.TYPESTORE.serialize_cdr(message, message.__msgtype__))
    return deserialize_message(data, getattr(import_module(f"{package}.msg"), name))


class Broadcaster:
    """Publishes the simulator's messages from a node, making each publisher as it is needed."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}

    def publish(self, topic: str, message: Any) -> None:
        """Topics go under the node's namespace, except those that ROS keeps global."""
        converted = to_ros(message)
        if topic not in self._publishers:
            name = topic if topic in GLOBAL_TOPICS else topic.lstrip("/")
            qos = latched() if topic in ("/map", "/tf_static") else reliable(100)
            self._publishers[topic] = self._node.create_publisher(type(converted), name, qos)
        self._publishers[topic].publish(converted)


class SimulatedRobot:
    """Plays a drive on a node's timer, from now on and stamped by the node's clock."""

    def __init__(self, node: Node, drive: Drive, give_initial_pose: bool) -> None:
        for _, arrival, _ in drive:  # the simulator's kernels compile now, before the clock runs
            if arrival > 1.0:
                break
        drive.scenario = replace(drive.scenario, start_stamp_ns=node.get_clock().now().nanoseconds)
        self._started = time.monotonic()
        self._drive = drive
        self._events: Iterator[Event] = iter(drive)
        self._upcoming = next(self._events, None)
        self._initial_pose_due = 0.0 if give_initial_pose else math.inf
        self._broadcaster = Broadcaster(node)
        self._broadcaster.publish("/map", messages.map_message(drive.map, drive.stamp_ns(0.0)))
        if give_initial_pose:
            node.create_subscription(
                PoseWithCovarianceStamped, "amcl_pose", self._on_answer, best_effort(1)
            )
        node.create_timer(TICK, self._publish_due)

    @property
    def elapsed(self) -> float:
        """Seconds into the drive."""
        return time.monotonic() - self._started

    def _on_answer(self, _: object) -> None:
        self._initial_pose_due = math.inf

    def _publish_due(self) -> None:
        now, publish = self.elapsed, self._broadcaster.publish
        while self._upcoming is not None and self._upcoming[1] <= now:
            topic, arrival, message = self._upcoming
            if message.__msgtype__ == "sensor_msgs/msg/LaserScan":
                stamp = messages.stamp_of(message)
                truth = self._drive.true_pose_at_stamp(stamp)
                publish("/true_pose", messages.pose_message(stamp, truth))
                if arrival >= self._initial_pose_due:
                    self._initial_pose_due = arrival + INITIAL_POSE_PERIOD
                    publish("/initialpose", messages.initial_pose_message(stamp, truth))
            publish(topic, message)
            self._upcoming = next(self._events, None)


def _read_parameters(node: Node) -> dict[str, Any]:
    values = {}
    for name, (default, description) in PARAMETERS.items():
        # Typed by us, because ROS would refuse speed:=1 for not being 1.0.
        descriptor = ParameterDescriptor(
            description=description, read_only=True, dynamic_typing=True
        )
        value, kind = node.declare_parameter(name, default, descriptor).value, type(default)
        if type(value) is not kind and (type(value), kind) != (int, float):
            raise LocalizationError(f"{name} must be of type {kind.__name__}, not {value!r}")
        values[name] = kind(value)
    return values


def main() -> None:
    """Drive until stopped."""
    try:
        with ros_process() as running:
            node = Node("pf_simulator")
            values = _read_parameters(node)
            world = choose_world(values.pop("world"), values.pop("map_file"))
            lidar = Lidar(beams=values.pop("beams"), max_range=values.pop("max_range"))
            give_initial_pose = values.pop("give_initial_pose")
            values["kidnap_at"] = values["kidnap_at"] or None
            drive = simulate(world, Scenario(duration=math.inf, lidars=(lidar,), **values))
            x, y, yaw = drive.true_pose(0.0)
            node.get_logger().info(f"The robot starts at x {x:.2f} m, y {y:.2f} m, yaw {yaw:.2f}")
            SimulatedRobot(node, drive, give_initial_pose)
            executor = SingleThreadedExecutor()
            executor.add_node(node)
            while running():
                executor.spin_once()
    except LocalizationError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
