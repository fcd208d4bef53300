"""The localizer: one belief, fed by the robot's own motion, the map, and outside poses."""

import math
from collections import deque
from concurrent.futures import Executor

import numpy as np

from pf_localization.checks import as_pose, require
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose, between, compose, is_near
from pf_localization.localizer import priors
from pf_localization.localizer.belief import Belief
from pf_localization.localizer.estimate import Estimate, Memory, State
from pf_localization.localizer.hypothesis import Hypothesis, Seen
from pf_localization.localizer.outside_poses import DEFAULT_SIGMAS, OutsidePose, Source
from pf_localization.localizer.particle_filter import Models, ParticleFilter
from pf_localization.localizer.places import Place, places_near
from pf_localization.localizer.refinement import Refinement
from pf_localization.localizer.search import Search
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.matching.local_search import BASIN, MAX_TRIES, tries_for
from pf_localization.models.motion.breaks import CLEAR_BREAK
from pf_localization.models.motion.increment import STILL, Increment
from pf_localization.models.motion.lidar_odometry import LidarOdometry, ScanMotion
from pf_localization.models.motion.local_map import Things
from pf_localization.models.motion.mixture import MotionModel
from pf_localization.models.motion.wheels import WheelModel
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.models.sensor.fit import share_on_walls
from pf_localization.models.sensor.likelihood_field import SensorModel
from pf_localization.parameters import Parameters
from pf_localization.smc.particles import Particles


