"""The localizer: one belief, fed by the robot's own motion, the map, and outside poses."""

import math
from concurrent.futures import Executor

import numpy as np

from pf_localization.checks import as_pose, require
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import (
    IDENTITY,
    FloatArray,
    Pose,
    between,
    compose,
    invert,
    is_near,
)
from pf_localization.localizer import bare_filter, priors
from pf_localization.localizer.belief import Belief
from pf_localization.localizer.estimate import Estimate, Memory, State
from pf_localization.localizer.hypothesis import Hypothesis, Seen
from pf_localization.localizer.outside_poses import DEFAULT_SIGMAS, OutsidePose, Source
from pf_localization.localizer.particle_filter import Models
from pf_localization.localizer.proposer import Proposer
from pf_localization.localizer.refinement import Refinement
from pf_localization.localizer.user_models import CheckedMotion, CheckedSensor
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.matching.local_search import BASIN
from pf_localization.models.motion.breaks import CLEAR_BREAK, SUSPECTED_BREAK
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
        require(p := Parameters() if parameters is None else parameters, Parameters, "Parameters")
        require(executor, (Executor, type(None)), "an Executor")
        self._own_sensor = None if sensor_model is None else CheckedSensor(sensor_model)
        self._own_motion = None if motion_model is None else CheckedMotion(motion_model)
        rng = np.random.default_rng(p.random_seed if p.random_seed >= 0 else None)
        prepared = grid if isinstance(grid, PreparedMap) else PreparedMap(grid, p)
        self._motion = LidarOdometry(self._own_motion or WheelModel(p))
        self._belief, self._refinement = Belief(), Refinement()
        self._proposer = Proposer(
            self._belief, Models(prepared, p, rng, self._own_sensor), executor
        )
        self.poses_refused = 0  # given ones that the scans spoke against
        self._last = Estimate(State.SEARCHING)
        self._anchor: tuple[Pose | None, float] = (None, 0.0)  # odometry and time of the update
        self._moved, self._due = STILL, True  # since that update; and whether the next one is now
        self._recalled: Memory | None = None
        self._coasting: tuple[Pose, FloatArray, float] | None = None  # a lost pose, and since when
        self._had_pose = self._too_uncertain = False

    @property
    def state(self) -> State:
        if self._belief.tracked and not self._too_uncertain:
            return State.TRACKING
        return State.LOST if self._had_pose else State.SEARCHING

    def update(self, scan: Scan, odometry: Pose | None = None, time: float = math.nan) -> Estimate:
        """Take one scan at `time`, s, with the base's pose in the odometry frame, if any."""
        require(scan, Scan, "a Scan")
        odometry = None if odometry is None else as_pose(odometry, "the odometry")
        if not isinstance(time, int | float | np.integer | np.floating) or not abs(time) < 1e15:
            raise LocalizationError(f"update needs the scan's time in seconds, not {time!r}")
        time, p = float(time), self._parameters
        if self._recalled:
            self._take_memory(self._recalled)

        motion = self._motion.update(scan, odometry, time)
        self._follow(motion.increment)
        broke = p.global_search and motion.log_break > CLEAR_BREAK
        if p.global_search:
            self._allow_jump(motion.log_break)
        judged = motion.is_key or self._due or self._proposer.has_news
        updated = judged or self._has_moved()
        if updated:
            seen = self._seen(scan, judged)
            if not p.global_search:
                self._filter_only(seen, odometry, time)
            else:
                self._advance(seen, odometry, time)
                if seen.things and not broke:  # users must hear of a break, however soon it heals
                    self._decide(seen, seen.things, time)
            self._due = broke
        self._last = self._estimate(scan, motion, time, updated)
        return self._last

    def set_pose(self, pose: Pose, covariance: FloatArray | None = None) -> None:
        """Offer the pose at the next scan, which will check it."""
        self.offer(OutsidePose.checked(pose, covariance))

    def add_fix(self, pose: Pose, covariance: FloatArray | None = None) -> None:
        """Offer one of a stream of outside positions at the next scan."""
        self.offer(OutsidePose.checked(pose, covariance, Source.FIX))

    def offer(self, outside: OutsidePose) -> None:
        self._proposer.offer(outside)

    def recall(self, memory: Memory) -> None:
        """Offer a saved pose, if it is on this map. The next scan is compared with its scan."""
        if memory.map_fingerprint == self._models.map.grid.fingerprint and not self._had_pose:
            self._recalled = memory

    def memory(self) -> Memory | None:
        """What to save for a restart; None unless tracking."""
        if self.state is not State.TRACKING or self._last.pose is None:
            return None
        return Memory(self._last.pose, self._last.points, self._models.map.grid.fingerprint)

    def search_globally(self) -> None:
        """Forget the pose."""
        self._belief.clear()
        self._proposer.forget()
        self._motion.restart()
        self._proposer.given = self._recalled = self._coasting = None
        self._due, self._had_pose, self._too_uncertain = True, False, False

    def force_update(self) -> None:
        """Update the particles at the next scan, even if the robot has not moved."""
        self._due = True

    def set_parameters(self, parameters: Parameters) -> None:
        require(parameters, Parameters, "Parameters")
        self._use(self._models.map, parameters)
        self._motion.ways.wheels = self._own_motion or WheelModel(parameters)

    def set_map(self, prepared: PreparedMap) -> None:
        """Switch maps. One that confirms about as much here is an edit, and no break."""
        self._use(prepared, self._parameters)
        self._proposer.search.restart()
        self._due, tracked = True, self._belief.tracked
        if not self._parameters.global_search:
            return
        if tracked:
            before = tracked.counts.confirmed
            tracked.weigh(self._models, self._things(invert(self._moved.step)))
            if tracked.counts.confirmed >= priors.EDIT * before:
                return
        self._motion.restart()
        self._allow_jump(0.0)

    def fit_at(self, pose: Pose, scan: Scan) -> float:
        """The share of a scan that would end on walls from `pose`."""
        return share_on_walls(self._models.map.field, pose, scan)

    @property
    def _models(self) -> Models:
        return self._proposer.models

    @property
    def _parameters(self) -> Parameters:
        return self._proposer.models.parameters

    def _use(self, prepared: PreparedMap, parameters: Parameters) -> None:
        self._proposer.models = Models(prepared, parameters, self._models.rng, self._own_sensor)

    # Motion and breaks

    def _take_memory(self, memory: Memory) -> None:
        self._recalled = None
        self._motion.restart(Scan.from_points(memory.points))
        spread = np.diag([BASIN[0], BASIN[0], BASIN[1]]) ** 2
        self._belief.add(Hypothesis(memory.pose, spread, self._belief.far + priors.SAVED_POSE))

    def _follow(self, increment: Increment) -> None:
        (x, y, turn), scale = increment.step, self._belief.scale
        increment = Increment((scale * x, scale * y, turn), *increment[1:])
        self._moved = increment if self._moved is STILL else self._moved.then(increment)
        if self._coasting:
            self._coasting = (*increment.applied(*self._coasting[:2]), self._coasting[2])

    def _allow_jump(self, log_probability: float) -> None:
        if log_probability > CLEAR_BREAK:
            self._belief.take_break()
            self._proposer.forget()
        else:
            self._belief.allow_jump(log_probability)
        if log_probability > SUSPECTED_BREAK:
            self._belief.expect(self._belief.far)
            self._proposer.search.restart()
            self._coasting, self._due = None, True

    def _has_moved(self) -> bool:
        """Rivals are followed only from one key scan to the next."""
        p = self._parameters
        near = is_near(self._moved.step, IDENTITY, p.update_min_d, p.update_min_a)
        return not near and bool(self._belief.tracked or not p.global_search)

    # Hypotheses and evidence

    def _things(self, step: Pose = IDENTITY) -> Things:
        things = self._motion.local_map.things(compose(self._motion.pose, step))
        return things._replace(scan=things.scan.scaled(self._belief.scale))

    def _seen(self, scan: Scan, with_things: bool) -> Seen:
        surfels, scale = self._motion.view.surfels.copy(), self._belief.scale
        surfels[:, :4] *= scale
        things = self._things() if with_things else None
        return Seen(scan.scaled(scale), surfels, self._refinement.standoff, things)

    def _advance(self, seen: Seen, odometry: Pose | None, time: float) -> None:
        moved, (anchor, anchor_time), wheels = self._moved, self._anchor, None
        scattered = not self._parameters.global_search and not self._belief.tracked
        if self._parameters.proposal == "motion" or scattered:
            step = between(anchor, odometry) if anchor and odometry else moved.step
            wheels = self._motion.ways.wheels.predict(step, abs(time - anchor_time))
        self._belief.advance(self._models, moved, seen, wheels)
        self._proposer.move(moved)
        self._moved, self._anchor = STILL, (odometry, time)

    def _decide(self, seen: Seen, things: Things, time: float) -> None:
        belief, tracked = self._belief, self._belief.tracked
        unbroken = belief.far - belief.top_prior < SUSPECTED_BREAK
        if tracked:
            tracked.realign(self._models, seen.surfels)
        belief.weigh(self._models, things)
        self.poses_refused += self._proposer.decide(things, time)
        if (trusted := belief.trusted) and trusted.rescale(self._models, things):
            trusted.weigh(self._models, self._things())
        if belief.tracked:
            self._had_pose, self._coasting = True, None
            if belief.tracked is not tracked:
                self._proposer.search.restart()
        elif tracked and unbroken:  # or else odometry carries nothing
            self._coasting = (tracked.pose, tracked.covariance + np.diag(DEFAULT_SIGMAS**2), time)

    def _filter_only(self, seen: Seen, odometry: Pose | None, time: float) -> None:
        belief, given = self._belief, self._proposer.given
        self._proposer.given = self._proposer.fix = None
        if given or not belief.hypotheses:
            belief.hypotheses = [bare_filter.first_cloud(self._models, given)]
            belief.tracked = belief.hypotheses[0] if given else None
            self._moved, self._anchor = STILL, (odometry, time)
        self._advance(seen, odometry, time)
        only = belief.hypotheses[0]
        if not belief.tracked and bare_filter.has_converged(self._models, only, seen.scan):
            belief.tracked = only
        if belief.tracked and self._parameters.proposal != "motion":
            only.realign(self._models, seen.surfels)

    # Saying what is known

    def _pose(self, scan: Scan, time: float) -> tuple[Pose, FloatArray] | tuple[None, None]:
        tracked, p = self._belief.tracked, self._parameters
        if not tracked:
            coasting = self._coasting and abs(time - self._coasting[2]) < p.lost_timeout
            return self._coasting[:2] if self._coasting and coasting else (None, None)
        pose, covariance = self._moved.applied(tracked.pose, tracked.covariance)
        # Nav2 ignores the covariance, and off the map nothing will narrow it again.
        sigma = math.sqrt(covariance[0, 0] + covariance[1, 1])
        blind = sigma > priors.BLIND and np.linalg.eigvalsh(covariance[:2, :2])[0] > priors.BLIND**2
        self._too_uncertain = blind or (tracked.off_map and sigma > p.max_uncertainty)
        if self._too_uncertain:
            return None, None
        if p.refine_pose:
            return self._refinement.refined(self._models, scan, pose, covariance, tracked)
        return pose, covariance

    def _estimate(self, scan: Scan, motion: ScanMotion, time: float, updated: bool) -> Estimate:
        belief, (pose, covariance) = self._belief, self._pose(scan, time)
        rivals = [] if belief.tracked else belief.hypotheses
        candidates = tuple(compose(each.pose, self._moved.step) for each in rivals)
        at = pose or next(iter(candidates), None)
        fit = self.fit_at(at, scan) if at else 0.0
        particles = belief.particles(self._models) if updated else self._last.particles
        return Estimate(
            state=self.state,
            pose=pose,
            covariance=covariance,
            fit=fit if at else None,
            ess=particles.ess if particles else None,
            resampled=updated and any(h.filter.resampled for h in belief.hypotheses if h.filter),
            particles=particles,
            points=scan.points,
            candidates=candidates,
            candidate_weights=tuple(belief.shares()) if rivals else (),
            off_map=bool(belief.tracked and belief.tracked.off_map and fit < 0.5),
            slipping=motion.slipping,
            scan_motion=motion,
        )
