"""Whether the scans still support the tracked pose. Scores are those of `Fit`."""

from enum import Enum, auto

from pf_localization.models.fit import Fit

# An outdated map contradicts a right pose by up to about a third, for metres on end. So evidence
# beyond that is summed over the distance driven (a CUSUM test), and time counts when parked.
CONTRADICTION = 0.4
MIN_MATCHED = 0.15  # with fewer beams on walls, nothing supports the pose
DOUBT_LIMIT = 0.08  # excess share · m
PARKED_SPEED = 0.4  # m/s that time is counted as
MAX_EXPOSURE = 0.3  # m that one scan can stand for

# A kidnap is sudden, which an outdated map is not. Each pair is a drop of the score and a rise
# of the contradiction, from one scan to the next.
SURPRISES = ((0.1, 0.035), (0.3, -1.0))  # worth a search for a better place
SHOCK = (0.4, 0.3)  # the pose is given up at once

POOR_MATCH, POOR_CONTRADICTION = 0.5, 0.25  # such a pose is checked, at ever longer intervals
FIRST_CHECK = 1.0  # m
LIFT_DISTANCE = 1.0  # m


class Origin(Enum):
    """Where a pose came from."""

    SEARCH = auto()
    GIVEN = auto()  # by a user or a program
    PLACEHOLDER = auto()  # by a program that may know nothing
    LIFT = (
        auto()
    )  # with a new map. Lifts are seldom mapped: at first only beams through walls count


class Health:
    def __init__(self, origin: Origin) -> None:
        self.contradicted = False  # the pose is wrong, or at least not to be trusted
        self.suspect = False  # a search should look for a better one
        self._origin = origin
        self._in_lift_for = LIFT_DISTANCE if origin is Origin.LIFT else 0.0
        self._doubt = 0.0
        self._last: Fit | None = None
        self._before_surprise: float | None = None  # the score, until a search has answered
        self._poor_for, self._check_after = 0.0, FIRST_CHECK

    def rejects(self, fit: Fit) -> bool:
        """Whether this one scan speaks against a pose."""
        return self._excess(fit) > 0

    def update(self, fit: Fit, distance: float, seconds: float) -> None:
        self._in_lift_for -= distance
        exposure = min(max(distance, PARKED_SPEED * seconds, 0.005), MAX_EXPOSURE)
        self._doubt = max(0.0, self._doubt + self._excess(fit) * exposure)

        last, self._last = self._last or fit, fit
        drop, rise = last.score - fit.score, fit.contradiction - last.contradiction
        surprised = any(drop > least and rise > with_it for least, with_it in SURPRISES)
        if surprised and self._before_surprise is None:
            self._before_surprise = last.score

        poor = fit.matched < POOR_MATCH or fit.contradiction > POOR_CONTRADICTION
        self._poor_for = max(self._poor_for + (exposure if poor else -exposure), 0.0)
        overdue = self._poor_for > self._check_after
        if overdue:
            self._poor_for, self._check_after = 0.0, 2 * self._check_after
        self.contradicted = self._doubt > DOUBT_LIMIT or (drop > SHOCK[0] and rise > SHOCK[1])
        self.suspect = (surprised or overdue) and self._in_lift_for <= 0

    def is_outmatched(self, own: float, best: float, confirmed: bool) -> bool:
        """Whether a search, whose best place scored `best`, unseats a pose that scores `own`."""
        before, self._before_surprise = self._before_surprise, None
        if not confirmed:
            needed = 0.08 if self._origin is Origin.PLACEHOLDER else 0.25
            return best - own > needed + 0.5 * (1 - best)
        if before is not None:  # after a kidnap, some place fits as well as this one used to
            return best - own > 0.06 + min(max(before - best, 0.0), 0.3)
        return best - own > 0.45 and best > 0.85

    def _excess(self, fit: Fit) -> float:
        if self._in_lift_for > 0:
            return min(fit.contradiction, 2 * fit.through) - CONTRADICTION
        return max(fit.contradiction - CONTRADICTION, 3 * (MIN_MATCHED - fit.matched))
