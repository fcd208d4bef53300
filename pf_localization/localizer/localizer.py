"""The localizer: it tracks a pose while the scans support it, and searches when they do not."""

import math
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose, between
from pf_localization.limits import MAX_COORDINATE
from pf_localization.localizer.check import Check
from pf_localization.localizer.estimate import Estimate, Memory, State
from pf_localization.localizer.finder import MIN_BEAMS, Finder, Hint
from pf_localization.localizer.given_pose import GivenPose, same_view
from pf_localization.localizer.health import Health, Origin
from pf_localization.localizer.places import COARSE_SPREAD, PLACE_SPREAD, Surveyor, View
from pf_localization.localizer.tracker import Tracker
from pf_localization.localizer.verdict import contenders
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.fit import Fit, measure_fit
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters

# In units of a fit's score.
FLAWLESS = 0.95  # a given pose that fits this well needs no search to confirm it
GIVEN_MARGIN = 0.1  # a given pose may fit this much worse than the track that it replaces
HINT_BONUS = 0.25  # for where odometry says that a lost robot is
SLIPPED = 0.08  # by this much a nearby pose must fit better for the track to move there
FADED = 0.2  # a winner that fits the present scan this much worse than its last has moved on
CONVERGED_FIT, CONVERGED_WEIGHT = 0.8, 0.99  # for a textbook filter that started from everywhere


