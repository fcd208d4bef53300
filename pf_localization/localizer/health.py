"""Whether the scans still support the tracked pose. Scores are those of `Fit`."""

import math
from enum import Enum, auto

from pf_localization.geometry.se2 import between
from pf_localization.localizer.places import View
from pf_localization.models.fit import FIT_BEAMS, Fit
from pf_localization.models.motion import is_standing

# An outdated map contradicts a right pose by up to about a third, for metres on end. So evidence
# beyond that is summed over the distance driven (a CUSUM test), and time counts when parked.
CONTRADICTION = 0.4
MIN_MATCHED = 0.15  # with fewer beams on walls, nothing supports the pose
DOUBT_LIMIT = 0.08  # excess share · m
PARKED_SPEED = 0.4  # m/s that time is counted as
MAX_EXPOSURE = 0.3  # m that one scan can stand for

# A kidnap is sudden, which an outdated map is not. Each pair is a drop of the score and a rise
# of the contradiction, from one scan to the next.
SURPRISES = ((0.1, 0.035), (0.18, -1.0), (-0.05, 0.055))  # worth a search for a better place
SHOCK = (0.4, 0.3)  # the pose is given up at once
CONTINUOUS = 0.78  # either counts only if less of the scan than this was in the last one too
CONTINUOUS_IF_SHORT = 0.55  # with no beams through walls, as when people step in
SLIPPING = 0.05  # a drop that suggests, while the wheels stand, that the robot is being moved
SOME_THROUGH = 0.03  # of the beams: more than a right pose shows
RECHECKS, RECHECK_DISTANCE = 6, 0.3  # m

POOR_MATCH, POOR_CONTRADICTION = 0.5, 0.25  # such a pose is checked, at ever longer intervals
POOR_IF_UNPROVEN = 0.88  # score; a given pose may have been a look-alike all along
FIRST_CHECK = 0.5  # m
LIFT_DISTANCE = 1.0  # m


class Origin(Enum):
    """Where a pose came from."""

    SEARCH = auto()
    GIVEN = auto()  # by a user or a program
    PLACEHOLDER = auto()  # by a program that may know nothing
    LIFT = auto()  # with a new map. Lifts are seldom mapped: at first only through-beams count


class Health:
    def __init__(self, origin: Origin) -> None:
        self.contradicted = False  # the pose is wrong, or at least not to be trusted
        self.suspect = False  # a search should look for a better one
        self.slipping = False  # a look nearby should
        self.expected_score: float | None = None  # while the pose is on probation
        self.origin = origin
        self.proven = origin is Origin.SEARCH  # whether a search has ever found it unrivalled
        self._in_lift_for = LIFT_DISTANCE if origin is Origin.LIFT else 0.0
        self._doubt = 0.0
        self._last: Fit | None = None
        self._rechecks_left, self._since_check = 0, 0.0
        self._poor_for, self._check_after = 0.0, FIRST_CHECK

    @property
    def kidnapped(self) -> bool:
        """Whether the view changed at a stroke, and not just by something covering the lidar."""
        seen_through = self._last is not None and self._last.through > SOME_THROUGH
        return self.expected_score is not None and seen_through

    @property
    def in_lift(self) -> bool:
        return self._in_lift_for > 0

    def rejects(self, fit: Fit) -> bool:
        """Whether this one scan speaks against a pose."""
        return self._excess(fit) > 0

    def update(self, fit: Fit, view: View, last_view: View) -> None:
        distance = math.dist(last_view.odometry[:2], view.odometry[:2])
        seconds = abs(view.time - last_view.time)
        self._in_lift_for -= distance
        exposure = min(max(distance, PARKED_SPEED * seconds, 0.005), MAX_EXPOSURE)
        self._doubt = max(0.0, self._doubt + self._excess(fit) * exposure)

        last, self._last = self._last or fit, fit
        drop, rise = last.score - fit.score, fit.contradiction - last.contradiction
        jolted = any(drop > least and rise > with_it for least, with_it in SURPRISES)
        least = CONTINUOUS if fit.through > SOME_THROUGH else CONTINUOUS_IF_SHORT
        surprised = jolted and _continuity(view, last_view) < least
        self.slipping = (
            is_standing(distance, seconds) and (jolted or drop > SLIPPING) and not surprised
        )
        if surprised and self.expected_score is None:
            self.put_on_probation(last.score)
        self._since_check += distance
        again = self.expected_score is not None and self._since_check > RECHECK_DISTANCE

        poor = fit.matched < POOR_MATCH or fit.contradiction > POOR_CONTRADICTION
        poor = poor or (not self.proven and fit.score < POOR_IF_UNPROVEN)
        self._poor_for = max(self._poor_for + (exposure if poor else -exposure), 0.0)
        overdue = self._poor_for > self._check_after
        if overdue:
            self._poor_for, self._check_after = 0.0, 2 * self._check_after
        self.contradicted = self._doubt > DOUBT_LIMIT or (
            surprised and drop > SHOCK[0] and rise > SHOCK[1]
        )
        self.suspect = (surprised or again or overdue) and not self.in_lift
        if self.suspect:
            self._since_check = 0.0

    def put_on_probation(self, expected_score: float) -> None:
        """Check the pose again and again over the next stretch: it should have scored higher."""
        self.expected_score, self._rechecks_left = expected_score, RECHECKS

    def survived_check(self, unrivalled: bool) -> None:
        """A search found nothing clearly better. After a surprise, a near thing is tried again."""
        self.proven = self.proven or unrivalled
        self._rechecks_left -= 1
        if unrivalled or self._rechecks_left <= 0:
            self.expected_score = None

    def corrected(self, fit: Fit) -> None:
        """The pose has been put right, and now has this fit."""
        self._last, self._doubt, self.expected_score = fit, 0.0, None

    def _excess(self, fit: Fit) -> float:
        if self.in_lift:
            return min(fit.contradiction, 2 * fit.through) - CONTRADICTION
        return max(fit.contradiction - CONTRADICTION, 3 * (MIN_MATCHED - fit.matched))


def _continuity(view: View, last: View) -> float:
    carried = last.scan.moved(between(view.odometry, last.odometry))
    return view.scan.thinned(FIT_BEAMS).overlap(carried, 0.1, 0.02)
