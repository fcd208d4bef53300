"""When one place is the only one that fits. Scores are those of `Fit`."""

import math

import numpy as np

from pf_localization.geometry.se2 import is_near
from pf_localization.localizer.places import Place

NOISE = 0.02  # of score in one view: smaller differences must not add up to a false lead
MIN_LEAD = 0.115
# Two places are compared beam by beam, as in McNemar's test. Beams that neither explains, such as
# those on people, say nothing. Beams that favour the rival show how much is chance.
LEAD_PER_DISSENT = 2.9
NEIGHBOUR = (0.8, 0.4)  # m, rad; such a rival is the same place, slid along a corridor
NEIGHBOUR_LEAD = 1 / 3  # of the usual lead

# One rival is always there: a place that is not on the map. The more of the scans the best place
# leaves unexplained, the more it must beat this one by.
NOWHERE = 0.5
NOWHERE_LEAD, LEAD_PER_MISFIT = 0.08, 0.6
INDEPENDENT_VIEWS = 5  # more views of the same room show the same misfit


def beats(best: Place, rival: Place) -> bool:
    """Whether the scans, and any hint, clearly favour the first place."""
    lead = dissent = 0.0
    for ours, theirs in zip(best.fits, rival.fits, strict=True):
        gap = ours.score - theirs.score
        lead += gap - max(-NOISE, min(NOISE, gap))
        dissent += float(np.maximum(theirs.beam_scores - ours.beam_scores, 0).mean())
    views = len(best.fits)
    needed = (MIN_LEAD + LEAD_PER_DISSENT * dissent / views) * views**0.25
    if is_near(best.pose, rival.pose, *NEIGHBOUR):
        needed *= NEIGHBOUR_LEAD
    # A hint settles a tie, but never overrules the scans.
    return lead + best.bonus - rival.bonus >= needed and lead > -MIN_LEAD


def winner(places: list[Place]) -> Place | None:
    """The first of the ranked places, if it beats every other and fits well enough itself."""
    if not places or not all(beats(places[0], rival) for rival in places[1:]):
        return None
    best, views = places[0], len(places[0].fits)
    misfit = 1 - (best.total - best.bonus) / views
    needed = (NOWHERE_LEAD + LEAD_PER_MISFIT * misfit) / math.sqrt(min(views, INDEPENDENT_VIEWS))
    fits = best.total / views - NOWHERE >= needed and best.fits[-1].score >= NOWHERE
    return best if fits else None
