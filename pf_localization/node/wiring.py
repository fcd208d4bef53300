"""Connects one pipeline to its topics and services, from configure until cleanup."""

import time
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs import msg as navigation
from rclpy.node import Node
from sensor_msgs.msg import LaserScan, PointCloud2
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage

from pf_localization.inputs.notices import Notice
from pf_localization.inputs.pipeline import Pipeline
from pf_localization.inputs.status import Status
from pf_localization.localizer.estimate import State
from pf_localization.node.publishers.diagnostics import Diagnostics, log
from pf_localization.node.publishers.particle_clouds import ParticleClouds
from pf_localization.node.publishers.pose_and_tf import PoseAndTf
from pf_localization.node.publishers.visualization import Visualization
from pf_localization.node.ros.conversions import to_header, to_map
from pf_localization.node.ros.endpoints import Endpoints, best_effort, latched, reliable
from pf_localization.node.ros.inbox import Inbox
from pf_localization.node.ros.pacer import Pacer
from pf_localization.node.ros_parameters import input_topics, scan_topics
from pf_localization.parameters import Parameters

INACTIVE = Status(State.WAITING, "the node is not active")
SCANS_TO_WAIT_FOR_TF = 20


class Wiring:
    """Feeds the pipeline at all times, except with scans, which count only while active."""

    def __init__(self, node: Node, inbox: Inbox, worker: Executor, settings: Parameters) -> None:
        self.settings = settings
        self.pipeline = Pipeline(settings, live=True, executor=worker, notify=self._log)
        self.pacer = Pacer()
        self._node = node
        self._active_since: float | None = None
        self._scans_without_tf = 0
        self._fixed, self._named, self._served = (Endpoints(node, inbox) for _ in range(3))
        self._pose_and_tf = PoseAndTf(self._fixed)
        self._clouds = ParticleClouds(self._fixed)
        self._visualization = Visualization(self._fixed)
        self._diagnostics = Diagnostics(self._fixed, self.pipeline)
        self._connect_fixed_inputs()
        self._connect_named_inputs()

    def activate(self, now: float) -> None:
        self._active_since = now
        self._diagnostics.begin_anew()

    def deactivate(self, now: float) -> None:
        self._active_since = None
        self._diagnostics.publish(INACTIVE, now)

    def close(self) -> None:
        for endpoints in (self._fixed, self._named, self._served):
            endpoints.close()

    def serve_map(self) -> None:
        """Offer the pipeline's map to others, as a map server would."""
        self._served.close()
        if (topic := self.settings.map_topic) and (grid := self.pipeline.grid):
            publisher = self._served.publisher(navigation.OccupancyGrid, topic, latched())
            now_ns = self._node.get_clock().now().nanoseconds
            publisher.publish(to_map(to_header(self.settings.global_frame_id, now_ns), grid))

    def apply(self, settings: Parameters) -> None:
        """Go on with new parameters, keeping the pose."""
        old, self.settings = self.settings, settings
        self.pipeline.set_parameters(settings)
        if input_topics(old) != input_topics(settings) or old.map_file != settings.map_file:
            self._named.close()
            self._connect_named_inputs()
        if not settings.map_file:
            self._served.close()

    def tick(self, now: float) -> None:
        """Run the updates that are due, and publish."""
        results = self.pipeline.process(now)
        self.pacer.scans_answered(len(results))
        if self._active_since is None:
            self._diagnostics.publish(INACTIVE, now)
            return
        frame = self.settings.global_frame_id
        for result in results:
            if result.dropped is None:
                self._pose_and_tf.publish(result, self.pipeline.odom_frame, self.settings)
                self._diagnostics.record(result, time.monotonic())
                self._visualization.record(result, frame)
                self._clouds.publish(result, frame, now)
                self._check_tf_chain()
        status = self.pipeline.status(now)
        self._diagnostics.publish(status, now)
        self._diagnostics.log_changes(status, now)
        self._visualization.publish(status.state, self.pipeline.grid, frame, now)

    def _check_tf_chain(self) -> None:
        """With odometry only as a topic, TF users cannot get from the map to the robot.

        We do not fill the gap: a driver that starts later would then fight us over the base frame.
        """
        pipeline = self.pipeline
        if pipeline.odometry_source == "topic" and self.settings.tf_broadcast:
            self._scans_without_tf += 1
            if self._scans_without_tf == SCANS_TO_WAIT_FOR_TF:
                self._node.get_logger().warning(
                    f"nothing publishes {pipeline.odom_frame} to {pipeline.base_frame} on TF."
                    " amcl_pose is unaffected, but Nav2 and RViz need that transform:"
                    " switch on the odometry driver's TF output"
                )

    def _connect_fixed_inputs(self) -> None:
        pipeline, subscribe, serve = self.pipeline, self._fixed.subscribe, self._fixed.service
        subscribe(TFMessage, "/tf", reliable(200), pipeline.on_tf)
        subscribe(TFMessage, "/tf_static", latched(100), partial(pipeline.on_tf, static=True))
        subscribe(PoseWithCovarianceStamped, "initialpose", reliable(10), pipeline.on_initial_pose)
        serve(Empty, "reinitialize_global_localization", lambda _: pipeline.search_globally())
        serve(Empty, "request_nomotion_update", lambda _: pipeline.force_update())
        with suppress(ImportError):
            from nav2_msgs.srv import SetInitialPose

            serve(
                SetInitialPose,
                "set_initial_pose",
                lambda request: pipeline.on_initial_pose(request.pose, time.monotonic()),
            )

    def _connect_named_inputs(self) -> None:
        """Subscribe to the topics that parameters name."""
        pipeline, settings, subscribe = self.pipeline, self.settings, self._named.subscribe
        for topic in scan_topics(settings):
            subscribe(LaserScan, topic, best_effort(20), partial(self._on_scan, topic))
        if topic := settings.cloud_topic:
            subscribe(PointCloud2, topic, best_effort(3), partial(self._on_scan, topic))
        if settings.odom_topic:
            subscribe(
                navigation.Odometry,
                settings.odom_topic,
                best_effort(100),
                pipeline.on_odometry,
                wanted=lambda: pipeline.odometry_source != "tf",
            )
        if settings.map_topic and not settings.map_file:
            grid_type = navigation.OccupancyGrid
            subscribe(grid_type, settings.map_topic, latched(), pipeline.on_map, warn_of_qos=True)

    def _on_scan(self, topic: str, message: LaserScan | PointCloud2, arrival: float) -> None:
        if self._active_since is not None and arrival >= self._active_since:
            self.pacer.scan_arrived(arrival)
            is_cloud = isinstance(message, PointCloud2)
            (self.pipeline.on_cloud if is_cloud else self.pipeline.on_scan)(message, arrival, topic)

    def _log(self, notice: Notice) -> None:
        log(self._node, notice.level, notice.text)