class Localizer:
    """Feed it scans with `update`. It needs no start pose, but takes one with `set_pose`.

    Args:
        executor: Runs the searches. Without one they run inside `update`, repeatably.
    """

    def __init__(
        self,
        grid: OccupancyGrid | PreparedMap,
        parameters: Parameters | None = None,
        executor: Executor | None = None,
    ) -> None:
        self.state = State.SEARCHING
        self._parameters = p = parameters or Parameters()
        self._rng = np.random.default_rng(p.random_seed if p.random_seed >= 0 else None)
        self._executor = executor
        self._take_map(grid if isinstance(grid, PreparedMap) else PreparedMap(grid, p))
        self._tracker = Tracker(self._map, p, self._rng)
        self._health: Health | None = None  # while the tracker holds a pose, confirmed or not
        self._check: Check | None = None  # while a search looks for a better pose
        self._given: GivenPose | None = None
        self._recalled: Memory | None = None
        self._view: View | None = None  # the last
        self._lost_from: tuple[Hint, FloatArray, float] | None = None  # pose, covariance, time

    def set_pose(self, pose: Pose, covariance: FloatArray | None = None) -> None:
        """Offer the pose at the next scan, which will check it."""
        self.offer(GivenPose.checked(pose, covariance))

    def offer(self, given: GivenPose) -> None:
        """As `set_pose`, with the pose's origin."""
        self._given = given

    def recall(self, memory: Memory) -> None:
        """Offer a saved pose. It counts only on the same map, and if the view is still the same."""
        if memory.map_fingerprint == self._map.grid.fingerprint:
            self._recalled = memory

    def search_globally(self) -> None:
        """Forget the pose."""
        self.state = State.SEARCHING
        self._health = self._given = self._recalled = None
        self._restart_search()

    def force_update(self) -> None:
        """Update the particles at the next scan, even if the robot has not moved."""
        self._tracker.force_update()

    def set_parameters(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._tracker.configure(self._map, parameters)

    def set_map(self, prepared: PreparedMap) -> None:
        """Switch maps. The pose is kept if it fits the new one."""
        self._take_map(prepared)
        self._tracker.configure(prepared, self._parameters)
        if self._parameters.global_search:
            self.state, self._check = State.SEARCHING, None
            self._health = self._health and Health(Origin.GIVEN)

    def memory(self) -> Memory | None:
        """What to save for a restart; None unless tracking."""
        if self.state is not State.TRACKING or self._view is None:
            return None
        return Memory(self._tracker.pose, self._view.scan.points, self._map.grid.fingerprint)

    def fit_at(self, pose: Pose, scan: Scan) -> float:
        """The share of a scan that would end on walls from `pose`."""
        return measure_fit(self._map.field, pose, scan).matched

    def support(self, scan: Scan, odometry: Pose) -> float:
        """How well a scan can be made to fit near the tracked pose; 0 if there is none."""
        return self._tracker.support(scan, odometry) if self.state is State.TRACKING else 0.0

    def update(self, scan: Scan, odometry: Pose, time: float) -> Estimate:
        """Take one scan, with the base's pose in the odometry frame at the scan's `time`, s."""
        if not (math.hypot(*odometry) < 2 * MAX_COORDINATE and math.isfinite(time)):
            raise LocalizationError(f"the odometry {odometry} at time {time} is not usable")
        view = View(scan, (float(odometry[0]), float(odometry[1]), float(odometry[2])), time)
        last, self._view = self._view or view, view
        if not self._parameters.global_search:
            return self._filter_only(view)
        if self._given or self._recalled:
            self._take_offers(view)
        if not self._health:
            self._search(view)
        fit = self._track(self._health, view, last) if self._health else None
        return self._tracked(view, fit) if self._health else self._untracked(view)

    # Getting a pose

    def _take_map(self, prepared: PreparedMap) -> None:
        self._map = prepared
        own_rng = np.random.default_rng(self._rng.integers(2**63))  # it may run on another thread
        self._finder = Finder(prepared, self._parameters, own_rng, self._executor)
        self._surveyor = Surveyor(prepared, self._parameters, self._rng)
        self._restart_search()

    def _take_offers(self, view: View) -> None:
        """Start from a given or remembered pose, unless the scan speaks against it."""
        given, self._given = self._given, None
        if len(view.scan) < MIN_BEAMS:  # nothing to check it with
            if given and given.origin is Origin.PLACEHOLDER:
                self._given = given
            elif given:
                self._follow(given, view, confirmed=True)
            return
        memory, self._recalled = self._recalled, None
        nothing_better = not self._health and (not given or given.origin is Origin.PLACEHOLDER)
        if memory and nothing_better and same_view(memory.points, view.scan.points):
            given = GivenPose(memory.pose, PLACE_SPREAD, Origin.GIVEN)
        if not given:
            return

        origin, near = given.origin, self._surveyor.best_near
        place = near(given.pose, given.covariance + PLACE_SPREAD, view.scan)
        if self.state is State.TRACKING and origin is not Origin.LIFT:
            held = near(self._tracker.predict(view.odometry), PLACE_SPREAD, view.scan)
            margin = GIVEN_MARGIN if origin is Origin.PLACEHOLDER else -GIVEN_MARGIN
            if place.total < held.total + margin:
                return
        if not Health(origin).rejects(measure_fit(self._map.field, place.pose, view.scan)):
            sure = origin is Origin.LIFT or (origin is Origin.GIVEN and place.total >= FLAWLESS)
            self._follow(replace(given, pose=place.pose), view, confirmed=sure)
        elif origin is not Origin.PLACEHOLDER and not self._health:  # it may be roughly right
            self._finder.hint = Hint(given.pose, view.odometry, HINT_BONUS / 2, radius=1.5)

    def _restart_search(self, hint: Hint | None = None) -> None:
        self._finder.restart(hint)
        self._listing = Estimate(State.SEARCHING)  # the places, for as long as there is no track

    def _search(self, view: View) -> None:
        """Go on searching, and follow the place that wins."""
        if not self._finder.update(view):
            return
        self._list_places(view)
        survey = self._finder.survey
        if (won := survey.winner) and len(view.scan) >= MIN_BEAMS:
            step = between(survey.views[-1].odometry, view.odometry)
            place = self._surveyor.best_near(won.pose, PLACE_SPREAD, view.scan, step)
            if place.total > won.fits[-1].score - FADED:
                self._follow(GivenPose(place.pose, COARSE_SPREAD, Origin.SEARCH), view, True)

    def _follow(self, start: GivenPose, view: View, confirmed: bool) -> None:
        """Track from a pose. Until it is confirmed, the state stays `searching`."""
        self._tracker.start_near(start.pose, start.covariance, view.scan)
        self._health, self._check = Health(start.origin), None
        self.state = State.TRACKING if confirmed else State.SEARCHING

    # Keeping it

    def _track(self, health: Health, view: View, last: View) -> Fit | None:
        """Follow the pose through one scan, and give it up if the scans say so."""
        tracker, confirmed = self._tracker, self.state is State.TRACKING
        before = Hint(tracker.predict(view.odometry), view.odometry, HINT_BONUS if confirmed else 0)
        tracker.update(view.scan, view.odometry, view.time)
        if len(view.scan) < MIN_BEAMS:
            return None
        fit = measure_fit(self._map.field, tracker.pose, view.scan)
        health.update(fit, view, last)
        if health.slipping:
            nearby = self._surveyor.best_near(tracker.pose, COARSE_SPREAD, view.scan)
            if nearby.total > fit.score + SLIPPED:
                self._correct(nearby.pose, view)
        if health.contradicted or (not confirmed and health.rejects(fit)):
            self._restart_search()
            self._give_up(before, view)
        elif self._check or health.suspect or not confirmed:
            if not self._check:
                self._check = Check.of(self._map.field, tracker.pose, view.scan, health, confirmed)
                self._restart_search()
            if self._finder.update(view):
                check, self._check = self._check, None
                self._conclude(check, health, before, view)
        return fit

    def _conclude(self, check: Check, health: Health, last_good: Hint, view: View) -> None:
        survey = self._finder.survey
        rivals = check.rivals(survey.places)
        if not check.is_outmatched(rivals, health):
            health.survived_check(check.is_unrivalled(rivals))
            self.state = State.TRACKING
        elif check.has_slipped(rivals):
            health.survived_check(unrivalled=True)
            self._correct(survey.carried(rivals[0], view.odometry), view)
        else:
            self._give_up(last_good, view)

    def _correct(self, pose: Pose, view: View) -> None:
        """Catch up with a robot that has moved a little without its wheels."""
        self._tracker.start_near(pose, COARSE_SPREAD, view.scan)
        self._tracker.update(view.scan, view.odometry, view.time)

    def _give_up(self, last_good: Hint, view: View) -> None:
        if self.state is State.TRACKING:
            self.state = State.LOST
            self._lost_from = (last_good, self._tracker.covariance, view.time)
        self._health, self._finder.hint = None, last_good
        self._list_places(view)

    def _filter_only(self, view: View) -> Estimate:
        """The textbook filter: nothing checks it, and with no pose it starts from everywhere."""
        tracker = self._tracker
        if self._given:
            tracker.start_at(self._given.pose, self._given.covariance)
            self.state, self._given = State.TRACKING, None
        elif not self._health:
            tracker.scatter(self._map.search.free_poses(self._parameters.max_particles, self._rng))
            self.state = State.SEARCHING
        self._health = self._health or Health(Origin.GIVEN)
        tracker.update(view.scan, view.odometry, view.time)
        fit = measure_fit(self._map.field, tracker.pose, view.scan)
        if tracker.filter.modes[0].weight > CONVERGED_WEIGHT and fit.score >= CONVERGED_FIT:
            self.state = State.TRACKING
        return self._tracked(view, fit)

    # Saying what is known

    def _tracked(self, view: View, fit: Fit | None) -> Estimate:
        tracker, confirmed = self._tracker, self.state is State.TRACKING
        return Estimate(
            self.state,
            tracker.pose if confirmed else None,
            tracker.covariance if confirmed else None,
            fit.matched if fit else None,
            tracker.filter.belief.ess,
            tracker.resampled,
            tracker.filter.belief,
            view.scan.points,
        )

    def _list_places(self, view: View) -> None:
        survey = self._finder.survey
        if survey.places:
            particles = survey.particles(view.odometry, self._rng)
            self._listing = Estimate(
                State.SEARCHING,
                fit=self.fit_at(survey.places[0].pose, survey.views[-1].scan),
                ess=particles.ess,
                particles=particles,
                candidates=tuple(
                    survey.carried(p, view.odometry) for p in contenders(survey.places)
                ),
            )

    def _untracked(self, view: View) -> Estimate:
        estimate = replace(self._listing, state=self.state, points=view.scan.points)
        if self.state is not State.LOST or self._lost_from is None:
            return estimate
        last_good, covariance, since = self._lost_from
        pose = last_good.at(view.odometry)
        estimate = replace(estimate, fit=self.fit_at(pose, view.scan))
        if abs(view.time - since) < self._parameters.lost_timeout:
            return replace(estimate, pose=pose, covariance=covariance + COARSE_SPREAD)
        return estimate
