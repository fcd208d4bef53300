"""Messages in, one result for each scan out. The node and `replay` both feed this."""

import math
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from pf_localization.checks import require
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.inputs import message_fields, sensor_faults
from pf_localization.inputs.given_poses import GivenPoses
from pf_localization.inputs.heartbeat import Heartbeat
from pf_localization.inputs.lidar.pairing import HeldScan, ScanQueue
from pf_localization.inputs.lidar.sweeps import Sweep, read_laser_scan, read_point_cloud
from pf_localization.inputs.map_keeper import MapKeeper
from pf_localization.inputs.message_fields import Message, frame_name
from pf_localization.inputs.notices import Notice, Notifier
from pf_localization.inputs.odometry.source import Odometry
from pf_localization.inputs.result import Result
from pf_localization.inputs.status import Status, describe, missing_input
from pf_localization.inputs.updater import Updater
from pf_localization.localizer.estimate import Estimate, Memory, State
from pf_localization.localizer.localizer import Localizer
from pf_localization.localizer.outside_poses import OutsidePose, Source
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters


class Pipeline:
    """`arrival` and `now` are seconds on any steady clock. No message makes a method raise.

    Args:
        live: Skip scans when they outpace the filter, and wait less for odometry.
        executor: Prepares maps and runs searches. Without one they run inline, repeatably.
        notify: Receives what the user should know.
    """

    def __init__(
        self,
        parameters: Parameters,
        *,
        live: bool = False,
        executor: Executor | None = None,
        notify: Callable[[Notice], None] | None = None,
    ) -> None:
        require(parameters, Parameters, "Parameters")
        self.parameters = parameters
        self.bad_messages: Counter[str] = Counter()
        self._notifier = Notifier(notify)
        self._odometry = Odometry(parameters, self._notifier)
        self._queue = ScanQueue(self._odometry, self._notifier, live)
        self._maps = MapKeeper(executor, self._notifier)
        self._poses = GivenPoses()
        self._scans = Heartbeat()
        self._updater = Updater(
            parameters, self._odometry, self._queue, self._poses, executor, self._notifier
        )
        if parameters.set_initial_pose:
            p = parameters
            self.set_pose((p.initial_pose_x, p.initial_pose_y, p.initial_pose_yaw))

    # Messages

    def on_scan(self, message: Message, arrival: float, topic: str = "") -> None:
        self._on_sweep("scan", read_laser_scan, message, arrival, topic)

    def on_cloud(self, message: Message, arrival: float, topic: str = "") -> None:
        self._on_sweep("cloud", read_point_cloud, message, arrival, topic)

    def on_odometry(self, message: Message, arrival: float) -> None:
        self._notifier.now = arrival
        try:
            self._odometry.on_odometry(message, arrival)
        except LocalizationError as error:
            self._skip("odometry", error)

    def on_tf(self, message: Message, arrival: float, static: bool = False) -> None:
        self._notifier.now = arrival
        for transform in message.transforms:
            try:
                self._odometry.on_transform(transform, arrival, static)
            except LocalizationError as error:
                self._skip("transform", error)
        if self._odometry.source != "tf":
            self._odometry.find_frames()

    def on_map(self, message: Message, arrival: float) -> None:
        self._notifier.now = arrival
        try:
            self.set_map(message_fields.read_map(message), arrival)
        except LocalizationError as error:
            self._skip("map", error)

    def on_initial_pose(self, message: Message, arrival: float) -> None:
        self._on_pose("initial pose", Source.GIVEN, message, arrival)

    def on_pose_fix(self, message: Message, arrival: float) -> None:
        self._on_pose("pose fix", Source.FIX, message, arrival)

    # Commands

    def set_map(self, grid: OccupancyGrid | PreparedMap, arrival: float = 0.0) -> None:
        """Raises LocalizationError for a map with no walls."""
        require(grid, (OccupancyGrid, PreparedMap), "an OccupancyGrid")
        self._maps.offer(grid, arrival, self.parameters)

    def set_pose(
        self, pose: Pose, covariance: FloatArray | None = None, arrival: float = 0.0
    ) -> None:
        """Where the robot is now or, before any odometry, at the first scan."""
        self._poses.add(OutsidePose.checked(pose, covariance), arrival, None, self._updater.track)

    def search_globally(self) -> None:
        self._poses.clear()
        self._updater.search_globally()

    def force_update(self) -> None:
        if self._localizer:
            self._localizer.force_update()

    def set_parameters(self, parameters: Parameters) -> None:
        require(parameters, Parameters, "Parameters")
        self.parameters = parameters
        self._odometry.set_parameters(parameters)
        self._updater.set_parameters(parameters)

    def recall(self, memory: Memory) -> None:
        """Offer what was saved before a restart, as a hint for the first search."""
        self._updater.recalled = memory

    # Results

    def process(self, now: float) -> list[Result]:
        """Localize every scan that is ready."""
        self._notifier.now = now
        return self._process(now)

    def flush(self) -> list[Result]:
        """At the end of the input: wait for nothing more."""
        return self._process(math.inf)

    def status(self, now: float) -> Status:
        reason = "; ".join(fault.text for fault in self.faults() if fault.level == "error")
        reason = reason or missing_input(
            self.parameters, self._maps, self._scans, self._odometry, now
        )
        if reason:
            return Status(State.WAITING, reason)
        return Status(self._updater.last.estimate.state, describe(self._updater.last.estimate))

    def faults(self) -> list[Notice]:
        """The sensor faults that last now, each with the latest estimate in its text."""
        return list(self._notifier.faults.values())

    def calibration(self) -> dict[str, Any]:
        """What the drive has shown so far, as in summary.json; None for what it has not."""
        best = self._updater.corrections.best_calibrated
        wheels = best.calibrator.values if best else None
        return sensor_faults.summary(self._queue.lidars.values(), wheels)

    def memory(self) -> Memory | None:
        """What to save for a restart; None unless tracking."""
        return self._localizer.memory() if self._localizer else None

    def fit_at(self, pose: Pose, estimate: Estimate) -> float:
        """How the scan behind `estimate` fits the map at another pose, as `Estimate.fit` does."""
        scan = Scan.from_points(estimate.points)
        return self._localizer.fit_at(pose, scan) if self._localizer else 0.0

    @property
    def dropped(self) -> Counter[str]:
        """How many scans were not used, by cause."""
        return self._updater.dropped

    @property
    def grid(self) -> OccupancyGrid | None:
        return self._maps.grid

    @property
    def prepared_map(self) -> PreparedMap | None:
        """The one in use."""
        return self._updater.prepared_map

    @property
    def odom_frame(self) -> str:
        return self._odometry.odom_frame

    @property
    def base_frame(self) -> str:
        return self._odometry.base_frame

    @property
    def odometry_source(self) -> str | None:
        """'tf' or 'topic'; None while there is none."""
        return self._odometry.source

    @property
    def recorded_map_to_odom(self) -> Pose | None:
        """The latest that anyone sent on TF."""
        return self._odometry.recorded_map_to_odom

    @property
    def _localizer(self) -> Localizer | None:
        return self._updater.localizer

    def _on_sweep(
        self,
        kind: str,
        read: Callable[[Message, Parameters], Sweep],
        message: Message,
        arrival: float,
        topic: str,
    ) -> None:
        self._notifier.now = arrival
        stamp_ns, frame = (
            message_fields.stamp_ns(message.header),
            frame_name(message.header.frame_id),
        )
        try:
            if self._queue.add(topic, frame, read(message, self.parameters), stamp_ns, arrival):
                self._scans.beat(arrival)
        except LocalizationError as error:
            self._skip(kind, error)
            self._queue.held.append(HeldScan(None, None, stamp_ns, arrival, dropped="bad message"))

    def _on_pose(self, kind: str, source: Source, message: Message, arrival: float) -> None:
        self._notifier.now = arrival
        try:
            pose, covariance = message_fields.read_pose(message, self._odometry.global_frame)
            outside = OutsidePose.checked(pose, covariance, source)
            stamp = message_fields.stamp_ns(message.header) / 1e9
            self._poses.add(outside, arrival, stamp, self._updater.track)
        except LocalizationError as error:
            self._skip(kind, error)

    def _skip(self, kind: str, error: LocalizationError) -> None:
        self.bad_messages[kind] += 1
        self._notifier.tell("warning", f"bad_message:{kind}", f"skipped a bad {kind}: {error}")

    def _process(self, now: float) -> list[Result]:
        if prepared := self._maps.take_prepared():
            self._updater.set_map(prepared, self._maps.arrival)
        if self._queue.held and self._odometry.heartbeat.silence(now):
            self._odometry.settle()
        if self._odometry.events:
            self._updater.forget_history()
        if not self._queue.held:
            return []
        scans = self._queue.release(now, self.parameters.transform_tolerance)
        self._queue.skip_overtaken(scans, self._updater.last.seconds)
        return [self._updater.update(scan) for scan in scans]
