"""Whether the robot was carried off between two scans."""

import math

from pf_localization.models.scan import SPACING

CARRIES_PER_SECOND = 1 / 3600
# Of the surface that two scans can compare, people change some, and a kidnap most.
EVEN_SHARE, NATS_PER_SHARE = 0.33, 64.0  # the changed share that says neither, and the slope
HALF_SURE = 2.0  # m of compared surface that give half of those nats
CLEAR_BREAK = math.log(0.5)


def log_break(agreeing: float, contradicting: float, seconds: float) -> float:
    """The log probability, from the surfels that are where they were and those that cannot be."""
    compared = agreeing + contradicting
    excess = contradicting - EVEN_SHARE * compared
    log_odds = math.log(min(CARRIES_PER_SECOND * max(seconds, 0.1), 1.0))
    log_odds += NATS_PER_SHARE * excess / (compared + HALF_SURE / SPACING)
    return -math.log1p(math.exp(-log_odds))
