"""When one place is the only one that fits."""

from pf_localization.localizer.places import Place

NOISE = 0.04
LEAD = 0.12


def lead(first: Place, second: Place) -> float:
    gaps = [a - b for a, b in zip(first.scores, second.scores, strict=True)]
    return sum(g - max(-NOISE, min(NOISE, g)) for g in gaps) + first.bonus - second.bonus


def winner(places: list[Place]) -> Place | None:
    if not places:
        return None
    best = places[0]
    scores = best.scores
    mean = sum(scores) / len(scores)
    if mean < 0.45 or scores[-1] < 0.4:
        return None
    needed = LEAD + 0.5 * (1 - mean) * len(scores) ** 0.5
    return best if all(lead(best, other) >= needed for other in places[1:]) else None
