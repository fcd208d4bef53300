"""One paired scan through the localizer, to its result."""

import time as clock
from collections import Counter
from concurrent.futures import Executor
from functools import partial

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose, between, compose, invert
from pf_localization.inputs.corrections import Corrections
from pf_localization.inputs.given_poses import GivenPoses
from pf_localization.inputs.lidar.pairing import HeldScan, ScanQueue
from pf_localization.inputs.lidar.sensor import Lidar
from pf_localization.inputs.notices import Notifier
from pf_localization.inputs.odometry.source import Odometry
from pf_localization.inputs.odometry.track import Event
from pf_localization.inputs.result import WRONG_MOUNTING, Result
from pf_localization.localizer.estimate import Estimate, Memory, State
from pf_localization.localizer.localizer import Localizer
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters

COMPANION_AGE = 0.25  # s for which one lidar's scan is joined to the others'


def _is_mapped(localizer: Localizer, pose: Pose | None, points: FloatArray) -> bool:
    return pose is None or localizer.fit_at(pose, Scan.from_points(points)) > 0.2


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
        self.corrections = Corrections(queue, notifier)
        self._parameters, self._odometry, self._queue = parameters, odometry, queue
        self._poses, self._executor, self._notifier = poses, executor, notifier

    def set_parameters(self, parameters: Parameters) -> None:
        if parameters.calibrate != self._parameters.calibrate:
            self.corrections.forget()
        self._parameters = parameters
        if self.localizer:
            self.localizer.set_parameters(parameters)

    def set_map(self, prepared: PreparedMap, arrival: float) -> None:
        self.prepared_map = prepared
        if self.localizer:
            self.localizer.set_map(prepared)
            self._poses.map_changed(arrival)
        else:
            self.localizer = Localizer(prepared, self._parameters, self._executor)

    def forget_history(self) -> None:
        """After the odometry's clock has jumped back."""
        rewound = Event.REWOUND in self._odometry.events
        self._odometry.events.clear()
        for lidar in self._queue.lidars.values():
            lidar.latest = None
        if rewound and self.localizer:
            # The robot is back where it began or, if only its base rebooted, still sees the same.
            self.recalled = self.localizer.memory()
            self.localizer.search_globally()
            self._poses.start_over()

    def update(self, held: HeldScan) -> Result:
        localizer, lidar, track = self.localizer, held.lidar, self._odometry.track
        if not held.dropped and lidar and lidar.latest and held.time < lidar.latest[0]:
            held.dropped = "out of order"
        if held.dropped or not (localizer and lidar and held.sweep):
            return self._drop(held, held.dropped or "no map")

        started = clock.perf_counter()
        self._odometry.in_use = True
        odometry, calibrate = track.at(held.time), self._parameters.calibrate
        scan = self.corrections.scan(held, track, calibrate)
        if self.corrections.mounting_is_wrong:
            localizer.search_globally()  # the pose so far is of no use
            return self._drop(held, WRONG_MOUNTING)
        self._poses.apply(localizer, track, odometry)
        if self.recalled:
            localizer.recall(self.recalled)
            self.recalled = None
        lidar.latest = (held.time, odometry, scan)
        scan = self._joined(lidar, scan, held.time, odometry)
        if not len(scan):
            self._notifier.tell("warning", "no_returns", "no returns: going on by odometry alone")
        refused = localizer.poses_refused
        estimate = localizer.update(scan, self.corrections.odometry(odometry), held.time)
        self.corrections.find_attachments(
            lidar, track, partial(_is_mapped, localizer, estimate.pose)
        )
        if calibrate:
            estimate = self.corrections.widened(estimate, lidar, track, held.time)
        if localizer.poses_refused > refused:
            text = "the given pose was not taken, as the scans do not fit the map well there"
            self._notifier.tell("warning", "pose_refused", text)

        map_to_odom = None
        if estimate.pose and self._odometry.odom_frame != self._odometry.global_frame:
            map_to_odom = compose(estimate.pose, invert(track.reported_at(held.time)))
        tf_stamp_ns = round(held.time * 1e9) if lidar.own_clock else held.stamp_ns
        seconds = clock.perf_counter() - started
        self.last = Result(
            held.stamp_ns,
            tf_stamp_ns,
            held.arrival,
            estimate,
            odometry,
            map_to_odom,
            seconds,
            scan=scan,
        )
        return self.last

    def _drop(self, held: HeldScan, cause: str) -> Result:
        self.dropped[cause] += 1
        waiting = Estimate(State.WAITING)
        return Result(held.stamp_ns, held.stamp_ns, held.arrival, waiting, dropped=cause)

    def _joined(self, lidar: Lidar, scan: Scan, time: float, odometry: Pose) -> Scan:
        """The scan together with what the other lidars have just seen."""
        parts = [scan.beams]
        for other in self._queue.lidars.values():
            if other is not lidar and other.latest:
                other_time, other_odometry, other_scan = other.latest
                if abs(time - other_time) <= COMPANION_AGE:
                    parts.append(other_scan.moved(between(odometry, other_odometry)).beams)
        return Scan(np.concatenate(parts)) if len(parts) > 1 else scan
