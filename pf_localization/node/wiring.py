"""Connects one pipeline to its subscriptions and publishers, from configure until cleanup."""

import concurrent.futures
import math
import time

from nav_msgs.msg import OccupancyGrid

from pf_localization.inputs.pipeline import Pipeline
from pf_localization.inputs.result import Result
from pf_localization.inputs.status import Status
from pf_localization.localizer.estimate import State
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.node.internal_errors import InternalErrors
from pf_localization.node.publishers.diagnostics import Diagnostics
from pf_localization.node.publishers.odometry_output import OdometryOutput
from pf_localization.node.publishers.particle_clouds import ParticleClouds
from pf_localization.node.publishers.pose_and_tf import PoseAndTf
from pf_localization.node.publishers.visualization import Visualization
from pf_localization.node.ros.conversions import to_header, to_map
from pf_localization.node.ros.endpoints import Endpoints, latched
from pf_localization.node.ros.executor import Executor
from pf_localization.node.subscriptions import Subscriptions
from pf_localization.parameters import Parameters

INACTIVE = Status(State.WAITING, "the node is not active")
SCANS_TO_WAIT_FOR_TF = 20
FAILING_AFTER = 1.0  # s of nothing but failed updates, after which the last state no longer holds


class Wiring:
    """Call `apply` first, then `tick` after each spin of the executor."""

    def __init__(
        self,
        executor: Executor,
        worker: concurrent.futures.Executor,
        errors: InternalErrors,
        settings: Parameters,
    ) -> None:
        self.settings = settings
        self._node, self._errors = executor.node, errors
        self._outputs, self._map_output = Endpoints(executor), Endpoints(executor)
        self._pose_and_tf = PoseAndTf(self._outputs)
        self._odometry = OdometryOutput(Endpoints(executor))
        self._clouds = ParticleClouds(self._outputs)
        self._visualization = Visualization(self._outputs)
        self._diagnostics = Diagnostics(self._outputs, errors)
        notify = self._diagnostics.notify
        self.pipeline = Pipeline(settings, live=True, executor=worker, notify=notify)
        self._inputs = Subscriptions(executor, self.pipeline, notify)
        self._inputs.connect(settings)
        self._failing_since = math.inf
        self._scans_without_tf = 0

    @property
    def is_active(self) -> bool:
        return self._inputs.scans_from < math.inf

    def activate(self, now: float) -> None:
        self._inputs.scans_from = now
        self._diagnostics.begin_anew()

    def deactivate(self, now: float) -> None:
        self._inputs.scans_from = math.inf
        self._diagnostics.publish(INACTIVE, self.pipeline, now)

    def close(self) -> None:
        for endpoints in (self._inputs, self._outputs, self._map_output, self._odometry):
            endpoints.close()

    def apply(self, settings: Parameters, loaded: PreparedMap | None) -> None:
        """Go on with checked parameters, and with a map from `map_file`. The pose is kept."""
        old, self.settings = self.settings, settings
        self.pipeline.set_parameters(settings)
        if loaded:
            self.pipeline.set_map(loaded, time.monotonic())
        serves_anew = loaded or _served_as(old) != _served_as(settings)
        if serves_anew:
            self._map_output.close()
        self._inputs.connect(settings)
        self._odometry.connect(settings)
        if serves_anew and settings.map_file and settings.map_topic and self.pipeline.grid:
            header = to_header(settings.global_frame_id, self._node.get_clock().now().nanoseconds)
            publisher = self._map_output.publisher(OccupancyGrid, settings.map_topic, latched())
            publisher.publish(to_map(header, self.pipeline.grid))

    def tick(self, now: float) -> None:
        """Run the updates that are due, and publish."""
        results = self._process(now)
        status = INACTIVE
        if self.is_active:
            for result in results:
                if result.dropped is None:
                    with self._errors:
                        self._publish(result, now)
            status = self.pipeline.status(now)
            if now - self._failing_since > FAILING_AFTER:
                status = Status(State.WAITING, "every update fails")
            self._diagnostics.log_changes(status, now)
        self._diagnostics.publish(status, self.pipeline, now)
        if self.is_active:
            frame = self.settings.global_frame_id
            self._visualization.publish(status.state, self.pipeline.grid, frame, now)
        self._inputs.match_publishers(now)

    def _process(self, now: float) -> list[Result]:
        with self._errors:
            results = self.pipeline.process(now)
            self._inputs.scans_waiting = max(0, self._inputs.scans_waiting - len(results))
            if results:
                self._failing_since = math.inf
            return results
        self._inputs.scans_waiting = 0
        self._failing_since = min(self._failing_since, now)
        return []

    def _publish(self, result: Result, now: float) -> None:
        frame = self.settings.global_frame_id
        self._odometry.publish(result, self.pipeline.odom_frame, self.pipeline.base_frame)
        self._pose_and_tf.publish(result, self.pipeline.odom_frame, self.settings)
        self._diagnostics.record(result, time.monotonic())
        self._visualization.record(result, frame)
        self._clouds.publish(result, frame, now)
        self._check_tf_chain()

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


def _served_as(settings: Parameters) -> tuple[str, ...]:
    return (settings.map_topic, settings.global_frame_id) if settings.map_file else ()
