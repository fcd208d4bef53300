"""Feeds the pipeline from the node's topics and services."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid, Odometry
from sensor_msgs.msg import LaserScan, PointCloud2
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage

from pf_localization.inputs.notices import Notice
from pf_localization.inputs.pipeline import Pipeline
from pf_localization.node.ros.endpoints import Endpoints, best_effort, latched, reliable
from pf_localization.node.ros.executor import Executor
from pf_localization.node.ros.subscriber import Subscriber
from pf_localization.node.topics import input_topics
from pf_localization.parameters import Parameters

MATCH_PERIOD = 0.5  # s between looks at the publishers' QoS


class Subscriptions:
    """Takes every input at all times, except scans, which count only from `scans_from`."""

    def __init__(
        self, executor: Executor, pipeline: Pipeline, notify: Callable[[Notice], None]
    ) -> None:
        self.scans_from = math.inf
        self.scans_waiting = 0  # for their odometry; the owner counts it down
        self._executor, self._pipeline, self._notify = executor, pipeline, notify
        self._fixed = Endpoints(executor)
        self._named: dict[tuple[str, type], Endpoints] = {}  # by topic and type
        self._matched: list[Subscriber] = []
        self._next_match = -math.inf
        self._wrong_types: set[str] = set()  # the complaints made so far
        self._connect_fixed_inputs()

    def connect(self, settings: Parameters) -> None:
        """Subscribe to the topics that parameters name, leaving the unchanged ones alone."""
        topics = {
            (topic, message_type)
            for topic, message_type in input_topics(self._executor.node, settings).items()
            if not (message_type is OccupancyGrid and settings.map_file)
        }
        for gone in self._named.keys() - topics:
            self._named.pop(gone).close()
        self._matched = [each for each in self._matched if each.subscriptions]
        for new in topics - self._named.keys():
            self._named[new] = Endpoints(self._executor)
            self._subscribe(self._named[new], *new)
        self._next_match = -math.inf

    def close(self) -> None:
        for endpoints in (self._fixed, *self._named.values()):
            endpoints.close()

    def match_publishers(self, now: float) -> None:
        if now < self._next_match:
            return
        self._next_match = now + MATCH_PERIOD
        for subscriber in self._matched:
            for other in subscriber.match_publishers():
                wanted = subscriber.message_type.__name__
                text = f"{subscriber.topic!r} carries {other}, not {wanted}: check the topic's name"
                if text not in self._wrong_types:
                    self._wrong_types.add(text)
                    self._notify(Notice("warning", "topic_type", text, now))

    def _connect_fixed_inputs(self) -> None:
        pipeline, subscribe, serve = self._pipeline, self._fixed.subscribe, self._fixed.service
        self._matched += [
            subscribe(TFMessage, "/tf", reliable(200), pipeline.on_tf, urgent=self._is_awaited),
            subscribe(TFMessage, "/tf_static", latched(100), partial(pipeline.on_tf, static=True)),
        ]
        pose_type, on_pose = PoseWithCovarianceStamped, pipeline.on_initial_pose
        subscribe(pose_type, "initialpose", reliable(10), on_pose, also_best_effort=True)
        serve(Empty, "reinitialize_global_localization", lambda _: pipeline.search_globally())
        serve(Empty, "request_nomotion_update", lambda _: pipeline.force_update())
        with suppress(ImportError):
            from nav2_msgs.srv import SetInitialPose

            serve(SetInitialPose, "set_initial_pose", lambda it: on_pose(it.pose, time.monotonic()))

    def _subscribe(self, endpoints: Endpoints, topic: str, message_type: type) -> None:
        pipeline, subscribe = self._pipeline, partial(endpoints.subscribe, message_type, topic)
        if message_type is OccupancyGrid:
            subscriber = subscribe(latched(), pipeline.on_map)
        elif message_type is PoseWithCovarianceStamped:
            subscriber = subscribe(best_effort(10), pipeline.on_pose_fix)
        elif message_type is Odometry:
            subscriber = subscribe(
                best_effort(100),
                pipeline.on_odometry,
                wanted=lambda: pipeline.odometry_source != "tf",
                urgent=self._is_awaited,
            )
        else:
            qos = best_effort(20 if message_type is LaserScan else 3)
            subscriber = subscribe(qos, partial(self._on_scan, topic), urgent=lambda: True)
        self._matched.append(subscriber)

    def _is_awaited(self) -> bool:
        return self.scans_waiting > 0

    def _on_scan(self, topic: str, message: LaserScan | PointCloud2, arrival: float) -> None:
        if arrival >= self.scans_from:
            is_cloud = isinstance(message, PointCloud2)
            (self._pipeline.on_cloud if is_cloud else self._pipeline.on_scan)(
                message, arrival, topic
            )
            self.scans_waiting += 1
