"""Applying what the drive has shown about the sensors to the scans, the odometry and the pose."""

import math
from dataclasses import replace
from operator import attrgetter

import numpy as np

from pf_localization.geometry.matrices import stretched
from pf_localization.geometry.se2 import IDENTITY, Pose, between, compose, invert, is_near
from pf_localization.inputs import sensor_faults
from pf_localization.inputs.lidar.attachments import IsMapped
from pf_localization.inputs.lidar.pairing import HeldScan, ScanQueue
from pf_localization.inputs.lidar.sensor import Lidar
from pf_localization.inputs.notices import Notifier
from pf_localization.inputs.odometry.scan_track import ScanTrack
from pf_localization.localizer.estimate import Estimate
from pf_localization.models.calibration.timing import claimed_timing, deskewed
from pf_localization.models.calibration.windows import Wheels
from pf_localization.models.scan import Scan
from pf_localization.models.timed_scan import TimedScan

UNKNOWN_CLOCK = 0.07  # s; the standard deviation of a stamp's error, until the drive shows it
# The share of clock offsets at which the lidar's stamps are the right ones. No drive can tell.
ODOMETRY_AT_FAULT = 0.1
NEGLIGIBLE = (0.006, 0.003)  # m and rad: errors that add little to those of any map
SPEED_SPAN = 0.1  # s over which the base's speed is taken

_TRAVEL = attrgetter("calibrator.values.fit.travel")


class Corrections:
    """Without `calibrate`, the lidars are taken at their word, and only the wheels corrected."""

    def __init__(self, queue: ScanQueue, notifier: Notifier, calibrate: bool) -> None:
        self._calibrate = calibrate
        self._queue, self._notifier = queue, notifier
        self._reported: Pose | None = None  # the wheels at the last scan
        self._corrected = IDENTITY

    @property
    def best_calibrated(self) -> Lidar | None:
        """The lidar that knows the wheels best."""
        return max(self._queue.lidars.values(), key=_TRAVEL, default=None)

    @property
    def mounting_is_wrong(self) -> bool:
        lidars = self._queue.lidars.values()
        return self._calibrate and any(map(sensor_faults.is_grossly_mounted, lidars))

    def set_calibrate(self, calibrate: bool) -> None:
        """A change starts the learning afresh."""
        if calibrate != self._calibrate:
            self._calibrate = calibrate
            for lidar in self._queue.lidars.values():
                lidar.forget()
                sensor_faults.withdraw(lidar, self._notifier)

    def observe(self, held: HeldScan, wheels: Wheels) -> TimedScan:
        """Learn from a scan. Returns it, less what travels with the robot."""
        assert held.lidar and held.sweep
        lidar, notifier, learned = held.lidar, self._notifier, held.lidar.calibrator
        lidar.raw = lidar.timed_scan(held.sweep, held.mounting, held.time, held.duration)
        if lidar.calibrator is not learned:  # its mounting or its clock has changed
            sensor_faults.withdraw(lidar, notifier)
        timed, calibrator = lidar.attachments.removed_from(lidar.raw), lidar.calibrator
        before = calibrator.values
        changed = calibrator.observe(timed, wheels, isinstance(wheels, ScanTrack))
        lidar.timing = calibrator.timing(timed) if self._calibrate else claimed_timing(timed)
        if changed and lidar is self.best_calibrated:
            sensor_faults.tell_of_wheels(calibrator, notifier)
        if changed and self._calibrate:
            sensor_faults.tell_of_lidar(lidar, timed, notifier)
            if not lidar.mounting and len(self._queue.lidars) == 1:
                # The lidar stays where it is, so to the localizer it is the base that takes a step.
                step = compose(before.likely_error, invert(calibrator.values.likely_error))
                self._corrected = compose(self._corrected, step)
        return timed

    def scan(self, lidar: Lidar, timed: TimedScan, track: Wheels, time: float) -> Scan:
        """As seen from the base at `time`. With no mounting on TF, the estimate places it."""
        values = lidar.calibrator.values
        corrected = values.scan_step if self._calibrate else values.base_step
        exact = isinstance(track, ScanTrack)
        scan = deskewed(timed, lidar.timing, track, time, None if exact else corrected)
        if lidar.mounting or not self._calibrate:
            return scan
        if values.mirrored:
            scan = Scan.unchecked(scan.beams * (1, -1, 1, -1))
        return scan.moved(values.likely_error)

    def find_attachments(self, lidar: Lidar, wheels: Wheels, is_mapped: IsMapped) -> None:
        """In the scan that `observe` was last given, once it has been placed on the map."""
        assert lidar.raw
        if lidar.attachments.is_resting(lidar.raw.start):
            return
        odometry = wheels.at(lidar.raw.middle - lidar.timing.offset)
        if lidar.attachments.learn(lidar.raw, odometry, is_mapped):
            sensor_faults.tell_of_attachments(lidar, self._notifier)

    def odometry(self, reported: Pose) -> Pose:
        """A continuous pose that moves as the scans should, for the wheels' pose at a scan."""
        last, self._reported = self._reported, reported
        if last is None or (lidar := self.best_calibrated) is None:
            self._corrected = reported
        else:
            values = lidar.calibrator.values
            step_of = values.scan_step if lidar.mounting and self._calibrate else values.base_step
            self._corrected = compose(self._corrected, step_of(between(last, reported)))
        return self._corrected

    def widened(
        self, estimate: Estimate, lidar: Lidar, wheels: Wheels, time: float, now: Pose
    ) -> Estimate:
        """With a covariance that also covers the errors of the lidar's mounting and clock.

        Args:
            now: The wheels' pose at `time`.
        """
        if estimate.pose is None or estimate.covariance is None or not self._calibrate:
            return estimate
        timing, values = lidar.timing, lidar.calibrator.values
        seconds = min(math.hypot(timing.sigma, timing.measured - timing.offset), UNKNOWN_CLOCK)
        errors = [  # one standard deviation of each, in the base frame
            stretched(between(wheels.at(time - SPEED_SPAN), now), seconds / SPEED_SPAN),
            values.likely_error if lidar.mounting else IDENTITY,
        ]
        if timing.offset not in (0.0, timing.duration):
            carried = between(now, wheels.at(time - timing.offset))
            errors.append(stretched(carried, math.sqrt(ODOMETRY_AT_FAULT)))
        if all(is_near(error, IDENTITY, *NEGLIGIBLE) for error in errors):
            return estimate
        cos, sin = math.cos(estimate.pose[2]), math.sin(estimate.pose[2])
        on_map = np.array([(cos * x - sin * y, sin * x + cos * y, turn) for x, y, turn in errors])
        return replace(estimate, covariance=estimate.covariance + on_map.T.dot(on_map))
