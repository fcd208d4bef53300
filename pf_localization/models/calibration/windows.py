"""Stretches of a drive, each with the lidar's motion and the wheels' under every clock offset."""

import math
from collections import deque
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.matrices import added, diagonal, inverse, rotated, rows, store
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import between, cos_sin, minus
from pf_localization.kernels import helper, kernel

MEMORY = 400  # windows
LAG_STEP, LAG_STEPS = 0.01, 110  # s, and steps to each side: all that the pairing leaves to stamps
MAX_LAG = LAG_STEP * LAG_STEPS
GAP = 0.5  # s between two samples of odometry, from which the motion between them is unknown

Table = NDArray[np.float32]


class Wheels(Protocol):
    """The odometry's recent poses, by time."""

    def at(self, time: float) -> Pose: ...

    def stretch(self, start: float, end: float) -> tuple[FloatArray, FloatArray]: ...


class Windows:
    """The latest `MEMORY` of them. Motion is a twist: the steady travel and turn that make it."""

    def __init__(self) -> None:
        self.added = 0
        self.seconds = np.empty(MEMORY)
        self.lidar = np.empty((MEMORY, 3))  # in the frame in which TF places the scans
        self.covariance = np.empty((MEMORY, 3, 3))  # of that
        # By lag, from -MAX_LAG; NaN where the odometry does not reach.
        self.wheels: Table = np.empty((MEMORY, 2 * LAG_STEPS + 1, 3), np.float32)
        self._first = 0  # of those that count
        self._open: deque[tuple[int, float, float]] = deque()  # that later odometry adds to

    def __len__(self) -> int:
        return min(self.added - self._first, MEMORY)

    def latest(self, count: int = MEMORY) -> NDArray[np.int64]:
        """Their rows, oldest first."""
        return np.arange(self.added - min(count, len(self)), self.added) % MEMORY

    def keep_only(self, count: int) -> None:
        self._first = max(self._first, self.added - count)

    def add(self, start: float, end: float, step: Pose, information: FloatArray) -> None:
        """The lidar's step between two stamps."""
        row = self.added % MEMORY
        self.seconds[row] = end - start
        _as_twist(step, information, self.lidar[row], self.covariance[row])
        self._open.append((row, start, end))
        self.added += 1

    def is_due(self, time: float) -> bool:
        """Whether `read_wheels` should not wait, as the odometry keeps only a short history."""
        return bool(self._open) and not 0 <= time - self._open[0][2] < 2 * MAX_LAG

    def read_wheels(self, wheels: Wheels, time: float) -> None:
        """Fill in the wheels' motion, as far as it is known at `time`."""
        waiting = self._open
        if waiting:
            times, poses = wheels.stretch(waiting[0][1] - MAX_LAG, waiting[-1][2] + MAX_LAG)
            for row, start, end in waiting:
                _twists_by_lag(times, poses, start, end, self.wheels[row])
        while waiting and not 0 <= time - waiting[0][2] < MAX_LAG:
            waiting.popleft()


@helper
def _twist(step: Pose) -> Pose:
    """Seen from halfway through the turn, a step along an arc has no side step."""
    half = step[2] / 2
    (cos, sin), arc = cos_sin(half), 1 + half * half / 6
    return arc * (cos * step[0] + sin * step[1]), arc * (cos * step[1] - sin * step[0]), step[2]


@kernel
def _as_twist(step: Pose, information: FloatArray, twist: FloatArray, spread: FloatArray) -> None:
    twist[0], twist[1], twist[2] = _twist(step)
    covariance = inverse(added(rows(information), diagonal(1.0, 1.0, 1.0), 0.01))
    store(rotated(covariance, -step[2] / 2), spread)


@helper
def _pose_at(times: FloatArray, poses: FloatArray, time: float, after: int) -> tuple[Pose, int]:
    """Also the first sample after `time`, which is no later than `after`."""
    while after > 1 and times[after - 1] >= time:
        after -= 1
    x, y, yaw = poses[after - 1, 0], poses[after - 1, 1], poses[after - 1, 2]
    dx, dy, turn = minus((poses[after, 0], poses[after, 1], poses[after, 2]), (x, y, yaw))
    late = (time - times[after - 1]) / (times[after] - times[after - 1])
    nearest = min(time - times[after - 1], times[after] - time)
    if times[after] - times[after - 1] > GAP and nearest > 2 * LAG_STEP:
        late = math.nan
    return (x + late * dx, y + late * dy, yaw + late * turn), after


@kernel
def _twists_by_lag(
    times: FloatArray, poses: FloatArray, start: float, end: float, table: Table
) -> None:
    at_start = at_end = len(times) - 1
    for place in range(len(table)):
        lag = (place - LAG_STEPS) * LAG_STEP
        twist = (math.nan, math.nan, math.nan)
        if len(times) > 1 and times[0] <= start - lag and end - lag <= times[-1] + LAG_STEP:
            first, at_start = _pose_at(times, poses, start - lag, at_start)
            last, at_end = _pose_at(times, poses, end - lag, at_end)
            twist = _twist(between(first, last))
        table[place, 0], table[place, 1], table[place, 2] = twist
