"""Runs the real node in its own process, apart from any robot, and collects what it publishes."""

import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import rclpy
import yaml
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped
from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from pf_localization.bringup.isolation import isolate
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.node.ros.endpoints import reliable
from pf_localization.simulator.messages import planar, stamp_of

DOMAINS = range(60, 80)
START_TIMEOUT = 300.0  # s; the first start compiles the kernels, perhaps on a small board
STOP_TIMEOUT = 5.0  # s


class Sandbox:
    """Our end of a session with the localizer: `node` publishes its inputs."""

    def __init__(self, node: Any, localizer: subprocess.Popen[bytes], signals: list[int]) -> None:
        self.node = node
        self.poses: dict[int, Pose] = {}  # published so far, by stamp in ns
        self.particles: FloatArray = np.empty((0, 3))  # the latest
        self._localizer = localizer
        self._signals = signals
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        node.create_subscription(
            PoseWithCovarianceStamped, "amcl_pose", self._on_pose, reliable(100)
        )
        node.create_subscription(PoseArray, "particle_poses", self._on_particles, reliable(1))

    def spin(self, seconds: float) -> None:
        """Run the node's callbacks for a while. Raises on a signal, or if the localizer ended."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)
        if self._signals:
            raise KeyboardInterrupt
        if (code := self._localizer.poll()) is not None:
            raise LocalizationError(f"the localizer ended early, with exit code {code}")

    def wait_until_active(self) -> None:
        """Return once the localizer takes scans."""
        client = self.node.create_client(GetState, "pf_localization/get_state")
        deadline = time.monotonic() + START_TIMEOUT
        while time.monotonic() < deadline:
            answer = client.call_async(GetState.Request()) if client.service_is_ready() else None
            self.spin(0.3)
            reply = answer and answer.result()
            if reply and reply.current_state.id == State.PRIMARY_STATE_ACTIVE:
                return
        raise LocalizationError(
            f"the localizer did not answer within {START_TIMEOUT:g} s;"
            " check that no firewall blocks UDP on the loopback interface"
        )

    def _on_pose(self, message: Any) -> None:
        self.poses[stamp_of(message)] = planar(message.pose.pose)

    def _on_particles(self, message: Any) -> None:
        self.particles = np.array([planar(pose) for pose in message.poses]).reshape(-1, 3)


@contextmanager
def sandbox(parameters: Mapping[str, Any]) -> Iterator[Sandbox]:
    """Start `pf_localization_node` with these parameters, and stop it afterwards.

    It changes this process's ROS environment and handles its signals: call it from a main.
    """
    with ExitStack() as undo:
        # Only noted here: an exception in the middle of rclpy's C++ comes out as another.
        signals: list[int] = []
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            previous = signal.signal(ending, lambda number, _: signals.append(number))
            undo.callback(signal.signal, ending, previous)
        home = undo.enter_context(TemporaryDirectory(prefix="pf_localization-"))
        os.environ["ROS_HOME"] = home
        users_domain = os.environ.get("ROS_DOMAIN_ID")
        isolate(os.environ, random.choice([n for n in DOMAINS if str(n) != users_domain]))
        # The namespace keeps two runs apart, should they draw the same domain.
        remaps = [
            f"__ns:=/sandbox_{os.getpid()}",
            "/tf:=tf",
            "/tf_static:=tf_static",
            "/clock:=clock",
        ]
        arguments = ["--ros-args", *(word for remap in remaps for word in ("-r", remap))]

        values = {**parameters, "save_pose_rate": 0.0, "initialize_at_saved_pose": False}
        parameter_file = Path(home, "parameters.yaml")
        parameter_file.write_text(yaml.safe_dump({"/**": {"ros__parameters": values}}))
        program = "from pf_localization.node.main import main; main()"
        command = [sys.executable, "-c", program, *arguments, "--params-file", str(parameter_file)]
        localizer = undo.enter_context(running(command))

        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        undo.callback(rclpy.shutdown)
        node = rclpy.create_node("simulated_robot")
        undo.callback(node.destroy_node)
        session = Sandbox(node, localizer, signals)
        session.wait_until_active()
        yield session


@contextmanager
def running(command: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A child process that ends with the block, and takes its own children with it."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
                try:
                    process.wait(STOP_TIMEOUT)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
