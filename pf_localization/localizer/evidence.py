"""How much the local map speaks for a placement, against "somewhere that the map does not show"."""

import math

from pf_localization.localizer.priors import (
    FULL_VIEW,
    INDEPENDENT_THINGS,
    MAP_ENDS,
    REFUTING,
    STALENESS,
    UNMAPPED_VIEW,
)
from pf_localization.models.sensor.fit import Counts


def log_evidence(counts: Counts) -> float:
    """In nats, summed over how stale the map may be, and whether it ends here."""
    confirmed, new, _, seen_through, rough = counts
    things = confirmed + new + seen_through
    weight = 1 / (1 + things / INDEPENDENT_THINGS)
    against = 1 + (REFUTING - 1) * min(things / FULL_VIEW, 1.0)
    total = 0.0
    for share, on, near, free, through in STALENESS:
        nats = on * (confirmed - rough) + near * rough + free * new + through * seen_through
        total += share * math.exp(weight * nats * (1 if nats > 0 else against))
    return math.log(total) + log_coverage(counts)


def log_coverage(counts: Counts) -> float:
    """What the unmapped things say: at the most, that the map ends here."""
    share = counts.unmapped / (counts.confirmed + counts.new + counts.unmapped + 1)
    return math.log(MAP_ENDS + (1 - MAP_ENDS) * math.exp(-UNMAPPED_VIEW * share))


def lead_nearby(counts: Counts, other: Counts) -> float:
    """The nats by which one alignment at a place beats another.

    There, a thing meets a wall by chance only rarely, so it counts more than between far places,
    and the more so the fresher the map is.
    """
    gain = counts.confirmed - counts.seen_through - other.confirmed + other.seen_through
    gain -= (counts.rough - other.rough) / 2
    return gain * math.log(2 + 2 * counts.confirmed / (1 + counts.new + counts.seen_through))


def best_evidence(things: float) -> float:
    """Of a place where each of so many things is confirmed."""
    return log_evidence(Counts(things, 0.0, 0.0, 0.0))
