"""The recent path of the base in the odometry frame."""

import math
from bisect import bisect_left
from enum import Enum, auto

from pf_localization.geometry.se2 import (
    IDENTITY,
    Pose,
    between,
    compose,
    interpolate,
    invert,
    is_near,
)

HISTORY = 4096  # samples, at least
CLOCK_JUMP = 0.5  # s; a sample older than the last by more is on a new clock, not just late
MAX_EXTRAPOLATION = 0.15  # s
# A step is no motion if it is beyond any robot, or far beyond what this one has been doing.
# Stamps come in bursts, so steps up to the first pair always count.
FREE_STEP = (0.5, 0.6)  # m, rad
SPEED_MARGIN = (3.0, 4.0)  # m/s, rad/s, on top of twice the last speed
TOP_SPEED = 40.0  # m/s


class Event(Enum):
    RESET = auto()  # the pose snapped
    CLOCK_BACK = auto()
    REWOUND = auto()  # both at once: a bag looped, or a simulator was reset


class OdometryTrack:
    """Keeps the path continuous: where the reported pose snaps, an offset absorbs the step."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self._poses: list[Pose] = []  # continuous
        self._offsets: list[Pose] = []  # continuous = offset ⊕ reported
        self._reported = IDENTITY
        self._speed = (TOP_SPEED, 0.0)  # m/s and rad/s over the last step

    def add(self, time: float, reported: Pose, new_source: bool = False) -> Event | None:
        """Append a sample. With `new_source`, it continues the path from wherever it ends."""
        event, offset = None, IDENTITY
        if self.times:
            elapsed, offset = time - self.times[-1], self._offsets[-1]
            if -CLOCK_JUMP < elapsed <= 0 and not new_source:
                return None
            if self._snapped(reported, max(elapsed, 0.0)) or new_source:
                event = None if new_source else Event.RESET
                offset = compose(
                    self.at(time) if elapsed > 0 else self._poses[-1], invert(reported)
                )
            if elapsed <= 0:
                if not new_source:
                    event = Event.REWOUND if event else Event.CLOCK_BACK
                self._forget(len(self.times))
            elif len(self.times) > 2 * HISTORY:
                self._forget(HISTORY)
        self._reported = reported
        self.times.append(time)
        self._poses.append(reported if offset is IDENTITY else compose(offset, reported))
        self._offsets.append(offset)
        return event

    def at(self, time: float) -> Pose:
        """The continuous pose: interpolated, or carried a little past the last sample."""
        times = self.times
        after = bisect_left(times, time)
        if after == 0 or len(times) == 1:
            return self._poses[0]
        before = after - 1
        if after == len(times):
            after = before
            time = min(time, times[after] + MAX_EXTRAPOLATION)
            # The speed over a longer stretch, as the last two stamps may be a burst.
            before = max(bisect_left(times, 2 * times[after] - time) - 1, 0)
            time = min(time, 2 * times[after] - times[before])
        fraction = (time - times[before]) / (times[after] - times[before])
        return interpolate(self._poses[before], self._poses[after], fraction)

    def reported_at(self, time: float) -> Pose:
        """The pose as the odometry frame itself has it, resets and all."""
        offset = self._offsets[min(bisect_left(self.times, time), len(self.times) - 1)]
        return between(offset, self.at(time))

    def _snapped(self, reported: Pose, elapsed: float) -> bool:
        x, y, yaw = between(self._reported, reported)
        distance, turn = math.hypot(x, y), abs(yaw)
        speed, turn_rate = self._speed
        if distance > 0.05 or turn > 0.1:
            too_far = distance > FREE_STEP[0] + (2 * speed + SPEED_MARGIN[0]) * elapsed
            too_fast = turn > FREE_STEP[1] + (2 * turn_rate + SPEED_MARGIN[1]) * elapsed
            # A restarted driver begins again at zero, however long it was away.
            if too_far or too_fast or is_near(reported, IDENTITY, 1e-3, 1e-3):
                self._speed = (min(2 * speed + 1, TOP_SPEED), turn_rate)  # in case it was real
                return True
        if elapsed > 0:
            self._speed = (min(distance / elapsed, TOP_SPEED), turn / elapsed)
        return False

    def _forget(self, count: int) -> None:
        del self.times[:count], self._poses[:count], self._offsets[:count]
