"""What is learned about one lidar: its clock, and how its sweep runs in time."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from pf_localization.geometry import se3
from pf_localization.geometry.se2 import FloatArray, Pose, between, compose
from pf_localization.inputs.lidar.sweeps import Sweep
from pf_localization.inputs.odometry.track import OdometryTrack
from pf_localization.models.scan import Scan

MAX_SWEEP = 0.6  # s; no lidar turns more slowly
PATH_LEGS = 4  # the base's path during a sweep is followed in this many straight legs
TELLING_TURN = 0.02  # rad in one sweep, from which the beams' order in time shows in the fit
EAGER_TRIALS, TRIAL_INTERVAL = 20, 20  # try each order on the first sweeps, then now and then
CLEARLY_BETTER = 0.3  # of support, summed over trials, for stamps to be read the other way

AS_LISTED, INSTANT, REVERSED = range(3)  # the orders in which the beams may have been measured
_STILL = np.zeros((2, 3))

Support = Callable[[Scan, Pose], float]  # how well a scan fits the map, taken at that odometry


class Lidar:
    def __init__(self, frame: str) -> None:
        self.frame = frame
        self.stamps_agreed = False  # whether its stamps have been seen on the odometry's clock
        self.own_clock = False  # whether its scans are being paired by arrival
        self.assumed_at_base = False
        self.latest: tuple[float, Pose, Scan] | None = None  # time, odometry and beams
        self.stamp = self.arrival = math.inf  # of the last scan to come in
        self._periods: deque[float] = deque(maxlen=5)
        self._mounting = (se3.IDENTITY, se3.to_matrix(se3.IDENTITY))
        self._turning_sweeps = 0
        self._order, self._support = AS_LISTED, [0.0, 0.0, 0.0]
        self._swerving_sweeps = 0
        self._stamped_at_end, self._support_for_end = False, 0.0

    def sweep_duration(self, stamp: float, arrival: float, claimed: float) -> float:
        """Note a new scan. Returns its claimed duration, or 0 if that cannot fit its period."""
        if stamp > self.stamp:
            self._periods.append(stamp - self.stamp)
        self.stamp, self.arrival = stamp, arrival
        longest = min(MAX_SWEEP, 1.25 * max(self._periods, default=MAX_SWEEP))
        return claimed if abs(claimed) <= longest else 0.0

    def deskew(
        self,
        sweep: Sweep,
        mounting: se3.Transform,
        track: OdometryTrack,
        time: float,
        duration: float,
        support: Support,
    ) -> Scan:
        """The beams as seen from the base at `time`, each moved by the odometry until its own.

        Some drivers list the beams opposite to the order measured, some correct the skew
        themselves, and some stamp the sweep's end. So in turns each reading is tried on the map.
        """
        if mounting != self._mounting[0]:
            self._mounting = (mounting, se3.to_matrix(mounting))
        if duration == 0:
            return self._place(sweep, _STILL, INSTANT)
        odometry = track.at(time)
        path = _path(track, odometry, time - duration * self._stamped_at_end, duration)
        turn = path[-1, 2] - path[0, 2]
        if abs(turn) > TELLING_TURN:
            self._turning_sweeps += 1
            if _is_trial(self._turning_sweeps):
                for order in (AS_LISTED, INSTANT, REVERSED):
                    self._support[order] += support(self._place(sweep, path, order), odometry)
                self._order = self._support.index(max(self._support))
        scan = self._place(sweep, path, self._order)

        # The two readings of the stamp differ in more than a shift only where the turn changes.
        beyond = track.at(time + duration if self._stamped_at_end else time - duration)
        other_turn = between(odometry, beyond)[2] * (1 if self._stamped_at_end else -1)
        if abs(other_turn - turn) > 2 * TELLING_TURN:
            self._swerving_sweeps += 1
            if _is_trial(self._swerving_sweeps) and duration > 0:
                gain = self._other_stamp_support(sweep, track, time, duration, support)
                gain -= support(scan, odometry)
                self._support_for_end += -gain if self._stamped_at_end else gain
        elif abs(turn) < TELLING_TURN and abs(self._support_for_end) > CLEARLY_BETTER:
            self._stamped_at_end = self._support_for_end > 0  # here the pose shifts least
        return scan

    def _other_stamp_support(
        self, sweep: Sweep, track: OdometryTrack, time: float, duration: float, support: Support
    ) -> float:
        """The fit if this scan and the last, which placed the robot, began at the other time."""
        last = self.latest[0] if self.latest else time
        assumed, other = (duration, 0.0) if self._stamped_at_end else (0.0, duration)
        start = track.at(time - other)
        odometry = compose(track.at(last - assumed), between(track.at(last - other), start))
        path = _path(track, start, time - other, duration)
        return support(self._place(sweep, path, self._order), odometry)

    def _place(self, sweep: Sweep, path: FloatArray, order: int) -> Scan:
        if order != AS_LISTED:
            path = _STILL if order == INSTANT else path[::-1].copy()
        return sweep.to_scan(self._mounting[1], path)


def _path(track: OdometryTrack, origin: Pose, start: float, duration: float) -> FloatArray:
    """The base's poses at even steps through a sweep, relative to `origin`."""
    times = (start + duration * leg / PATH_LEGS for leg in range(PATH_LEGS + 1))
    return np.array([between(origin, track.at(time)) for time in times])


def _is_trial(count: int) -> bool:
    return count <= EAGER_TRIALS or count % TRIAL_INTERVAL == 0
