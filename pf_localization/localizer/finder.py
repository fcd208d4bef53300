"""Deciding where the robot is, from searches of the whole map and the scans that follow."""

import math
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace

import numpy as np

from pf_localization.geometry.se2 import Pose, between, compose, is_near
from pf_localization.localizer.background import start
from pf_localization.localizer.places import (
    MAX_PLACES,
    SAME_PLACE,
    Place,
    Surveyor,
    View,
    ranked,
)
from pf_localization.localizer.verdict import winner
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters

MAX_VIEWS = 12
NEW_VIEW = (0.3, 0.4)  # m, rad; nearer than this to the last view, a scan adds no evidence
PARKED_REFRESH = 1.0  # s after which a parked robot's view is replaced, as people move
MIN_BEAMS = 8
# A robot that stays lost must not hog the CPU: after the first searches, each one is followed
# by a rest of this many times its cost.
EAGER_SEARCHES, REST = 4, 12.0
NEWCOMERS = 20  # places from a later search that are traced back through the views


@dataclass(frozen=True)
class Hint:
    """Where the robot probably is, and how much of a score that is worth."""

    pose: Pose
    odometry: Pose
    bonus: float
    radius: float  # m


class Finder:
    def __init__(
        self,
        prepared: PreparedMap,
        parameters: Parameters,
        rng: np.random.Generator,
        executor: Executor | None,
        hint: Hint | None = None,
    ) -> None:
        self.hint = hint
        self.places: list[Place] = []  # best first, at the latest view
        self.views: list[View] = []
        self._map, self._executor = prepared, executor
        self._surveyor = Surveyor(prepared, parameters, rng)
        self._job: Future[tuple[list[View], list[Place], float]] | None = None
        self._searches, self._rest_until = 0, -math.inf

    def update(self, scan: Scan, odometry: Pose, time: float) -> Place | None:
        """Take a scan. Returns the place that has won, if one just has."""
        if self._job is None and len(scan) >= MIN_BEAMS:
            self._consider(View(scan, odometry, time))
        if self._job is None or not self._job.done():
            return None
        job, self._job = self._job, None
        self.views, self.places, cost = job.result()
        if cost:
            self._searches += 1
            self._rest_until = time + (REST * cost if self._searches >= EAGER_SEARCHES else 0.0)
        # Only straight after a search is it known that no rival has been overlooked.
        won = winner(self.places)
        if won and not cost:
            self._rest_until = min(self._rest_until, time)
        return won if cost else None

    def pose_of(self, place: Place, odometry: Pose) -> Pose:
        """A place's pose, carried on from the latest view."""
        return compose(place.pose, between(self.views[-1].odometry, odometry))

    def _consider(self, view: View) -> None:
        rested = view.time >= self._rest_until or view.time < self.views[-1].time
        parked = bool(self.views) and is_near(self.views[-1].odometry, view.odometry, *NEW_VIEW)
        if parked and not (rested and abs(view.time - self.views[-1].time) >= PARKED_REFRESH):
            return
        self._job = start(self._executor, lambda: self._judge(view, parked, rested))

    def _judge(
        self, view: View, replaces: bool, search: bool
    ) -> tuple[list[View], list[Place], float]:
        """The views and places with one more view, and the seconds that a search nominally took."""
        surveyor = self._surveyor
        kept = slice(0, -1) if replaces else slice(1 - MAX_VIEWS, None)
        views = [*self.views[kept], view]
        places = []
        for place in self.places:
            step = surveyor.follow(place.pose, [self.views[-1], view])
            places.append(Place(step.pose, (*place.fits[kept], *step.fits)))
        if search:
            found = surveyor.search(view.scan)[: NEWCOMERS if self.places else None]
            if self.hint:
                found.append(surveyor.snap(self._hinted(self.hint, view), view.scan.thinned(120)))
            for place in found:
                if not any(is_near(place.pose, known.pose, 0.1, 0.05) for known in places):
                    past = surveyor.follow(place.pose, views[::-1])
                    places.append(Place(place.pose, (*past.fits[::-1], *place.fits)))
        if hint := self.hint:
            hinted = self._hinted(hint, view)
            places = [
                replace(place, bonus=hint.bonus)
                if is_near(place.pose, hinted, hint.radius, 2 * SAME_PLACE[1])
                else place
                for place in places
            ]
        cost = self._map.search.nominal_seconds if search else 0.0
        return views, ranked(places, MAX_PLACES), cost

    @staticmethod
    def _hinted(hint: Hint, view: View) -> Pose:
        return compose(hint.pose, between(hint.odometry, view.odometry))
