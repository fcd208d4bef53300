"""Telling a frozen lidar from a parked robot in a noiseless simulator: both repeat one scan."""

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import IDENTITY, Pose, is_near, wrap_angle

MOVED = (0.03, 0.03)  # m or rad of motion that changes any scan
CREEP = 0.01  # rad/s by which a parked robot's odometry may turn
NOISY = 0.01  # m; the median fourth difference of ranges with about 2 mm of noise
FROZEN_AFTER = 0.3  # s; a driver that only sends each scan twice has not frozen


class Repeats:
    def __init__(self) -> None:
        self.frozen = False
        self._bits = b""
        self._since = self._arrival = 0.0  # when this scan first came, and last
        self._pose = IDENTITY  # where it was measured
        self._moved = False

    def is_stale(
        self, readings: NDArray[np.float32], odometry: Pose | None, arrival: float
    ) -> bool:
        """Whether this is the last scan again, although the robot has, or may have, moved since."""
        if (bits := readings.tobytes()) != self._bits:  # as NaN is not equal to itself
            self._bits, self._pose, self._since = bits, odometry or IDENTITY, arrival
            self._moved = False
        elif odometry is None:
            self._moved = _is_noisy(readings)
        elif not self._moved:
            self._moved = not is_near(self._pose, odometry, *MOVED)
            creep = CREEP * abs(arrival - self._arrival)
            turn = min(max(wrap_angle(odometry[2] - self._pose[2]), -creep), creep)
            self._pose = (*self._pose[:2], self._pose[2] + turn)
        self._arrival = arrival
        self.frozen = self._moved and abs(arrival - self._since) >= FROZEN_AFTER
        return self._moved


def _is_noisy(readings: NDArray[np.float32]) -> bool:
    """Noise never comes out the same twice."""
    roughness = np.abs(np.diff(readings[np.isfinite(readings)].astype(float), 4))
    return bool(2 * np.count_nonzero(roughness > NOISY) > len(roughness))
