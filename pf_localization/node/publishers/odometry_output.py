"""Publishes the lidar's own odometry, for a robot that has no other."""

from typing import Any

from nav_msgs.msg import Odometry
from tf2_msgs.msg import TFMessage

from pf_localization.inputs.result import Result
from pf_localization.node.ros.conversions import to_header, to_pose, to_transform
from pf_localization.node.ros.endpoints import Endpoints, reliable
from pf_localization.parameters import Parameters


class OdometryOutput:
    """odom→base on /tf, and `odom_topic`. Neither has a publisher unless `publish_odometry`."""

    def __init__(self, endpoints: Endpoints) -> None:
        self._endpoints = endpoints
        self._tf: Any = None
        self._topic: Any = None
        self._connected_as = (False, "")

    def connect(self, settings: Parameters) -> None:
        if self._connected_as == (wanted := (settings.publish_odometry, settings.odom_topic)):
            return
        self._connected_as = wanted
        self.close()
        if settings.publish_odometry:
            self._tf = self._endpoints.publisher(TFMessage, "/tf", reliable(100))
            if settings.odom_topic:
                self._topic = self._endpoints.publisher(Odometry, settings.odom_topic, reliable(10))

    def close(self) -> None:
        self._endpoints.close()
        self._tf = self._topic = None

    def publish(self, result: Result, odom_frame: str, base_frame: str) -> None:
        if (pose := result.odom_to_base) is None:
            return
        header = to_header(odom_frame, result.tf_stamp_ns)
        if self._tf:
            self._tf.publish(TFMessage(transforms=[to_transform(header, base_frame, pose)]))
        if self._topic:
            message = Odometry(header=header, child_frame_id=base_frame)
            message.pose.pose, twist = to_pose(pose), message.twist.twist
            twist.linear.x, twist.linear.y, twist.angular.z = map(float, result.velocity)
            self._topic.publish(message)
