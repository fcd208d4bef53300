"""What is known and learned about one lidar."""

import math
from collections import deque
from typing import NamedTuple

from pf_localization.geometry import se3
from pf_localization.geometry.se2 import Pose, is_near
from pf_localization.inputs.lidar.attachments import Attachments
from pf_localization.inputs.lidar.point_times import MAX_SWEEP
from pf_localization.inputs.lidar.repeats import Repeats
from pf_localization.inputs.lidar.sweeps import Sweep
from pf_localization.models.calibration.calibrator import Calibrator
from pf_localization.models.calibration.timing import Timing
from pf_localization.models.scan import Scan
from pf_localization.models.timed_scan import TimedScan

SAME_MOUNTING = (0.01, 0.01)  # m and rad by which TF may jitter


class UsedScan(NamedTuple):
    stamp: float  # s on the odometry's clock
    time: float  # at which the base saw it so
    scan: Scan


class Lidar:
    def __init__(self, frame: str) -> None:
        self.frame = frame
        self.stamps_agreed = False  # whether its stamps have been seen on the odometry's clock
        self.own_clock = False  # whether its scans are being paired by arrival
        self.clock_gap = 0.0  # s by which its stamps are then late
        self.assumed_at_base = False
        self.latest: UsedScan | None = None
        self.fit: float | None = None  # to the map, lately; known only beside another lidar
        self.left_out = False  # whether it sees too little of the map, where another sees much
        self.raw: TimedScan | None = None  # the last scan in use, attachments and all
        self.stamp = self.arrival = math.inf  # of the last scan to come in
        self.repeats = Repeats()
        self.mounting: se3.Transform | None = None  # on TF
        self.mountings = 0  # counts the different ones that TF has given
        self._matrix = se3.to_matrix(se3.IDENTITY)
        self._periods: deque[float] = deque(maxlen=5)
        self.forget()

    def forget(self) -> None:
        """All that was learned from the drive."""
        self.attachments, self.calibrator, self.timing = Attachments(), Calibrator(), Timing()
        self._learned_with = (self.planar_mounting, self.own_clock)

    @property
    def planar_mounting(self) -> Pose:
        return se3.to_plane(self.mounting or se3.IDENTITY)

    def sweep_duration(self, stamp: float, arrival: float, claimed: float) -> float:
        """Note a new scan. Returns its claimed duration, or 0 if that cannot fit its period."""
        if stamp > self.stamp:
            self._periods.append(stamp - self.stamp)
        self.stamp, self.arrival = stamp, arrival
        longest = min(MAX_SWEEP, 1.25 * max(self._periods, default=MAX_SWEEP))
        return claimed if abs(claimed) <= longest else 0.0

    def timed_scan(
        self, sweep: Sweep, mounting: se3.Transform | None, time: float, duration: float
    ) -> TimedScan:
        """The sweep in the base frame. `time` is its stamp on the odometry's clock."""
        if mounting != self.mounting:
            upright = self._matrix[2, 2] > 0
            self.mounting, self._matrix = mounting, se3.to_matrix(mounting or se3.IDENTITY)
            flipped = upright != (self._matrix[2, 2] > 0)
            if flipped or not is_near(self.planar_mounting, self._learned_with[0], *SAME_MOUNTING):
                self.mountings += 1
                self.forget()
        if self.own_clock != self._learned_with[1]:
            self.forget()
        period = min(self._periods, default=0.0)
        return TimedScan(
            sweep.returns(self._matrix),
            (float(self._matrix[0, 3]), float(self._matrix[1, 3])),
            time + sweep.delay,
            duration,
            sweep.circle,
            period if period <= MAX_SWEEP else 0.0,
        )
