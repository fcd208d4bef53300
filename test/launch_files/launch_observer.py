"""What the launch tests share: an observer on plain rclpy, checking with tf_transformations."""

import math
import os
import tempfile
import time
import unittest
from pathlib import Path

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node
from launch_testing.actions import ReadyToTest
from tf2_msgs.msg import TFMessage
from tf_transformations import euler_from_matrix, quaternion_matrix, translation_matrix

from pf_localization.bringup.isolation import isolate, spare_domain
from pf_localization.bringup.launching import share_path
from pf_localization.maps.map_file import save_map
from pf_localization.simulator.drive import simulate

DOMAIN_ID = spare_domain(20 + os.getpid() % 30)
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)


def launch_of(name, *others, **arguments):
    """A test description that includes one of the installed launch files."""
    isolate(os.environ, DOMAIN_ID)
    os.environ["ROS_HOME"] = tempfile.mkdtemp(dir=FOLDER)
    source = PythonLaunchDescriptionSource(share_path("launch", name))
    include = IncludeLaunchDescription(source, launch_arguments=arguments.items())
    return LaunchDescription([include, *others, ReadyToTest()])


def office_map():
    save_map(simulate("office").map, FOLDER / "office.yaml")
    return str(FOLDER / "office.yaml")


def robot_in(namespace):
    """The simulator as a robot that has no map to offer, with TF inside its namespace."""
    remappings = [("/tf", "tf"), ("/tf_static", "tf_static"), ("map", "unused_map")]
    return Node(
        package="pf_localization",
        executable="pf_simulator_node",
        namespace=namespace,
        remappings=remappings,
    )


def matrix(position, rotation):
    return translation_matrix([position.x, position.y, position.z]) @ quaternion_matrix(
        [rotation.x, rotation.y, rotation.z, rotation.w]
    )


def seconds(message):
    return round(message.header.stamp.sec + message.header.stamp.nanosec * 1e-9, 4)


class Observer(unittest.TestCase):
    """Records the localizer's topics during one test."""

    namespace = ""

    def setUp(self):
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context, domain_id=DOMAIN_ID)
        self.addCleanup(rclpy.shutdown, context=self.context)
        self.node = rclpy.create_node("observer", namespace=self.namespace, context=self.context)
        self.addCleanup(self.node.destroy_node)
        self.executor = rclpy.executors.SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.addCleanup(self.executor.shutdown)
        self.poses = self.listen(PoseWithCovarianceStamped, "amcl_pose")
        self.truths = self.listen(PoseStamped, "true_pose")
        self.tf = self.listen(TFMessage, "tf")
        self.diagnostics = self.listen(DiagnosticArray, "/diagnostics")

    def listen(self, kind, topic):
        messages = []
        self.node.create_subscription(kind, topic, lambda message: messages.append(message), 100)
        return messages

    def wait_for(self, condition):
        deadline = time.monotonic() + 90  # the first start compiles the kernels
        while not condition():
            self.assertLess(time.monotonic(), deadline, "timed out")
            self.executor.spin_once(timeout_sec=0.1)

    def transforms(self, parent):
        return [t for message in self.tf for t in message.transforms if t.header.frame_id == parent]

    def health(self, key):
        """Every value that the diagnostics have had under `key`."""
        entries = [entry for message in self.diagnostics for entry in message.status[0].values]
        return [float(entry.value) for entry in entries if entry.key == key and entry.value]

    def assert_near(self, first, second, metres, radians):
        difference = np.linalg.inv(first) @ second
        self.assertLess(math.hypot(*difference[:2, 3]), metres)
        self.assertLess(abs(euler_from_matrix(difference)[2]), radians)

    def assert_localized(self, metres=0.05, truth_at=None):
        """The pose is the true one, and map→odom→base gives the same pose."""
        # Each publisher is discovered in its own time. Earlier poses have nothing to match.
        self.wait_for(lambda: self.transforms("map") and self.transforms("odom"))
        self.wait_for(lambda: truth_at or self.truths)
        self.poses.clear()
        self.wait_for(lambda: len(self.poses) >= 30)
        truths = {seconds(t): matrix(t.pose.position, t.pose.orientation) for t in self.truths}
        corrections = {round(seconds(t) - 1.0, 4): t.transform for t in self.transforms("map")}
        for message in self.poses[15:25]:
            stamp, pose = seconds(message), message.pose.pose
            published = matrix(pose.position, pose.orientation)
            self.assert_near(published, (truth_at or truths.get)(stamp), metres, metres)
            wheels = min(self.transforms("odom"), key=lambda t: abs(seconds(t) - stamp)).transform
            correction = corrections[stamp]
            chained = matrix(correction.translation, correction.rotation) @ matrix(
                wheels.translation, wheels.rotation
            )
            self.assert_near(chained, published, 0.015, 0.02)

    def saved_poses(self):
        home = Path(os.environ["ROS_HOME"])
        return [str(path.relative_to(home)) for path in home.rglob("saved_pose.json")]
