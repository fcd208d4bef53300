"""When one place is the only one that fits."""

import math

from pf_localization.geometry.se2 import is_near
from pf_localization.localizer.places import Place

NOISE = 0.02  # of score in one view: smaller differences must not add up to a false lead
MIN_LEAD = 0.08
# The more of the scans the best place leaves unexplained, the more a wrong one can win by chance.
LEAD_PER_MISFIT = 0.6
NOWHERE = 0.45  # the score of the rival that is always there: a place that is not on the map
NEIGHBOUR = (0.8, 0.4)  # m, rad; such a rival is the same place, slid along a corridor
NEIGHBOUR_LEAD = 1 / 3  # of the usual lead


def lead(first: Place, second: Place) -> float:
    """How much better the first place fits, over all views."""
    gaps = (a - b for a, b in zip(first.scores, second.scores, strict=True))
    return sum(gap - max(-NOISE, min(NOISE, gap)) for gap in gaps) + first.bonus - second.bonus


def needed_lead(place: Place) -> float:
    views = len(place.scores)
    misfit = 1 - sum(place.scores) / views
    return (MIN_LEAD + LEAD_PER_MISFIT * misfit) * math.sqrt(views)


def contenders(places: list[Place]) -> list[Place]:
    """The first of the ranked places, and those that it does not clearly beat."""
    best, needed = places[0], needed_lead(places[0])

    def is_beaten(rival: Place) -> bool:
        share = NEIGHBOUR_LEAD if is_near(best.pose, rival.pose, *NEIGHBOUR) else 1.0
        # A bonus settles a tie, but never overrules the scans.
        by_scans = lead(best, rival) - best.bonus + rival.bonus
        return lead(best, rival) >= share * needed and by_scans > -MIN_LEAD

    return [best, *(rival for rival in places[1:] if not is_beaten(rival))]


def winner(places: list[Place]) -> Place | None:
    """The first of the ranked places, if it clearly beats every other and still fits."""
    if not places or len(contenders(places)) > 1:
        return None
    best = places[0]
    fits = best.total - NOWHERE * len(best.scores) >= needed_lead(best)
    return best if fits and best.scores[-1] >= NOWHERE else None
