"""The places where the robot may be, each judged on the same recent scans."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose, between, is_near
from pf_localization.models.fit import FIT_BEAMS, Fit, measure_fit
from pf_localization.models.local_search import LocalSearch
from pf_localization.models.motion import MotionModel
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters

COARSE_POSES = 600
QUICK_BEAMS = 40
MAX_PLACES = 40
SAME_PLACE = (0.4, 0.25)  # m, rad
HOPELESS = 0.45  # of score behind the best, for one view: not worth following
NATS_PER_SCORE = 20.0  # in one view
COARSE_SPREAD = np.diag([0.3**2, 0.3**2, 0.1**2])  # of a pose from the coarse search
PLACE_SPREAD = np.diag([0.05**2, 0.05**2, 0.015**2])  # of a matched one


@dataclass(frozen=True, eq=False)
class View:
    """A scan, with the odometry and the time at which it was taken."""

    scan: Scan
    odometry: Pose
    time: float


@dataclass(frozen=True, eq=False)
class Place:
    pose: Pose  # at the latest view
    fits: tuple[Fit, ...]  # of each view, oldest first
    bonus: float = 0.0  # of score, for agreeing with what was known before

    @property
    def total(self) -> float:
        return sum(fit.score for fit in self.fits) + self.bonus


class Surveyor:
    """Finds places and follows them from view to view. For one thread at a time."""

    def __init__(
        self, prepared: PreparedMap, parameters: Parameters, rng: np.random.Generator
    ) -> None:
        # A user's motion noise shapes the particles, not the search.
        self._map, self._motion = prepared, MotionModel(Parameters())
        self.field = prepared.field
        self._local = LocalSearch(prepared, parameters, rng)

    def search(self, scan: Scan) -> list[Place]:
        """The distinct places on the whole map that fit one scan, best first."""
        quick, full = scan.thinned(QUICK_BEAMS), scan.thinned(FIT_BEAMS)
        coarse = self._map.search.coarse_poses(scan, COARSE_POSES).tolist()
        rough = ranked([self._snap(tuple(pose), quick) for pose in coarse], 2 * MAX_PLACES)
        return ranked([self._snap(place.pose, full) for place in rough], MAX_PLACES)

    def best_near(self, pose: Pose, covariance: FloatArray, scan: Scan) -> Place:
        """The most probable place for a robot whose pose is uncertain."""

        def log_posterior(place: Place) -> float:
            gap = np.array([*np.subtract(place.pose, pose)[:2], between(pose, place.pose)[2]])
            return float(NATS_PER_SCORE * place.total - gap @ np.linalg.solve(covariance, gap) / 2)

        return max(self._matched(pose, covariance, IDENTITY, scan), key=log_posterior)

    def best_after(self, pose: Pose, step: Pose, scan: Scan) -> Place:
        """The place that fits best for a robot that has taken `step` from a matched pose."""
        return max(self._matched(pose, PLACE_SPREAD, step, scan), key=lambda place: place.total)

    def follow(self, pose: Pose, views: Sequence[View]) -> Place:
        """Carry a pose from the first view through the others, forward or back in time."""
        fits: tuple[Fit, ...] = ()
        for last, view in pairwise(views):
            step = between(last.odometry, view.odometry)
            place = self.best_after(pose, step, view.scan)
            pose, fits = place.pose, fits + place.fits
        return Place(pose, fits)

    def _matched(self, pose: Pose, covariance: FloatArray, step: Pose, scan: Scan) -> list[Place]:
        scan = scan.thinned(FIT_BEAMS)
        matches = self._local.matches(pose, covariance, self._motion.predict(step, 0.3), scan)
        return [self._judged(match.pose, scan) for match in matches]

    def _snap(self, pose: Pose, scan: Scan) -> Place:
        match = self._local.matcher.match(scan, pose, pose, COARSE_SPREAD, 1.5 * self._local.width)
        return self._judged(match.pose, scan)

    def _judged(self, pose: Pose, scan: Scan) -> Place:
        return Place(pose, (measure_fit(self.field, pose, scan),))


def ranked(places: list[Place], count: int) -> list[Place]:
    """The best `count` distinct places that stand a chance, best first."""
    kept: list[Place] = []
    for place in sorted(places, key=lambda place: -place.total):
        behind = kept[0].total - place.total if kept else 0.0
        if len(kept) == count or behind > HOPELESS * math.sqrt(len(place.fits)):
            break
        if not any(is_near(place.pose, other.pose, *SAME_PLACE) for other in kept):
            kept.append(place)
    return kept
