"""Publishes what a robot drives on: the pose and map→odom."""

import numpy as np
from geometry_msgs.msg import PoseWithCovariance, PoseWithCovarianceStamped
from tf2_msgs.msg import TFMessage

from pf_localization.inputs.result import Result
from pf_localization.node.ros.conversions import to_header, to_pose, to_transform
from pf_localization.node.ros.endpoints import Endpoints, latched, reliable
from pf_localization.parameters import Parameters

PLANAR_ENTRIES = [0, 1, 5, 6, 7, 11, 30, 31, 35]  # x, y and yaw in a row-major 6 x 6 covariance


class PoseAndTf:
    """`amcl_pose` and /tf."""

    def __init__(self, endpoints: Endpoints) -> None:
        self._pose = endpoints.publisher(PoseWithCovarianceStamped, "amcl_pose", latched())
        self._tf = endpoints.publisher(TFMessage, "/tf", reliable(100))

    def publish(self, result: Result, odom_frame: str, settings: Parameters) -> None:
        """Send the result of one scan, if it has a pose."""
        estimate = result.estimate
        if estimate.pose is None or estimate.covariance is None:
            return
        frame = settings.global_frame_id
        if settings.tf_broadcast and result.map_to_odom is not None:
            # Post-dated, so that planners can look it up at the present time.
            stamp_ns = result.tf_stamp_ns + round(settings.transform_tolerance * 1e9)
            transform = to_transform(to_header(frame, stamp_ns), odom_frame, result.map_to_odom)
            self._tf.publish(TFMessage(transforms=[transform]))
        covariance = np.zeros(36)
        covariance[PLANAR_ENTRIES] = estimate.covariance.ravel()
        pose = PoseWithCovariance(pose=to_pose(estimate.pose), covariance=covariance)
        header = to_header(frame, result.stamp_ns)
        self._pose.publish(PoseWithCovarianceStamped(header=header, pose=pose))
