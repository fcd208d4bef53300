"""Messages in, one result for each scan out. The node and `replay` both feed this."""

import math
import time as clock
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry import se3
from pf_localization.geometry.se2 import FloatArray, Pose, between, compose, invert
from pf_localization.inputs import messages
from pf_localization.inputs.given_poses import GivenPoses
from pf_localization.inputs.heartbeat import Heartbeat
from pf_localization.inputs.lidar import Lidar
from pf_localization.inputs.map_keeper import MapKeeper
from pf_localization.inputs.messages import Message, frame_name
from pf_localization.inputs.notices import Notice, Notifier
from pf_localization.inputs.odometry import Odometry
from pf_localization.inputs.odometry_track import Event
from pf_localization.inputs.pairing import HeldScan, ScanQueue
from pf_localization.inputs.status import Status, describe, missing_input
from pf_localization.inputs.sweeps import Sweep, read_laser_scan, read_point_cloud
from pf_localization.localizer.estimate import Estimate, Memory, State
from pf_localization.localizer.localizer import Localizer
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters

MAX_BACKLOG = 0.05  # s of work that the live node does on scans that newer ones have overtaken
COMPANION_AGE = 0.25  # s for which one lidar's scan is joined to the others'


@dataclass(frozen=True, eq=False)
class Result:
    stamp_ns: int  # of the scan's header
    tf_stamp_ns: int  # the same instant on the odometry's clock
    arrival: float
    estimate: Estimate
    odometry: Pose | None = None  # continuous: resets are absorbed
    map_to_odom: Pose | None = None
    seconds: float = 0.0  # that the update took
    dropped: str | None = None  # the cause, if the scan was not used
    scan: Scan | None = None  # the beams that were used, each with its start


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
        self.parameters = parameters
        self.dropped: Counter[str] = Counter()
        self.bad_messages: Counter[str] = Counter()
        self._live, self._executor = live, executor
        self._notifier = Notifier(notify)
        self._odometry = Odometry(parameters, self._notifier)
        self._queue = ScanQueue(self._odometry, self._notifier, live)
        self._maps = MapKeeper(executor, self._notifier)
        self._poses = GivenPoses()
        self._scans = Heartbeat()
        self._localizer: Localizer | None = None
        self._recalled: Memory | None = None
        self._last = Result(0, 0, 0.0, Estimate(State.WAITING))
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
            self.set_map(messages.read_map(message), arrival)
        except LocalizationError as error:
            self._skip("map", error)

    def on_initial_pose(self, message: Message, arrival: float) -> None:
        self._notifier.now = arrival
        try:
            frame, wanted = frame_name(message.header.frame_id), self._odometry.global_frame
            if frame not in (wanted, ""):
                raise LocalizationError(f"it is in the frame {frame!r}, not {wanted!r}")
            given = message.pose.pose
            pose = se3.to_plane(messages.read_transform(given.position, given.orientation))
            covariance = messages.read_covariance(message.pose.covariance)
            stamp = messages.stamp_ns(message.header) / 1e9
            self._poses.add(pose, covariance, arrival, stamp, self._odometry.track)
        except LocalizationError as error:
            self._skip("initial pose", error)

    # Commands

    def set_map(self, grid: OccupancyGrid | PreparedMap, arrival: float = 0.0) -> None:
        """Raises LocalizationError for a map with no walls."""
        self._maps.offer(grid, arrival, self.parameters)

    def set_pose(
        self, pose: Pose, covariance: FloatArray | None = None, arrival: float = 0.0
    ) -> None:
        """Where the robot is now or, before any odometry, at the first scan."""
        self._poses.add(pose, covariance, arrival, None, self._odometry.track)

    def search_globally(self) -> None:
        self._poses.clear()
        self._recalled = None
        if self._localizer:
            self._localizer.search_globally()

    def force_update(self) -> None:
        if self._localizer:
            self._localizer.force_update()

    def set_parameters(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self._odometry.set_parameters(parameters)
        if self._localizer:
            self._localizer.set_parameters(parameters)

    def recall(self, memory: Memory) -> None:
        """Offer what was saved before a restart, as a hint for the first search."""
        self._recalled = memory

    # Results

    def process(self, now: float) -> list[Result]:
        """Localize every scan that is ready."""
        self._notifier.now = now
        return self._process(now)

    def flush(self) -> list[Result]:
        """At the end of the input: wait for nothing more."""
        return self._process(math.inf)

    def status(self, now: float) -> Status:
        reason = missing_input(self.parameters, self._maps, self._scans, self._odometry, now)
        if reason:
            return Status(State.WAITING, reason)
        return Status(self._last.estimate.state, describe(self._last.estimate))

    def memory(self) -> Memory | None:
        """What to save for a restart; None unless tracking."""
        return self._localizer.memory() if self._localizer else None

    def fit_at(self, pose: Pose, estimate: Estimate) -> float:
        """How the scan behind `estimate` fits the map at another pose, as `Estimate.fit` does."""
        scan = Scan.from_points(estimate.points)
        return self._localizer.fit_at(pose, scan) if self._localizer else 0.0

    @property
    def grid(self) -> OccupancyGrid | None:
        return self._maps.grid

    @property
    def odom_frame(self) -> str:
        frames = self._odometry.frames
        return frames.odom if frames else frame_name(self.parameters.odom_frame_id)

    @property
    def base_frame(self) -> str:
        frames = self._odometry.frames
        return frames.base if frames else frame_name(self.parameters.base_frame_id)

    @property
    def odometry_source(self) -> str | None:
        """'tf' or 'topic', once known."""
        return self._odometry.source

    @property
    def recorded_map_to_odom(self) -> Pose | None:
        """The latest that anyone sent on TF."""
        return self._odometry.recorded_map_to_odom

    def _on_sweep(
        self,
        kind: str,
        read: Callable[[Message, Parameters], Sweep],
        message: Message,
        arrival: float,
        topic: str,
    ) -> None:
        self._notifier.now = arrival
        stamp_ns, frame = messages.stamp_ns(message.header), frame_name(message.header.frame_id)
        try:
            self._queue.add(topic, frame, read(message, self.parameters), stamp_ns, arrival)
            self._scans.beat(arrival)
        except LocalizationError as error:
            self._skip(kind, error)
            self._queue.held.append(HeldScan(None, None, stamp_ns, arrival, dropped="bad message"))

    def _skip(self, kind: str, error: LocalizationError) -> None:
        self.bad_messages[kind] += 1
        self._notifier.tell("warning", f"bad_message:{kind}", f"skipped a bad {kind}: {error}")

    def _process(self, now: float) -> list[Result]:
        if prepared := self._maps.take_prepared():
            if self._localizer:
                self._localizer.set_map(prepared)
                self._poses.map_changed(self._maps.arrival)
            else:
                self._localizer = Localizer(prepared, self.parameters, self._executor)
        if self._queue.held and self._odometry.heartbeat.silence(now):
            self._odometry.settle()
        if self._odometry.events:
            self._forget_history(rewound=Event.REWOUND in self._odometry.events)
        if not self._queue.held:
            return []
        released = self._queue.release(now, self.parameters.transform_tolerance)
        results = []
        for index, scan in enumerate(released):
            if self._live and not scan.dropped:
                newer = sum(later.lidar is scan.lidar for later in released[index + 1 :])
                if newer * self._last.seconds > MAX_BACKLOG:
                    scan.dropped = "overload"
            results.append(self._localize(scan))
        return results

    def _forget_history(self, rewound: bool) -> None:
        self._odometry.events.clear()
        for lidar in self._queue.lidars.values():
            lidar.latest = None
        if rewound and self._localizer:
            # The robot is back where it began or, if only its base rebooted, still sees the same.
            self._recalled = self._localizer.memory()
            self._localizer.search_globally()
            self._poses.start_over()

    def _localize(self, held: HeldScan) -> Result:
        localizer, lidar, track = self._localizer, held.lidar, self._odometry.track
        if not held.dropped and lidar and lidar.latest and held.time < lidar.latest[0]:
            held.dropped = "out of order"
        if held.dropped or not (localizer and lidar and held.sweep):
            cause = held.dropped or "no map"
            self.dropped[cause] += 1
            waiting = Estimate(State.WAITING)
            return Result(held.stamp_ns, held.stamp_ns, held.arrival, waiting, dropped=cause)

        started = clock.perf_counter()
        self._odometry.in_use = True
        odometry = track.at(held.time)
        self._poses.apply(localizer, track, odometry, self._maps.changed_at)
        if self._recalled:
            localizer.recall(self._recalled)
            self._recalled = None
        sweep, duration = held.sweep, held.duration
        scan = lidar.deskew(sweep, held.mounting, track, held.time, duration, localizer.support)
        lidar.latest = (held.time, odometry, scan)
        scan = self._joined(lidar, scan, held.time, odometry)
        if not len(scan):
            self._notifier.tell("warning", "no_returns", "no returns: going on by odometry alone")
        refused = localizer.poses_refused
        estimate = localizer.update(scan, odometry, held.time)
        if localizer.poses_refused > refused:
            text = "the given pose was not taken, as the scans do not fit the map well there"
            self._notifier.tell("warning", "pose_refused", text)

        map_to_odom = None
        if estimate.pose and self.odom_frame != self._odometry.global_frame:
            map_to_odom = compose(estimate.pose, invert(track.reported_at(held.time)))
        tf_stamp_ns = round(held.time * 1e9) if lidar.own_clock else held.stamp_ns
        seconds = clock.perf_counter() - started
        self._last = Result(
            held.stamp_ns,
            tf_stamp_ns,
            held.arrival,
            estimate,
            odometry,
            map_to_odom,
            seconds,
            scan=scan,
        )
        return self._last

    def _joined(self, lidar: Lidar, scan: Scan, time: float, odometry: Pose) -> Scan:
        """The scan together with what the other lidars have just seen."""
        parts = [scan.beams]
        for other in self._queue.lidars.values():
            if other is not lidar and other.latest:
                other_time, other_odometry, other_scan = other.latest
                if abs(time - other_time) <= COMPANION_AGE:
                    parts.append(other_scan.moved(between(odometry, other_odometry)).beams)
        return Scan(np.concatenate(parts)) if len(parts) > 1 else scan
