"""Whether the robot was carried off between two scans."""

import math

import numpy as np

from pf_localization.models.scan import SPACING

CARRIES_PER_SECOND = 1 / 3600
HALF_SURE = 2.0  # m of compared surface at which half of its change counts
# The nats for a break, by how much of the view has changed. People stay under 0.15, a carry from
# one corridor to another gives 0.2 to 0.4, and so may a jolt that points the lidar at the floor.
CHANGES = (0.0, 0.1, 0.2, 0.25, 0.4, 0.5, 1.0)
NATS = (-20.0, -17.0, 2.0, 5.0, 7.0, 10.5, 40.0)
# Log probabilities from which the local map is begun anew, and from which the pose is given up.
SUSPECTED_BREAK, CLEAR_BREAK = -16.0, math.log(0.5)


def log_break(agreeing: float, expected: float, contradicting: float, seconds: float) -> float:
    """The log probability. It takes both signs, since each alone is common.

    Args:
        agreeing: The scan's surfels that lie on the local map.
        expected: How many usually do. Far fewer do around a corner.
        contradicting: Those that the last scan saw past, or the reverse, as with people.
    """
    contradicted = contradicting / (agreeing + contradicting + HALF_SURE / SPACING)
    change = math.sqrt(contradicted * max(1 - agreeing / max(expected, 1e-9), 0.0))
    log_odds = math.log(min(CARRIES_PER_SECOND * max(seconds, 0.1), 1.0))
    log_odds += float(np.interp(change, CHANGES, NATS)) if change else NATS[0]
    return -math.log1p(math.exp(-log_odds))
