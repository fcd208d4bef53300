"""What is learned about one lidar: its clock, and how its sweep runs in time."""

from collections import deque
from collections.abc import Callable

import numpy as np

from pf_localization.geometry import se3
from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose, between
from pf_localization.inputs.odometry_track import OdometryTrack
from pf_localization.inputs.sweeps import Sweep
from pf_localization.models.scan import Scan

MAX_SWEEP = 0.6  # s; no lidar turns more slowly
PATH_LEGS = 4  # the base's path during a sweep is followed in this many straight legs
TELLING_TURN = 0.02  # rad in one sweep, from which the beams' order in time shows in the fit
EAGER_TRIALS, TRIAL_INTERVAL = 20, 20  # try each order on the first sweeps, then now and then

AS_LISTED, INSTANT, REVERSED = range(3)  # the orders in which the beams may have been measured
_STILL = np.zeros((2, 3))


class Lidar:
    def __init__(self, frame: str) -> None:
        self.frame = frame
        self.stamps_agreed = False  # whether its stamps have been seen on the odometry's clock
        self.own_clock = False  # whether its scans are being paired by arrival
        self.assumed_at_base = False
        self.latest: tuple[float, Pose, Scan] | None = None  # time, odometry and beams
        self._stamp: float | None = None
        self._periods: deque[float] = deque(maxlen=5)
        self._mounting = (se3.IDENTITY, se3.to_matrix(se3.IDENTITY))
        self._turning_sweeps = 0
        self._order, self._support = AS_LISTED, [0.0, 0.0, 0.0]

    def sweep_duration(self, stamp: float, claimed: float) -> float:
        """Note a new scan. Returns its claimed duration, or 0 if that cannot fit its period."""
        if self._stamp is not None and stamp > self._stamp:
            self._periods.append(stamp - self._stamp)
        self._stamp = stamp
        longest = min(MAX_SWEEP, 1.25 * max(self._periods, default=MAX_SWEEP))
        return claimed if abs(claimed) <= longest else 0.0

    def deskew(
        self,
        sweep: Sweep,
        mounting: se3.Transform,
        track: OdometryTrack,
        time: float,
        duration: float,
        support: Callable[[Scan], float],
    ) -> Scan:
        """The beams as seen from the base at `time`, each moved by the odometry until its own.

        Some drivers list the beams opposite to the order measured, and some correct the skew
        themselves. So in turns each order is tried, and `support` says how well it fits the map.
        """
        if mounting != self._mounting[0]:
            self._mounting = (mounting, se3.to_matrix(mounting))
        matrix = self._mounting[1]
        if duration == 0:
            return sweep.to_scan(matrix, _STILL)
        start = track.at(time)
        later = (track.at(time + duration * leg / PATH_LEGS) for leg in range(1, PATH_LEGS + 1))
        path = np.array([IDENTITY, *(between(start, pose) for pose in later)])
        paths: tuple[FloatArray, ...] = (path, _STILL, path[::-1].copy())
        if abs(path[-1, 2]) > TELLING_TURN:
            self._turning_sweeps += 1
            if self._turning_sweeps <= EAGER_TRIALS or self._turning_sweeps % TRIAL_INTERVAL == 0:
                for order, each in enumerate(paths):
                    self._support[order] += support(sweep.to_scan(matrix, each))
                self._order = self._support.index(max(self._support))
        return sweep.to_scan(matrix, paths[self._order])
