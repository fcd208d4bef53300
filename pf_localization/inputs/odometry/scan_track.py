"""The recent path of the base by its own scans, for where the wheels are absent or wrong."""

import math
from bisect import bisect_left

from pf_localization.geometry.se2 import IDENTITY, Pose, between, compose, wrap_angle
from pf_localization.inputs.odometry.track import HISTORY, OdometryTrack
from pf_localization.models.motion.lidar_odometry import ScanMotion

SPEED_SPAN = 0.06  # s, at least, over which the speed is taken, as two lidars may scan at once
COASTING = 0.6  # s for which the robot is taken to keep its speed
# Wheels that miss less of a turn de-skew better than the scans' speed, which is a scan old.
WRONG_TURN = 0.2  # rad/s
WRONG_FOR = 0.25  # s after the first miss; a correction of the lidar's clock is only one


class ScanTrack(OdometryTrack):
    """Its samples are at the middles of the sweeps, which a wrong de-skew hardly moves.

    Were they at the starts, each error in the speed would bend the next scan, and so feed itself.
    """

    def __init__(self) -> None:
        super().__init__()
        self.wheels_are_wrong = False
        self._odometry: Pose | None = None  # at the last sample
        self._wrong_since: float | None = None

    def follow(self, time: float, motion: ScanMotion, odometry: Pose | None) -> None:
        """Take the localizer's motion since its last scan, and the odometry that it was given."""
        step, before, self._odometry = motion.increment.step, self._odometry, odometry
        missed = wrap_angle(step[2] - odometry[2] + before[2]) if before and odometry else 0.0
        if not missed or abs(missed) <= WRONG_TURN * abs(time - self.times[-1]):
            self._wrong_since = None
        elif self._wrong_since is None:
            self._wrong_since = time
        lasting = self._wrong_since is not None and time - self._wrong_since >= WRONG_FOR
        self.wheels_are_wrong = (motion.slipping or lasting) and len(self.times) > 1
        if self.times and time <= self.times[-1]:
            self._forget(slice(bisect_left(self.times, time), None))
        elif len(self.times) > 2 * HISTORY:
            self._forget(slice(HISTORY))
        self.reported = compose(self.reported, step)
        self.times.append(time)
        self._poses.append(self.reported)
        self._offsets.append(IDENTITY)

    @property
    def velocity(self) -> Pose:
        """m/s ahead, m/s to the left and rad/s."""
        first = bisect_left(self.times, self.times[-1] - SPEED_SPAN) - 1 if self.times else -1
        if first < 0 or (seconds := self.times[-1] - self.times[first]) > COASTING:
            return IDENTITY
        x, y, yaw = self._poses[first]
        halfway = (x, y, yaw + wrap_angle(self.reported[2] - yaw) / 2)
        x, y, half_turn = between(halfway, self.reported)
        return x / seconds, y / seconds, 2 * half_turn / seconds

    def at(self, time: float) -> Pose:
        """Past the last sample, the robot goes on along its arc."""
        if not self.times:
            return self.reported
        if time < self.times[-1]:
            return super().at(time)
        seconds = min(time - self.times[-1], COASTING)
        x, y, turn = (seconds * speed for speed in self.velocity)
        cos, sin = math.cos(turn / 2), math.sin(turn / 2)
        return compose(self.reported, (cos * x - sin * y, sin * x + cos * y, turn))
