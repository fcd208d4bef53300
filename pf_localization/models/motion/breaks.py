"""Whether the robot was carried off between two scans."""

import math

import numpy as np

from pf_localization.models.scan import SPACING

CARRIES_PER_SECOND = 1 / 3600
FEW_PEOPLE = 0.04  # the contradicted share that the nats below allow for
HALF_SURE = 2.0  # m of compared surface at which half of its change counts
# The nats for a break, by how much of the view has changed. People stay under 0.15, a carry from
# one corridor to another gives 0.2 to 0.4, and so may a jolt that points the lidar at the floor.
CHANGES = (0.0, 0.1, 0.2, 0.25, 0.4, 0.5, 1.0)
NATS = (-20.0, -17.0, 2.0, 5.0, 7.0, 10.5, 40.0)
# Log probabilities from which the local map is begun anew, and from which the pose is given up.
SUSPECTED_BREAK, CLEAR_BREAK = -16.0, math.log(0.5)


class BreakDetector:
    """It takes two signs, since each alone is common, and each against what is usual here.

    Around a corner, few surfels lie on the local map. Among people, some contradict the last scan.
    """

    def __init__(self) -> None:
        self.overlap = 0.8  # the share of a scan that usually lies on the local map
        self._contradicted = 0.0  # and the share that is usually contradicted
        self._scans = 0

    def log_break(self, surfels: int, agreeing: float, contradicting: int, seconds: float) -> float:
        """The log probability for one scan, which then counts towards what is usual."""
        contradicted = contradicting / (agreeing + contradicting + HALF_SURE / SPACING)
        unusual = contradicted - 2 * max(self._contradicted - FEW_PEOPLE, 0.0)
        missing = 1 - agreeing / max(self.overlap * surfels, 1e-9)
        change = math.sqrt(max(unusual, 0.0) * max(missing, 0.0))
        log_odds = math.log(min(CARRIES_PER_SECOND * max(seconds, 0.1), 1.0))
        log_odds += float(np.interp(change, CHANGES, NATS)) if change else NATS[0]
        if log_odds < 0:
            self._scans += 1
            self.overlap += (agreeing / surfels - self.overlap) / min(self._scans, 3)
            self._contradicted += (contradicted - self._contradicted) / min(self._scans, 10)
        return -math.log1p(math.exp(-log_odds))
