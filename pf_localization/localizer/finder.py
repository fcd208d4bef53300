"""Searching the whole map, and keeping the places found up to date as more scans arrive."""

import math
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose, between, compose, is_near
from pf_localization.localizer.background import start
from pf_localization.localizer.places import (
    COARSE_SPREAD,
    MAX_PLACES,
    NATS_PER_SCORE,
    PLACE_SPREAD,
    Place,
    Surveyor,
    View,
    ranked,
)
from pf_localization.localizer.verdict import NOWHERE, beats, winner
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.parameters import Parameters
from pf_localization.smc.particles import Particles
from pf_localization.smc.sampling import importance_sample

MAX_VIEWS = 12
NEW_VIEW = (0.3, 0.4)  # m, rad; nearer than this to the last view, a scan adds no evidence
PARKED_REFRESH = 0.5  # s after which a parked robot's view is replaced, as people move
# A robot that stays lost must not hog the CPU. Each search is followed by a rest that grows,
# with every search, up to this many times its cost.
MAX_REST = 15
NEWCOMERS = 16  # places from a later search that are traced back through the views
FRESH_START = 0.3  # of score by which a newcomer beats every known place, if the robot was carried
HINT_REACH = 3.0  # m over which a hint still favours places a little
ODOMETRY_DRIFT = 0.06  # of the distance driven
DRAWS_PER_PLACE = 25


@dataclass(frozen=True)
class Hint:
    """Where the robot probably is, as odometry carries it on."""

    pose: Pose
    odometry: Pose
    bonus: float  # of score for a place that is there
    radius: float = 0.5  # m, growing as odometry drifts
    kidnapped: bool = False  # then no place is "there", but near ones are still likelier

    def at(self, odometry: Pose) -> Pose:
        return compose(self.pose, between(self.odometry, odometry))

    def favour(self, places: list[Place], odometry: Pose) -> list[Place]:
        """The full bonus for the one place that is meant, and a little for others nearby."""
        expected = self.at(odometry)
        radius = self.radius + ODOMETRY_DRIFT * math.dist(self.odometry[:2], odometry[:2])
        favoured = []
        for place in places:
            nearness = math.exp(-math.dist(place.pose[:2], expected[:2]) / HINT_REACH)
            favoured.append(replace(place, bonus=self.bonus / 4 * nearness))
        there = [place for place in favoured if is_near(place.pose, expected, radius, 0.5)]
        if there and not self.kidnapped:
            meant = max(there, key=lambda place: place.total)
            favoured[favoured.index(meant)] = replace(meant, bonus=self.bonus)
        return favoured


@dataclass(frozen=True, eq=False)
class Survey:
    """The places that fit the recent views."""

    views: list[View]
    places: list[Place]  # best first
    searched: bool  # whether the whole map was searched with the latest view

    @property
    def winner(self) -> Place | None:
        # Only straight after a search is it known that no rival has been overlooked.
        return winner(self.places) if self.searched else None

    @cached_property
    def contenders(self) -> list[Place]:
        """The best place, and those that it does not beat."""
        best, *rivals = self.places
        return [best, *(rival for rival in rivals if not beats(best, rival))]

    def carried(self, place: Place, odometry: Pose) -> Pose:
        """A place's pose, carried on from the latest view."""
        return compose(place.pose, between(self.views[-1].odometry, odometry))

    def particles(self, odometry: Pose, rng: np.random.Generator) -> Particles:
        """The belief: the places are the proposal q, and their scores give the weights.

        Each place gets as many draws, so that a weak one is not lost before later scans decide.
        """
        centres = np.repeat([self.carried(p, odometry) for p in self.places], DRAWS_PER_PLACE, 0)
        evidence = np.repeat([NATS_PER_SCORE * p.total for p in self.places], DRAWS_PER_PLACE)
        sigmas = np.sqrt(PLACE_SPREAD.diagonal())

        def draw(count: int) -> FloatArray:
            return centres + sigmas * rng.standard_normal((count, 3))

        def log_q(poses: FloatArray) -> FloatArray:
            return -0.5 * (((poses - centres) / sigmas) ** 2).sum(axis=1)

        return importance_sample(draw, lambda x: evidence + log_q(x), log_q, len(centres))


class Finder:
    def __init__(
        self,
        prepared: PreparedMap,
        parameters: Parameters,
        rng: np.random.Generator,
        executor: Executor | None,
    ) -> None:
        self._map, self._executor = prepared, executor
        self._surveyor = Surveyor(prepared, parameters, rng)
        self._job: Future[Survey] | None = None
        self.restart()

    def restart(self) -> None:
        """Forget all places, the hint, and the result of any search that is under way."""
        self.hint: Hint | None = None
        self.survey = Survey([], [], False)
        if self._job:
            self._job.cancel()
        self._job = None
        self._searches, self._searched_at, self._rest = 0, 0.0, 0.0

    def update(self, view: View) -> bool:
        """Take a scan. Returns whether `survey` is new."""
        if self._job is None and view.scan.is_telling:
            self._consider(view)
        if self._job is None or not self._job.done():
            return False
        job, self._job = self._job, None
        self.survey = job.result()
        if self.survey.searched:
            self._rest = min(self._searches, MAX_REST) * self._map.search.nominal_seconds
            self._searches, self._searched_at = self._searches + 1, view.time
        return True

    def _consider(self, view: View) -> None:
        survey, hint = self.survey, self.hint
        rested = abs(view.time - self._searched_at) >= self._rest
        last = survey.views[-1] if survey.views else None
        parked = last is not None and is_near(last.odometry, view.odometry, *NEW_VIEW)
        if last and parked and not (rested and abs(view.time - last.time) >= PARKED_REFRESH):
            return
        self._job = start(self._executor, lambda: self._extend(survey, view, parked, rested, hint))

    def _extend(
        self, survey: Survey, view: View, replacing: bool, search: bool, hint: Hint | None
    ) -> Survey:
        """The survey with one more view, or with its last one replaced."""
        surveyor = self._surveyor
        kept = slice(0, -1) if replacing else slice(1 - MAX_VIEWS, None)
        views = [*survey.views[kept], view]
        places = []
        for place in survey.places:
            step = surveyor.follow(place.pose, [survey.views[-1], view])
            places.append(Place(step.pose, place.fits[kept] + step.fits))
        found = surveyor.search(view.scan) if search else []
        if found and places:
            known = max(place.fits[-1].score for place in places)
            # Views that no place explains, or that predate a move, would only mislead.
            unexplained = max(place.total for place in places) < NOWHERE * len(views)
            if unexplained or found[0].total > known + FRESH_START:
                views, places = [view], []
            else:
                found = found[:NEWCOMERS]
        if hint and search:
            found.append(surveyor.best_near(hint.at(view.odometry), COARSE_SPREAD / 4, view.scan))
        for place in found:
            if not any(is_near(place.pose, other.pose, 0.1, 0.05) for other in places):
                past = surveyor.follow(place.pose, views[::-1])
                places.append(Place(place.pose, past.fits[::-1] + place.fits))
        if hint:
            places = hint.favour(places, view.odometry)
        return Survey(views, ranked(places, MAX_PLACES), search)
