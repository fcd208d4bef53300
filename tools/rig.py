"""A test bench on real DDS: plays a simulated robot to node processes, and records what they say.

It runs on the caller's thread: the robot drives only inside `run` and `until`.
"""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import LaserScan
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from pf_localization.bringup.isolation import isolate, spare_domain
from pf_localization.maps.map_file import save_map
from pf_localization.node.ros.endpoints import Endpoints, best_effort, latched, reliable
from pf_localization.node.ros.executor import Executor
from pf_localization.simulator.drive import Drive, Event
from pf_localization.simulator.messages import TYPESTORE, stamp_of

TOPICS = {
    "/scan": (LaserScan, best_effort(10)),
    "/odom": (Odometry, reliable(10)),
    "/tf": (TFMessage, reliable(100)),
    "/tf_static": (TFMessage, latched()),
}
ENTRY_POINTS = {
    "pf_localization_node": ("node.main", "main"),
    "amcl": ("node.main", "amcl"),
    "pf_bag_tf_filter": ("bringup.bag_tf_filter", "main"),
}
POLL = 0.005  # s


class Process:
    """One of the package's executables, running."""

    def __init__(self, executable: str, arguments: list[str], log: Path, prelude: str) -> None:
        module, function = ENTRY_POINTS[executable]
        code = f"{prelude}\nfrom pf_localization.{module} import {function}\n{function}()"
        self._log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(
                [sys.executable, "-c", code, "--ros-args", *arguments],
                stdout=file,
                stderr=subprocess.STDOUT,
                env=os.environ | {"ROS_HOME": str(log.parent / "ros_home")},
            )

    @property
    def log(self) -> str:
        return self._log.read_text()

    def stop(self, number: int = signal.SIGINT) -> int:
        """Send a signal, and return the exit code."""
        self.popen.send_signal(number)
        try:
            return self.popen.wait(10)
        finally:
            self.popen.kill()


class Rig:
    """The robot and its observer, in a ROS domain of their own. Use it in a `with` block."""

    def __init__(self, folder: Path, namespace: str = "") -> None:
        """With a namespace, every topic is inside it, TF included."""
        self.folder = folder
        self.namespace = namespace
        self.rate = 1.0  # seconds of the drive to one of the wall clock
        self.alter: Callable[[str, Any], Any] = lambda topic, message: message  # None drops it
        self.scans_sent: dict[int, float] = {}  # when, by stamp
        self._environment = dict(os.environ)
        isolate(os.environ, spare_domain(20 + os.getpid() % 30))
        self.node = _participant("rig", namespace)
        # As another process. It calls services, since rclpy's executor would take our messages.
        self.other = _participant("other", namespace)
        self.executor = SingleThreadedExecutor(context=self.other.context)
        self.executor.add_node(self.other)
        self._loop = Executor(self.node)
        self.endpoints = Endpoints(self._loop)
        self.publishers = {
            topic: self.endpoints.publisher(kind, topic[1:], qos)
            for topic, (kind, qos) in TOPICS.items()
        }
        self._processes: list[Process] = []
        self._events: Iterator[Event] = iter(())
        self._next: Event | None = None
        self._began = 0.0
        self.poses = self.listen(PoseWithCovarianceStamped, "amcl_pose", latched(100))
        self.states = self.listen(String, "localization_state", latched(100))

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.stop()
        self.executor.shutdown()
        for node in (self.other, self.node):
            node.destroy_node()
            rclpy.shutdown(context=node.context)
        os.environ.clear()
        os.environ.update(self._environment)

    def start(
        self, executable: str, *arguments: str, prelude: str = "", **parameters: object
    ) -> Process:
        """Start a node. `arguments` are ROS's; `prelude` is Python to run first."""
        command = list(arguments)
        for name, value in parameters.items():
            command += ["-p", f"{name.replace('initial_pose_', 'initial_pose.')}:={value}"]
        if self.namespace:
            command += ["-r", f"__ns:={self.namespace}", "-r", "/tf:=tf"]
            command += ["-r", "/tf_static:=tf_static"]
        log = self.folder / f"{executable}_{len(self._processes)}.log"
        self._processes.append(Process(executable, command, log, prelude))
        return self._processes[-1]

    def map_file(self, drive: Drive) -> Path:
        """Save the drive's map, and return its YAML file."""
        save_map(drive.map, self.folder / "map.yaml")
        return self.folder / "map.yaml"

    def play(self, drive: Drive, events: Iterator[Event] | None = None) -> None:
        """Begin a drive, in place of any other."""
        self.drive = drive
        self._events = events or iter(drive)
        self._next = next(self._events)
        self._began = time.monotonic()

    def listen(self, kind: type, topic: str, qos: Any = None) -> "Recording":
        """Record a topic from now on."""
        recording = Recording()
        self.endpoints.subscribe(kind, topic, qos or reliable(100), recording.add)
        return recording

    def run(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() >= end, math.inf)

    def until(self, condition: Callable[[], Any], timeout: float = 60.0) -> None:
        """Drive on until the condition holds."""
        end = time.monotonic() + timeout
        while True:
            now = self._loop.spin_once(0.0)
            if condition():
                return
            if now > end:
                raise TimeoutError("\n".join(process.log for process in self._processes))
            while self._next and (due := self._began + self._next[1] / self.rate) <= now:
                self._send(self._next[0], self._next[2])
                self._next = next(self._events, None)
            time.sleep(min(POLL, max(0.0, due - time.monotonic())) if self._next else POLL)

    def call(self, kind: Any, service: str, request: Any = None) -> Any:
        """Call a service while the robot drives on, and return its response."""
        client = self.other.create_client(kind, service)
        self.until(client.service_is_ready)
        self.run(0.1)  # the server has to discover the client too
        future = client.call_async(request or kind.Request())
        self.until(lambda: self.executor.spin_once(0) or future.done())
        self.other.destroy_client(client)
        return future.result()

    @property
    def state(self) -> str | None:
        return self.states[-1].data if self.states else None

    def more_poses(self, count: int) -> list[Any]:
        """Drive on until `count` new poses have come, and return them."""
        first = len(self.poses)
        self.until(lambda: len(self.poses) >= first + count)
        return self.poses[first:]

    def rmse(self, poses: list[Any]) -> float:
        """Of the position, in m, against the drive's ground truth."""
        squares = [
            math.dist(
                (pose.pose.pose.position.x, pose.pose.pose.position.y),
                self.drive.true_pose_at_stamp(stamp_of(pose))[:2],
            )
            ** 2
            for pose in poses
        ]
        return math.sqrt(sum(squares) / len(squares))

    def _send(self, topic: str, message: Any) -> None:
        if (message := self.alter(topic, message)) is None:
            return
        if topic == "/scan":
            self.scans_sent[stamp_of(message)] = time.monotonic()
        if hasattr(message, "__msgtype__"):  # the simulator's, which rclpy takes once encoded
            message = bytes(TYPESTORE.serialize_cdr(message, message.__msgtype__))
        self.publishers[topic].publish(message)


def _participant(name: str, namespace: str) -> Any:
    """A node with a DDS participant, and so with buffers, of its own."""
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    return rclpy.create_node(name, namespace=namespace, context=context)


class Recording(list[Any]):
    """The messages of one topic, and when each arrived."""

    def __init__(self) -> None:
        self.arrivals: list[float] = []

    def add(self, message: Any, arrival: float) -> None:
        self.append(message)
        self.arrivals.append(arrival)
