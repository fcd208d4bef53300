"""The places where the robot may be, each judged on the same recent scans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pf_localization.geometry.se2 import Pose, between, is_near
from pf_localization.models.fit import Fit, measure_fit
from pf_localization.models.local_search import LocalSearch
from pf_localization.models.motion import MotionModel
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters

COARSE_POSES = 600
QUICK_BEAMS, BEAMS = 40, 120
MAX_PLACES = 40
SAME_PLACE = (0.5, 0.25)  # m, rad
THROUGH_COST, CROSSED_COST = 2.0, 0.5  # against 1 for a beam that ends on a wall
HOPELESS = 0.45  # of score behind the best, on average: not worth following
COARSE_SPREAD = np.diag([0.3**2, 0.3**2, 0.1**2])
MATCHED_SPREAD = np.diag([0.03**2, 0.03**2, 0.01**2])


@dataclass(frozen=True, eq=False)
class View:
    """A scan kept for judging places."""

    scan: Scan
    odometry: Pose
    time: float


@dataclass(frozen=True, eq=False)
class Place:
    pose: Pose  # at the latest view
    fits: tuple[Fit, ...]  # of each view, oldest first
    bonus: float = 0.0  # of score, for agreeing with what was known before

    @property
    def scores(self) -> list[float]:
        return [score(fit) for fit in self.fits]

    @property
    def total(self) -> float:
        return sum(self.scores) + self.bonus


def score(fit: Fit) -> float:
    """1 for a perfect fit. Beams that stop short say little, beams through walls a lot."""
    return fit.matched - THROUGH_COST * fit.through - CROSSED_COST * fit.crossed


class Surveyor:
    """Finds places and follows them from view to view. For one thread at a time."""

    def __init__(
        self, prepared: PreparedMap, parameters: Parameters, rng: np.random.Generator
    ) -> None:
        # A user's sensor and motion settings shape the particles, not the search.
        self._map, self._motion = prepared, MotionModel(Parameters())
        self._local = LocalSearch(prepared, parameters, rng)

    def snap(self, pose: Pose, scan: Scan) -> Place:
        """The nearest place to a rough pose."""
        match = self._local.matcher.match(scan, pose, pose, COARSE_SPREAD, 1.5 * self._local.width)
        return Place(match.pose, (measure_fit(self._map.field, match.pose, scan),))

    def search(self, scan: Scan) -> list[Place]:
        """The distinct places on the whole map that fit one scan, best first."""
        quick, full = scan.thinned(QUICK_BEAMS), scan.thinned(BEAMS)
        coarse = self._map.search.coarse_poses(scan, COARSE_POSES).tolist()
        rough = ranked([self.snap(tuple(pose), quick) for pose in coarse], 2 * MAX_PLACES)
        return ranked([self.snap(place.pose, full) for place in rough], MAX_PLACES)

    def follow(self, pose: Pose, views: Sequence[View]) -> Place:
        """Carry a pose from the first view through the others, forward or back in time."""
        fits = []
        for last, view in zip(views, views[1:], strict=False):
            scan = view.scan.thinned(BEAMS)
            motion = self._motion.predict(between(last.odometry, view.odometry), 1.0)
            matches = self._local.matches(pose, MATCHED_SPREAD, motion, scan)
            judged = [(measure_fit(self._map.field, m.pose, scan), m.pose) for m in matches]
            fit, pose = max(judged, key=lambda each: score(each[0]))
            fits.append(fit)
        return Place(pose, tuple(fits))


def ranked(places: list[Place], count: int) -> list[Place]:
    """The best `count` distinct places that stand a chance, best first."""
    kept: list[Place] = []
    totals = sorted(((place.total, index) for index, place in enumerate(places)), reverse=True)
    for total, index in totals:
        place = places[index]
        if len(kept) == count or totals[0][0] - total > HOPELESS * len(place.fits) ** 0.5:
            break
        if not any(is_near(place.pose, other.pose, *SAME_PLACE) for other in kept):
            kept.append(place)
    return kept
