"""The recent path of the base in the odometry frame."""

import math
from bisect import bisect_left
from enum import Enum, auto
from itertools import chain, pairwise

import numpy as np

from pf_localization.geometry.se2 import (
    IDENTITY,
    FloatArray,
    Pose,
    between,
    compose,
    interpolate,
    invert,
    is_near,
)

HISTORY = 4096  # samples, at least
RECENT = 8  # samples that show how the odometry has been stepping
CLOCK_JUMP = 0.5  # s; a sample older than the last by more is on a new clock, not just late
MAX_EXTRAPOLATION = 0.15  # s
MAX_GAP = 2.0  # s between samples, beyond which nobody knows how a robot got from one to the next
SPEED_WINDOW = 0.1  # s, at least, over which speed is measured, as stamps come in bursts

SMALL_STEP = (0.05, 0.1)  # m, rad; always taken for motion
# A step is no motion if it is beyond any robot, or far beyond what this one has been doing.
FREE_STEP = (0.5, 0.6)  # m, rad, on top of twice the longest recent step
SPEED_MARGIN = (3.0, 4.0)  # m/s, rad/s, on top of twice the present speed
ACCELERATION = 10.0  # m/s²
TOP_SPEED = 40.0  # m/s
ZERO = 1e-3  # m and rad


class Event(Enum):
    RESET = auto()  # the pose snapped
    BEGAN = auto()  # the first odometry came, after scans without any
    CLOCK_BACK = auto()
    REWOUND = auto()  # both at once: a bag looped, or a simulator was reset


class OdometryTrack:
    """Keeps the path continuous: where the reported pose snaps, an offset absorbs the step."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.reported = IDENTITY  # the last sample
        self._poses: list[Pose] = []  # continuous
        self._offsets: list[Pose] = []  # continuous = offset ⊕ reported
        self._reported_before = IDENTITY

    def add(self, time: float, reported: Pose, new_source: bool = False) -> Event | None:
        """Append a sample. With `new_source`, it continues the path from wherever it ends."""
        event, offset = None, IDENTITY
        if self.times:
            elapsed, offset = time - self.times[-1], self._offsets[-1]
            if -CLOCK_JUMP < elapsed <= 0 and not new_source:
                return None
            if new_source or self._snapped(reported, max(elapsed, 0.0)):
                event = None if new_source else Event.RESET
                offset = compose(self.at(max(time, self.times[-1])), invert(reported))
            if elapsed <= -CLOCK_JUMP:
                event = Event.REWOUND if event else Event.CLOCK_BACK
            if elapsed <= 0:
                self._forget(slice(bisect_left(self.times, time) if event is None else 0, None))
            elif len(self.times) > 2 * HISTORY:
                self._forget(slice(HISTORY))
        self._reported_before, self.reported = self.reported, reported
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

    def stretch(self, start: float, end: float) -> tuple[FloatArray, FloatArray]:
        """The times and (N, 3) continuous poses of the samples that span these times."""
        span = slice(max(bisect_left(self.times, start) - 1, 0), bisect_left(self.times, end) + 1)
        poses = np.fromiter(chain.from_iterable(self._poses[span]), float)
        return np.array(self.times[span]), poses.reshape(-1, 3)

    def as_reported(self, time: float, pose: Pose) -> Pose:
        """A continuous pose as the odometry frame itself had it at that time, resets and all."""
        offset = self._offsets[min(bisect_left(self.times, time), len(self.times) - 1)]
        return pose if offset is IDENTITY else between(offset, pose)

    def covers(self, time: float) -> bool:
        """Whether `at` knows the pose, rather than guesses it."""
        times, after = self.times, bisect_left(self.times, time)
        if 0 < after < len(times) and (
            times[after] - times[after - 1] <= MAX_GAP
            or is_near(self._poses[after - 1], self._poses[after], *SMALL_STEP)
        ):
            return True
        neighbours = times[max(after - 1, 0) : after + 1]
        return any(abs(time - sample) <= MAX_EXTRAPOLATION for sample in neighbours)

    def period(self) -> float:
        """The longest time between recent samples; infinite while there are few."""
        recent = self.times[-RECENT:]
        return max(b - a for a, b in pairwise(recent)) if len(recent) == RECENT else math.inf

    def expected_step(self, seconds: float) -> Pose:
        """From the last sample, at the present speed."""
        first = max(bisect_left(self.times, self.times[-1] - SPEED_WINDOW) - 1, 0)
        span = self.times[-1] - self.times[first]
        x, y, yaw = between(self._poses[-1], self._poses[first])
        scale = -seconds / span if span else 0.0
        return (scale * x, scale * y, scale * yaw)

    def _snapped(self, reported: Pose, elapsed: float) -> bool:
        if is_near(reported, self.reported, *SMALL_STEP):
            return False
        step = between(self.reported, reported)
        return self._zeroed(reported, step, elapsed) or self._out_of_reach(step, elapsed)

    def _zeroed(self, reported: Pose, step: Pose, elapsed: float) -> bool:
        """Whether the position or the yaw begins again at zero, where the robot was not heading."""
        if math.hypot(*reported[:2]) > 2 * SMALL_STEP[0] and abs(reported[2]) > SMALL_STEP[1]:
            return False
        # A moving robot has left zero again by its next sample.
        period = self.period()
        since = self.expected_step(1.5 * period if period < 2 * SPEED_WINDOW else 0.0)
        at_origin = math.hypot(*reported[:2]) <= ZERO + math.hypot(*since[:2])
        expected = self.expected_step(elapsed)
        distance, turn = math.hypot(*step[:2]), abs(step[2])
        if at_origin and math.dist(step[:2], expected[:2]) > max(SMALL_STEP[0], distance / 2):
            return distance > SMALL_STEP[0]
        # Many a drive faces along x, so the yaw alone must also be sudden.
        allowed = turn / 2 if at_origin else SMALL_STEP[1] + SPEED_MARGIN[1] * elapsed
        unexpected = turn > SMALL_STEP[1] and abs(step[2] - expected[2]) > allowed
        return unexpected and abs(reported[2]) <= ZERO + abs(since[2])

    def _out_of_reach(self, step: Pose, elapsed: float) -> bool:
        distance, turn = math.hypot(*step[:2]), abs(step[2])
        if distance <= FREE_STEP[0] and turn <= FREE_STEP[1]:
            return False
        recent = [between(a, b) for a, b in pairwise(self._poses[-RECENT:])]
        stride = max((math.hypot(x, y) for x, y, _ in recent), default=TOP_SPEED * elapsed / 2)
        swing = max((abs(yaw) for _, _, yaw in recent), default=0.0)
        x, y, turn_rate = self.expected_step(1.0)
        speed = 2 * math.hypot(x, y) + SPEED_MARGIN[0] + ACCELERATION * elapsed / 2
        if turn > FREE_STEP[1] + 2 * swing + (2 * abs(turn_rate) + SPEED_MARGIN[1]) * elapsed:
            return True
        # The same long step twice is motion after all.
        last = between(self._reported_before, self.reported)
        again = len(self.times) > 1 and math.dist(step[:2], last[:2]) < distance / 2
        return not again and distance > FREE_STEP[0] + 2 * stride + min(speed, TOP_SPEED) * elapsed

    def _forget(self, samples: slice) -> None:
        del self.times[samples], self._poses[samples], self._offsets[samples]
