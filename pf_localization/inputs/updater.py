"""One paired scan through the localizer, to its result."""

import time as clock
from collections import Counter
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose, between, compose, invert
from pf_localization.inputs.corrections import Corrections
from pf_localization.inputs.given_poses import GivenPoses
from pf_localization.inputs.lidar.joining import choose_lidars, joined, recent_scans
from pf_localization.inputs.lidar.pairing import HeldScan, ScanQueue
from pf_localization.inputs.lidar.sensor import Lidar, UsedScan
from pf_localization.inputs.notices import Notifier
from pf_localization.inputs.odometry.scan_track import ScanTrack
from pf_localization.inputs.odometry.source import Odometry
from pf_localization.inputs.odometry.track import Event, OdometryTrack
from pf_localization.inputs.result import WRONG_MOUNTING, Result
from pf_localization.inputs.steady_clock import SteadyClock
from pf_localization.inputs.suspended_pose import SuspendedPose
from pf_localization.localizer.estimate import Estimate, Memory, State
from pf_localization.localizer.localizer import Localizer
from pf_localization.models.motion.wheels import WheelModel
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters

CLOCK_STEP = 0.02  # s of change in a lidar's estimated offset that spoils the scans' own speed


def _is_mapped(localizer: Localizer, pose: Pose | None, points: FloatArray) -> bool:
    return pose is None or localizer.fit_at(pose, Scan.from_points(points)) > 0.2


def _carried(estimate: Estimate, scan: Scan, step: Pose) -> tuple[Estimate, Scan]:
    """Both as they are after a short step of the base."""
    pose, scan = estimate.pose and compose(estimate.pose, step), scan.moved(invert(step))
    return replace(estimate, pose=pose, points=scan.points), scan


