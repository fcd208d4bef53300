"""When a sweep's beams were measured, and the scan with the motion in that time taken out."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pf_localization.geometry.se2 import Pose, between
from pf_localization.models.calibration.sweep_order import claimed_order
from pf_localization.models.calibration.windows import Wheels
from pf_localization.models.scan import Scan
from pf_localization.models.timed_scan import AS_LISTED, SweepOrder, TimedScan

PATH_LEGS = 2  # the base's path during a sweep is followed in this many straight legs

_AT_REST = np.zeros((2, 3))


class Timing(NamedTuple):
    order: SweepOrder = AS_LISTED
    duration: float = 0.0  # s from the first beam to the last
    offset: float = 0.0  # s by which the stamp is late; 0 until the drive has shown otherwise
    measured: float = 0.0  # the same, as estimated
    sigma: float = math.inf  # of that

    def middle_of(self, scan: TimedScan) -> float:
        """When the sweep was half done, on the odometry's clock."""
        return scan.start - self.offset + self.duration / 2


def claimed_timing(scan: TimedScan) -> Timing:
    return Timing(claimed_order(scan), scan.duration)


def deskewed(
    scan: TimedScan,
    timing: Timing,
    track: Wheels,
    time: float,
    corrected: Callable[[Pose], Pose] | None = None,
) -> Scan:
    """The beams as seen from the base at `time` on the odometry's clock.

    Args:
        corrected: Gives the true step for a short one of `track`.
    """
    start = scan.start - timing.offset
    if start == time and not timing.duration:
        return scan.deskewed(_AT_REST)
    origin, leg = track.at(time), timing.duration / PATH_LEGS
    path = [between(origin, track.at(start + leg * k)) for k in range(PATH_LEGS + 1)]
    if corrected:
        path = [corrected(step) for step in path]
    return scan.deskewed(np.array(path), timing.order)