class Localizer:
    """Feed it scans with `update`. It needs no start pose, but takes one with `set_pose`.

    Args:
        executor: Runs the searches. Without one they run inside `update`, repeatably.
        sensor_model: Weighs the particles, in place of `laser_model_type`.
        motion_model: Says what a step of odometry may mean, in place of the alphas.
    """

    def __init__(
        self,
        grid: OccupancyGrid | PreparedMap,
        parameters: Parameters | None = None,
        executor: Executor | None = None,
        *,
        sensor_model: SensorModel | None = None,
        motion_model: MotionModel | None = None,
    ) -> None:
        require(grid, (OccupancyGrid, PreparedMap), "an OccupancyGrid")
        require(p := parameters or Parameters(), Parameters, "Parameters")
        self._executor, self._own_models = executor, (sensor_model, motion_model)
        self._rng = np.random.default_rng(p.random_seed if p.random_seed >= 0 else None)
        prepared = grid if isinstance(grid, PreparedMap) else PreparedMap(grid, p)
        self._models = Models(prepared, p, self._rng, sensor_model)
        self._motion = LidarOdometry(motion_model or WheelModel(p))
        self._refinement = Refinement()
        self._search = Search(prepared, executor)
        self.poses_refused = 0  # given ones that the scans spoke against
        self._last = Estimate(State.SEARCHING)
        self._anchor: tuple[Pose | None, float] = (None, 0.0)  # odometry and time of the update
        self._realigned_at = 0.0  # m of travel
        self._recalled: Memory | None = None
        self._had_pose = False
        self.search_globally()

    @property
    def state(self) -> State:
        if self._belief.tracked and not self._adrift:
            return State.TRACKING
        return State.LOST if self._had_pose else State.SEARCHING

    def set_pose(self, pose: Pose, covariance: FloatArray | None = None) -> None:
        """Offer the pose at the next scan, which will check it."""
        self.offer(OutsidePose.checked(pose, covariance))

    def add_fix(self, pose: Pose, covariance: FloatArray | None = None) -> None:
        """Offer one of a stream of outside positions at the next scan."""
        self.offer(OutsidePose.checked(pose, covariance, Source.FIX))

    def offer(self, outside: OutsidePose) -> None:
        """Of two from one source, the later counts."""
        self._offered[outside.source is Source.FIX] = outside

    def recall(self, memory: Memory) -> None:
        """Offer a saved pose, if it is on this map. The next scan is compared with its scan."""
        if memory.map_fingerprint == self._models.map.grid.fingerprint and not self._had_pose:
            self._recalled = memory

    def search_globally(self) -> None:
        """Forget the pose."""
        self._belief, self._moved, self._due = Belief(), STILL, True
        self._offered: dict[bool, OutsidePose] = {}
        self._fixes: deque[OutsidePose] = deque(maxlen=priors.FIXES_REMEMBERED)
        self._fix_time = -math.inf
        self._given: tuple[OutsidePose, float] | None = None  # and its prior, until a search ends
        self._recalled = None
        self._had_pose = self._adrift = False
        self._coasting: tuple[Pose, FloatArray, float] | None = (
            None  # the lost pose, and since when
        )
        self._motion.restart()
        self._restart_search()

    def force_update(self) -> None:
        """Update the particles at the next scan, even if the robot has not moved."""
        self._due = True

    def set_parameters(self, parameters: Parameters) -> None:
        require(parameters, Parameters, "Parameters")
        self._models = Models(self._models.map, parameters, self._rng, self._own_models[0])
        self._motion.ways.wheels = self._own_models[1] or WheelModel(parameters)

    def set_map(self, prepared: PreparedMap) -> None:
        """Switch maps. One on which the evidence here is no worse is an edit, and no break."""
        self._models = Models(prepared, self._parameters, self._rng, self._own_models[0])
        self._due, belief = True, self._belief
        self._restart_search()
        if belief.tracked and self._parameters.global_search:
            before = belief.tracked.counts.confirmed
            belief.tracked.weigh(self._models, self._things(between(self._moved.step, IDENTITY)))
            if belief.tracked.counts.confirmed >= 0.8 * before:
                return
        if self._parameters.global_search:
            self._motion.restart()
            self._break()

    def memory(self) -> Memory | None:
        """What to save for a restart; None unless tracking."""
        if self.state is not State.TRACKING or self._last.pose is None:
            return None
        return Memory(self._last.pose, self._last.points, self._models.map.grid.fingerprint)

    def fit_at(self, pose: Pose, scan: Scan) -> float:
        """The share of a scan that would end on walls from `pose`."""
        return share_on_walls(self._models.map.field, pose, scan.thinned(120))

    def update(self, scan: Scan, odometry: Pose | None = None, time: float = math.nan) -> Estimate:
        """Take one scan at `time`, s, with the base's pose in the odometry frame, if any."""
        require(scan, Scan, "a Scan")
        odometry = None if odometry is None else as_pose(odometry, "the odometry")
        if not isinstance(time, int | float | np.number) or not abs(time) < 1e15:
            raise LocalizationError(f"update needs the scan's time in seconds, not {time!r}")
        time = float(time)
        if self._recalled:
            self._take_memory(self._recalled)
        motion = self._motion.update(scan, odometry, time)
        measured, scan = scan, scan.scaled(self._scale)
        self._follow(motion)
        updated = self._is_due(motion)
        if updated:
            things = self._things() if motion.is_key or self._offered or self._due else None
            self._advance(scan, things, odometry, time)
            if not self._parameters.global_search:
                self._filter_only(scan)
            elif things:
                self._decide(things, time)
            self._due = False
        self._last = self._estimate(scan, measured, motion, time, updated)
        return self._last

    @property
    def _parameters(self) -> Parameters:
        return self._models.parameters

    @property
    def _scale(self) -> float:
        return self._belief.tracked.distortion.scale if self._belief.tracked else 1.0

    def _things(self, step: Pose = IDENTITY) -> Things:
        things = self._motion.local_map.things(compose(self._motion.pose, step))
        return things._replace(scan=things.scan.scaled(self._scale))

    def _surfels(self) -> FloatArray:
        surfels = self._motion.view.surfels.copy()
        surfels[:, :4] *= self._scale
        return surfels

    def _restart_search(self) -> None:
        self._search.cancel()
        self._search = Search(self._models.map, self._executor)

    # Motion and breaks

    def _take_memory(self, memory: Memory) -> None:
        self._recalled = None
        self._motion.restart(Scan.from_points(memory.points))
        spread = np.diag([BASIN[0], BASIN[0], BASIN[1]]) ** 2
        self._belief.add(Hypothesis(memory.pose, spread, self._belief.far + priors.UNBROKEN_TRACK))

    def _follow(self, motion: ScanMotion) -> None:
        """Carry on all that waits for the next update, and give a break its weight."""
        ((x, y, turn), covariance, drift), scale = motion.increment, self._scale
        increment = Increment((scale * x, scale * y, turn), covariance, drift)
        self._moved = self._moved.then(increment)
        self._search.move(increment)
        if self._coasting:
            self._coasting = (*increment.applied(*self._coasting[:2]), self._coasting[2])
        if not self._parameters.global_search:
            return
        if motion.log_break > CLEAR_BREAK:
            self._break()
        else:
            self._belief.allow_jump(motion.log_break)

    def _break(self) -> None:
        self._belief.allow_jump(0.0)
        self._belief.give_up()
        self._belief.expect(self._belief.far)
        self._fixes.clear()
        for each in self._belief.hypotheses:
            each.covariance, each.fix_votes = each.covariance + np.diag(DEFAULT_SIGMAS**2), 0.0
        self._given = self._coasting = None
        self._due = True
        self._restart_search()

    def _is_due(self, motion: ScanMotion) -> bool:
        """Rivals are followed only from one key scan to the next."""
        if self._due or self._offered or motion.is_key or self._search.has_ended:
            self._due |= self._search.has_ended
            return True
        if not self._belief.tracked and self._parameters.global_search:
            return False
        p = self._parameters
        return not is_near(self._moved.step, IDENTITY, p.update_min_d, p.update_min_a)

    def _advance(
        self, scan: Scan, things: Things | None, odometry: Pose | None, time: float
    ) -> None:
        p, moved, (anchor, anchor_time) = self._parameters, self._moved, self._anchor
        wheels = None
        if p.proposal == "motion":
            step = between(anchor, odometry) if anchor and odometry else moved.step
            wheels = self._motion.ways.wheels.predict(step, abs(time - anchor_time))
        seen = Seen(scan, self._surfels(), self._refinement.standoff, things)
        leading = self._belief.leading
        for each in self._belief.hypotheses:
            if each in leading:
                each.advance(self._models, moved, seen, wheels)
            else:
                each.follow(self._models, moved, seen)
        self._belief.move(math.hypot(moved.step[0], moved.step[1]))
        if self._fixes:
            self._fixes = deque((fix.after(moved) for fix in self._fixes), self._fixes.maxlen)
        if self._given:
            self._given = (self._given[0].after(moved), self._given[1])
        self._moved, self._anchor = STILL, (odometry, time)

    # Evidence, outside poses and search

    def _decide(self, things: Things, time: float) -> None:
        belief, tracked = self._belief, self._belief.tracked
        belief.things = float(things.shares.sum())
        if tracked and self._motion.travel >= self._realigned_at + priors.REALIGN_EVERY:
            self._realigned_at = self._motion.travel
            tracked.realign(self._models, self._surfels())
        for each in belief.hypotheses:
            each.weigh(self._models, things)
        offered, self._offered = self._offered, {}
        meant = self._take_given(offered[False], things) if False in offered else []
        if True in offered and abs(time - self._fix_time) >= priors.FIX_INTERVAL:
            self._fix_time = time
            self._take_fix(offered[True], things)
        self._take_results(things)
        belief.decide()
        if belief.needs_search():
            self._search.begin(things, time)
            if self._take_results(things):
                belief.decide()
        if meant and not (belief.hypotheses and belief.hypotheses[0] in meant):
            self.poses_refused += 1
        if belief.tracked:
            self._had_pose, self._coasting = True, None
            if belief.tracked is not tracked:
                self._restart_search()
        elif tracked:
            self._coasting = (tracked.pose, tracked.covariance + np.diag(DEFAULT_SIGMAS**2), time)

    def _take_given(self, given: OutsidePose, things: Things) -> list[Hypothesis]:
        """Raise the prior of the places that it may mean. Returns those."""
        belief, tries = self._belief, tries_for(given.covariance)
        odds = priors.GIVEN_POSE if given.source is Source.GIVEN else priors.PLACEHOLDER
        # A vague pose shares its odds among many places.
        vagueness = max(math.log(tries / tries_for(np.diag(DEFAULT_SIGMAS**2))), 0.0)
        level = belief.far + odds - vagueness
        if given.source is Source.GIVEN:
            level = max(level, belief.top_prior + priors.OVERRULED)
        self._given = (given, level)
        if tries > MAX_TRIES:
            belief.expect(level)
        for each in belief.hypotheses:
            each.log_prior = max(each.log_prior, self._prior_at(Place(each.pose, each.covariance)))
        places = self._places_near(given, things)
        if exact := given.if_exact(places[0].pose, places[0].covariance):
            each = Hypothesis(*exact, level + priors.EXACT_POSE)
            each.weigh(self._models, things)
            return [belief.add(each), *self._propose(places, things)]
        return self._propose(places, things)

    def _take_fix(self, fix: OutsidePose, things: Things) -> None:
        """It votes on every hypothesis, and narrows those that it agrees with."""
        self._fixes.append(fix)
        for each in self._belief.hypotheses:
            each.take_fix(fix)
        if not self._belief.tracked and tries_for(fix.covariance) < 10 * MAX_TRIES:
            self._propose(self._places_near(fix, things), things)

    def _places_near(self, outside: OutsidePose, things: Things) -> list[Place]:
        guess = Place(*outside.since.applied(outside.pose, outside.covariance))
        return places_near(self._models.field, self._models.matcher, things, guess, self._rng)

    def _take_results(self, things: Things) -> bool:
        if (places := self._search.results()) is None:
            return False
        self._belief.searched()
        self._propose(places, things)
        self._given = None
        return True

    def _propose(self, places: list[Place], things: Things) -> list[Hypothesis]:
        proposed = [Hypothesis(*place, self._prior_at(place)) for place in places]
        for each in proposed:
            each.weigh(self._models, things)
            for fix in self._fixes:
                each.vote(fix.agreement(each.pose, each.covariance))
        proposed.sort(key=lambda each: -each.log_weight)
        return [self._belief.add(each) for each in proposed]

    def _prior_at(self, place: Place) -> float:
        if self._given is None:
            return self._belief.far
        given, level = self._given
        return max(self._belief.far, level - given.squared_distance(*place) / 2)

    def _filter_only(self, scan: Scan) -> None:
        """Nothing checks the filter, and with no pose it starts from everywhere."""
        belief, models, given = self._belief, self._models, self._offered.get(False)
        self._offered = {}
        if given or not belief.hypotheses:
            count = self._parameters.max_particles
            if given:
                pose, covariance = given.since.applied(given.pose, given.covariance)
                cloud = ParticleFilter(models.gaussian_cloud(pose, covariance, count))
            else:
                poses = models.map.search.free_poses(count, self._rng)
                cloud = ParticleFilter(Particles.uniform(poses))
            only = Hypothesis(cloud.mode.pose, cloud.mode.covariance, 0.0)
            only.filter, belief.hypotheses, belief.tracked = cloud, [only], only if given else None
            self._advance(scan, self._things(), *self._anchor)
        only = belief.hypotheses[0]
        if only.started(models).mode.weight > priors.SURE and self.fit_at(only.pose, scan) > 0.8:
            belief.tracked = only

    # Saying what is known

    def _estimate(self, scan: Scan, measured: Scan, motion: ScanMotion, time: float, updated: bool) -> Estimate:
        belief, p, tracked = self._belief, self._parameters, self._belief.tracked
        pose = covariance = None
        off_map = False
        if tracked:
            pose, covariance = self._moved.applied(tracked.pose, tracked.covariance)
            confirmed, new, unmapped, *_ = tracked.counts
            off_map = unmapped > confirmed + new
            self._adrift = off_map and covariance[0, 0] + covariance[1, 1] > p.max_uncertainty**2
            if p.refine_pose:
                pose, covariance = self._refinement.refined(self._models, scan, pose, covariance)
                covariance += tracked.distortion.of_a_view(tracked.counts)
            if self._adrift:
                pose = covariance = None
        elif self._coasting and abs(time - self._coasting[2]) < p.lost_timeout:
            pose, covariance, _ = self._coasting
        shown = [tracked] if tracked else belief.hypotheses
        candidates: tuple[Pose, ...] = ()
        weights: tuple[float, ...] = ()
        if not tracked:
            candidates = tuple(compose(each.pose, self._moved.step) for each in shown)
            weights = tuple(belief.shares())
        at = pose or next(iter(candidates), None)
        particles = self._particles() if updated else self._last.particles
        return Estimate(
            self.state,
            pose,
            covariance,
            self.fit_at(at, scan) if at else None,
            particles.ess if particles else None,
            updated and any(each.filter.resampled for each in shown if each.filter),
            particles,
            measured.points,
            candidates,
            weights,
            off_map,
            motion.slipping,
            motion,
        )

    def _particles(self) -> Particles | None:
        """Each mode's cloud, weighted as the belief weighs that mode."""
        held = self._belief.leading
        clouds = [each.started(self._models).particles for each in held]
        if len(clouds) < 2:
            return clouds[0] if clouds else None
        logs = [
            cloud.log_weights + each.log_weight for cloud, each in zip(clouds, held, strict=True)
        ]
        return Particles.normalized(
            np.concatenate([c.states for c in clouds]), np.concatenate(logs)
        )
