"""The localizer: it tracks a pose while the scans support it, and searches when they do not."""

import math
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose, between, is_near
from pf_localization.limits import MAX_COORDINATE
from pf_localization.localizer.estimate import Estimate, Memory, State
from pf_localization.localizer.finder import Finder, Hint
from pf_localization.localizer.given_pose import GivenPose, same_view
from pf_localization.localizer.health import Health, Origin
from pf_localization.localizer.loss import Loss
from pf_localization.localizer.places import COARSE_SPREAD, PLACE_SPREAD, SAME_PLACE, Surveyor, View
from pf_localization.localizer.tracker import Tracker
from pf_localization.localizer.watch import Watch
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.fit import measure_fit
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters

VAGUE = 1.5  # m: the standard deviation from which a given pose is only a hint

# In units of a fit's score.
FLAWLESS = 0.95  # a given pose that fits this well needs no search to confirm it
GIVEN_MARGIN = 0.1  # a given pose may fit this much worse than the track that it replaces
HINT_BONUS = 0.25  # for where odometry says that a lost robot is
LIFT_ON_MAP = 0.6  # a lift's cabin that fits this well is mapped
FADED = 0.2  # a winner that fits the present scan this much worse than its last has moved on
CONVERGED_FIT, CONVERGED_WEIGHT = 0.8, 0.99  # for a textbook filter that started from everywhere
NO_SCAN = Scan(np.empty((0, 4)))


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
        self._parameters = p = parameters or Parameters()
        self._rng = np.random.default_rng(p.random_seed if p.random_seed >= 0 else None)
        self._executor = executor
        self._take_map(grid if isinstance(grid, PreparedMap) else PreparedMap(grid, p))
        self._tracker = Tracker(self._map, p, self._rng)
        self._watch: Watch | None = None  # while the tracker holds a pose, confirmed or not
        self._given: GivenPose | None = None
        self._recalled: Memory | None = None
        self.poses_refused = 0  # given ones that the scans spoke against
        self._view: View | None = None  # the last
        self._loss: Loss | None = None

    @property
    def state(self) -> State:
        if self._watch and self._watch.confirmed:
            return State.TRACKING
        return State.LOST if self._loss else State.SEARCHING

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
        self._watch = self._loss = self._given = self._recalled = None
        self._finder.restart()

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
        self._loss = None
        if self._watch:
            self._start_watch(Origin.GIVEN, confirmed=not self._parameters.global_search)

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
        if self._loss and (pose := self._loss.resumed(self._surveyor, view)):
            self._follow(GivenPose(pose, COARSE_SPREAD, Origin.SEARCH), view, confirmed=True)
        if not self._watch:
            self._search(view)
        if self._watch:
            self._track(self._watch, view, last)
        return self._tracked(self._watch, view) if self._watch else self._untracked(view)

    # Getting a pose

    def _take_map(self, prepared: PreparedMap) -> None:
        self._map = prepared
        own_rng = np.random.default_rng(self._rng.integers(2**63))  # it may run on another thread
        self._finder = Finder(prepared, self._parameters, own_rng, self._executor)
        self._surveyor = Surveyor(prepared, self._parameters, self._rng)

    def _take_offers(self, view: View) -> None:
        """Start from a given or remembered pose, unless the scan speaks against it."""
        given, self._given = self._given, None
        if not view.scan.is_telling:  # nothing to check it with
            if given and given.origin is Origin.PLACEHOLDER:
                self._given = given
            elif given:
                self._follow(given, view, confirmed=True)
            return
        memory, self._recalled = self._recalled, None
        nothing_better = not self._watch and (not given or given.origin is Origin.PLACEHOLDER)
        if memory and nothing_better and same_view(memory.points, view.scan.points):
            given = GivenPose(memory.pose, PLACE_SPREAD, Origin.GIVEN)
        if not given:
            return

        if given.spread > VAGUE:  # too wide to snap: it can only favour what a search finds
            if not self._watch:
                self._finder.hint = Hint(given.pose, view.odometry, HINT_BONUS, radius=0.0)
            return
        origin, near = given.origin, self._surveyor.best_near
        place = near(given.pose, given.covariance + PLACE_SPREAD, view.scan)
        if origin is Origin.LIFT:
            pose = place.pose if place.total > LIFT_ON_MAP else given.pose
            if not Health(origin).rejects(measure_fit(self._map.field, pose, view.scan)):
                self._follow(replace(given, pose=pose), view, confirmed=True)
            else:
                self.poses_refused += 1
            return
        if self.state is State.TRACKING:
            held = near(self._tracker.predict(view.odometry), PLACE_SPREAD, view.scan)
            margin = GIVEN_MARGIN if origin is Origin.PLACEHOLDER else -GIVEN_MARGIN
            if place.total < held.total + margin:
                self.poses_refused += not is_near(place.pose, held.pose, *SAME_PLACE)
                return
        if not Health(origin).rejects(measure_fit(self._map.field, place.pose, view.scan)):
            sure = origin is Origin.GIVEN and place.total >= FLAWLESS
            self._follow(replace(given, pose=place.pose), view, confirmed=sure)
            return
        self.poses_refused += 1
        if origin is not Origin.PLACEHOLDER and not self._watch:  # it may be roughly right
            self._finder.hint = Hint(given.pose, view.odometry, HINT_BONUS / 2, radius=1.5)

    def _search(self, view: View) -> None:
        """Go on searching, and follow the place that wins."""
        if not self._finder.update(view):
            return
        survey = self._finder.survey
        if (won := survey.winner) and view.scan.is_telling:
            step = between(survey.views[-1].odometry, view.odometry)
            place = self._surveyor.best_after(won.pose, step, view.scan)
            if place.total > won.fits[-1].score - FADED:
                self._follow(GivenPose(place.pose, COARSE_SPREAD, Origin.SEARCH), view, True)

    def _follow(self, start: GivenPose, view: View, confirmed: bool) -> None:
        """Track from a pose. Until it is confirmed, the state stays `searching`."""
        self._tracker.start_near(start.pose, start.covariance, view.scan)
        self._start_watch(start.origin, confirmed)

    def _start_watch(self, origin: Origin, confirmed: bool) -> None:
        self._watch = Watch(self._tracker, self._finder, self._surveyor, origin, confirmed)
        self._loss = None

    # Keeping it

    def _track(self, watch: Watch, view: View, last: View) -> None:
        """Follow the pose through one scan, and give it up if the scans say so."""
        carried, covariance = self._tracker.predict(view.odometry), self._tracker.covariance
        # An unmapped lift would only drag the pose to the nearest corner that is on the map.
        blind = watch.health.in_lift and self.fit_at(carried, view.scan) < LIFT_ON_MAP
        self._tracker.update(NO_SCAN if blind else view.scan, view.odometry, view.time)
        if watch.keeps(view, last):
            return
        bonus = HINT_BONUS if watch.confirmed else 0.0
        self._finder.hint = hint = Hint(
            carried, view.odometry, bonus, kidnapped=watch.health.kidnapped
        )
        if watch.confirmed:
            self._loss = Loss(hint, covariance, view.time, watch.health.expected_score or 1.0)
        else:
            self.poses_refused += 1
        self._watch = None

    def _filter_only(self, view: View) -> Estimate:
        """The textbook filter: nothing checks it, and with no pose it starts from everywhere."""
        tracker, given, self._given = self._tracker, self._given, None
        if given:
            tracker.start_at(given.pose, given.covariance)
            self._start_watch(given.origin, confirmed=True)
        elif not self._watch:
            tracker.scatter(self._map.search.free_poses(self._parameters.max_particles, self._rng))
            self._start_watch(Origin.SEARCH, confirmed=False)
        assert self._watch
        tracker.update(view.scan, view.odometry, view.time)
        self._watch.fit = fit = measure_fit(self._map.field, tracker.pose, view.scan)
        if tracker.filter.modes[0].weight > CONVERGED_WEIGHT and fit.score >= CONVERGED_FIT:
            self._watch.confirmed = True
        return self._tracked(self._watch, view)

    # Saying what is known

    def _tracked(self, watch: Watch, view: View) -> Estimate:
        tracker, confirmed = self._tracker, watch.confirmed
        return Estimate(
            self.state,
            tracker.pose if confirmed else None,
            tracker.covariance if confirmed else None,
            watch.fit.matched if watch.fit else None,
            tracker.filter.belief.ess,
            tracker.resampled,
            tracker.filter.belief,
            view.scan.points,
        )

    def _untracked(self, view: View) -> Estimate:
        estimate, survey = Estimate(self.state, points=view.scan.points), self._finder.survey
        if survey.places:
            particles = survey.particles(view.odometry, self._rng)
            estimate = replace(
                estimate,
                fit=survey.places[0].fits[-1].matched,
                ess=particles.ess,
                particles=particles,
                candidates=tuple(survey.carried(p, view.odometry) for p in survey.contenders),
            )
        if (loss := self._loss) is None:
            return estimate
        pose = loss.last_good.at(view.odometry)
        estimate = replace(estimate, fit=self.fit_at(pose, view.scan))
        if abs(view.time - loss.time) < self._parameters.lost_timeout:
            return replace(estimate, pose=pose, covariance=loss.covariance + COARSE_SPREAD)
        return estimate