class Updater:
    def __init__(
        self,
        parameters: Parameters,
        odometry: Odometry,
        queue: ScanQueue,
        poses: GivenPoses,
        executor: Executor | None,
        notifier: Notifier,
    ) -> None:
        self.localizer: Localizer | None = None  # once there is a map
        self.prepared_map: PreparedMap | None = None
        self.recalled: Memory | None = None  # to offer with the next scan
        self.last = Result(0, 0, 0.0, Estimate(State.WAITING))  # of the last scan that was used
        self.dropped: Counter[str] = Counter()
        self.corrections = Corrections(queue, notifier, parameters.calibrate)
        self._parameters, self._odometry, self._queue = parameters, odometry, queue
        self._poses, self._executor, self._notifier = poses, executor, notifier
        self._by_scans, self._clock = ScanTrack(), SteadyClock()
        self._suspended: SuspendedPose | None = None

    @property
    def track(self) -> OdometryTrack:
        """The base's recent path: by odometry or, if there is none, by the scans."""
        return self._by_scans if self._odometry.absent else self._odometry.track

    def set_parameters(self, parameters: Parameters) -> None:
        self.corrections.set_calibrate(parameters.calibrate)
        self._parameters = parameters
        if self.localizer:
            self.localizer.set_parameters(parameters)

    def set_map(self, prepared: PreparedMap, arrival: float) -> None:
        self.prepared_map = prepared
        if self.localizer:
            self.localizer.set_map(prepared)
            self._poses.map_changed(arrival)
            self._suspended = None
        else:
            self.localizer = Localizer(prepared, self._parameters, self._executor)

    def search_globally(self) -> None:
        self.recalled = self._suspended = None
        if self.localizer:
            self.localizer.search_globally()

    def forget_history(self) -> None:
        """After the odometry's clock has jumped back, or has only now begun."""
        rewound = Event.REWOUND in self._odometry.events
        self._odometry.events.clear()
        for lidar in self._queue.lidars.values():
            lidar.latest = None
        if rewound and self.localizer:
            # The robot is back where it began or, if only its base rebooted, still sees the same.
            memory = self.localizer.memory()
            self.search_globally()
            self.recalled = memory
            self._poses.start_over()

    def update(self, held: HeldScan) -> Result:
        localizer, lidar = self.localizer, held.lidar
        if not held.dropped and lidar and lidar.latest and held.time < lidar.latest.stamp:
            held.dropped = "out of order"
        if held.dropped or not (localizer and lidar and held.sweep):
            return self._drop(held, held.dropped or "no map")

        started = clock.perf_counter()
        self._odometry.in_use = True
        offset, mountings = lidar.timing.offset, lidar.mountings
        timed = self.corrections.observe(held, self.track)
        if abs(lidar.timing.offset - offset) > CLOCK_STEP and not self._odometry.absent:
            self._by_scans = ScanTrack()  # its times are those of the old clock
        if self._suspended and lidar.mountings != mountings:
            self._suspended = None  # TF was wrong indeed, and the pose with it
        if self.corrections.mounting_is_wrong:
            self._suspend(localizer, held.time)
            return self._drop(held, WRONG_MOUNTING)

        track, time = self.track, held.time
        if self._odometry.absent or self._by_scans.wheels_are_wrong:
            track, time = self._by_scans, lidar.timing.middle_of(timed)
        is_new = lidar.latest is None
        lidar.latest = UsedScan(held.time, time, self.corrections.scan(lidar, timed, track, time))
        scans = recent_scans(self._queue.lidars.values(), track, lidar.latest)
        if is_new and len(scans) > 1 and localizer.state is State.SEARCHING:
            self._start_again(localizer, held.arrival)
        scan = joined(scans)
        estimate = self._localize(localizer, lidar, scan, time, held.arrival)
        if len(scans) > 1 and choose_lidars(scans, localizer, estimate, self._notifier):
            self._start_again(localizer, held.arrival)
        if time != held.time:
            estimate, scan = _carried(estimate, scan, between(track.at(time), track.at(held.time)))
        self.last = self._result(held, lidar, estimate, scan, started)
        return self.last

    def _suspend(self, localizer: Localizer, time: float) -> None:
        """The pose so far is of no use, unless the fault is withdrawn."""
        estimate, odometry = self.last.estimate, self.last.odometry
        tracking = localizer.state is State.TRACKING
        if tracking and estimate.pose and estimate.covariance is not None and odometry:
            self._suspended = SuspendedPose(estimate.pose, estimate.covariance, odometry)
        if self._suspended:
            self._suspended.follow(self.track.at(time), WheelModel(self._parameters))
        localizer.search_globally()

    def _localize(
        self, localizer: Localizer, lidar: Lidar, scan: Scan, time: float, arrival: float
    ) -> Estimate:
        track, corrections = self.track, self.corrections
        reported = track.at(time)
        if self._suspended:
            self._suspended.follow(reported, WheelModel(self._parameters))
            localizer.offer(self._suspended.as_given())
            self._suspended = None
        self._poses.apply(localizer, track, reported)
        if self.recalled:
            localizer.recall(self.recalled)
            self.recalled = None
        if not len(scan):
            self._notifier.tell("warning", "no_returns", "no returns: going on by odometry alone")
        refused = localizer.poses_refused
        odometry = None if self._odometry.absent else corrections.odometry(reported)
        estimate = localizer.update(scan, odometry, self._clock.read(time, arrival))
        if localizer.poses_refused > refused:
            text = "the given pose was not taken, as the scans do not fit the map well there"
            self._notifier.tell("warning", "pose_refused", text)

        assert estimate.scan_motion
        self._by_scans.follow(time, estimate.scan_motion, odometry)
        corrections.find_attachments(lidar, track, partial(_is_mapped, localizer, estimate.pose))
        return corrections.widened(estimate, lidar, track, time, reported) if odometry else estimate

    def _start_again(self, localizer: Localizer, arrival: float) -> None:
        """Other lidars are now in use. What stood in the way of a pose may have been a poor one."""
        if localizer.state is not State.TRACKING:
            localizer.search_globally()
            self._poses.map_changed(arrival)

    def _result(
        self, held: HeldScan, lidar: Lidar, estimate: Estimate, scan: Scan, started: float
    ) -> Result:
        source, track = self._odometry, self.track
        tf_stamp_ns = round(held.time * 1e9) if lidar.own_clock else held.stamp_ns
        odometry = on_tf = ours = None
        if not source.absent:
            odometry = track.at(held.time)
            on_tf = track.as_reported(held.time, odometry)
        elif self._parameters.publish_odometry:
            on_tf = ours = track.at(held.time)
            source.echoes.expect(tf_stamp_ns, ours)
        map_to_odom = None
        if estimate.pose and on_tf and source.odom_frame != source.global_frame:
            map_to_odom = compose(estimate.pose, invert(on_tf))
        return Result(
            held.stamp_ns,
            tf_stamp_ns,
            held.arrival,
            estimate,
            odometry,
            map_to_odom,
            clock.perf_counter() - started,
            scan=scan,
            odom_to_base=ours,
            velocity=self._by_scans.velocity if ours else IDENTITY,
        )

    def _drop(self, held: HeldScan, cause: str) -> Result:
        self.dropped[cause] += 1
        waiting = Estimate(State.WAITING)
        return Result(held.stamp_ns, held.stamp_ns, held.arrival, waiting, dropped=cause)
