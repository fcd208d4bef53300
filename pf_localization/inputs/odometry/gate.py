"""Telling a lasting jump of the odometry from a glitch, or from a second publisher."""

from typing import NamedTuple

from pf_localization.geometry.se2 import Pose, between, is_near
from pf_localization.inputs.odometry.track import CLOCK_JUMP, OdometryTrack

STEADY_PERIOD = 0.11  # s; slower odometry is taken as it comes, as its next sample is too far off
PATIENCE = 2.5  # periods for which the old path may still go on
MAX_DOUBTED = 16  # samples
TOLERANCE = 0.05  # m and rad from the expected pose,
SPEED_CHANGE = (1.5, 3.0)  # plus these m/s and rad/s for one period


class Sample(NamedTuple):
    time: float
    pose: Pose
    arrival: float


class OdometryGate:
    """Holds back samples that break with the path. If the path goes on, they were strays."""

    def __init__(self, track: OdometryTrack) -> None:
        self.strays = 0
        self._track = track
        self._doubted: list[Sample] = []

    def admit(self, sample: Sample) -> list[Sample]:
        """The samples that may now join the track."""
        track, doubted = self._track, self._doubted
        elapsed = sample.time - track.times[-1] if track.times else 0.0
        if -CLOCK_JUMP < elapsed <= 0 and track.times:  # late or repeated
            return []
        in_time = abs(elapsed) < CLOCK_JUMP
        if not (in_time and is_near(sample.pose, track.reported, TOLERANCE, TOLERANCE)):
            period = track.period()
            if period <= STEADY_PERIOD and not (in_time and self._follows(sample, elapsed, period)):
                doubted.append(sample)
                lasting = abs(sample.time - doubted[0].time) >= PATIENCE * period
                return self.release() if lasting or len(doubted) >= MAX_DOUBTED else []
        if doubted:
            self.strays += len(self.release())
        return [sample]

    def release(self) -> list[Sample]:
        """Stop waiting for the old path."""
        doubted, self._doubted = self._doubted, []
        return doubted

    def _follows(self, sample: Sample, elapsed: float, period: float) -> bool:
        distance, angle = (TOLERANCE + change * period for change in SPEED_CHANGE)
        step = between(self._track.reported, sample.pose)
        return is_near(step, self._track.expected_step(elapsed), distance, angle)
