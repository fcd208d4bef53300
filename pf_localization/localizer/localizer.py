"""The localizer: it tracks a pose while the scans support it, and searches when they do not."""

import math
from concurrent.futures import Executor

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose, between, compose, is_near, wrap_angle
from pf_localization.limits import MAX_COORDINATE
from pf_localization.localizer.estimate import Estimate, Memory, State
from pf_localization.localizer.finder import Finder, Hint
from pf_localization.localizer.health import Health
from pf_localization.localizer.places import BEAMS, MATCHED_SPREAD, SAME_PLACE, score
from pf_localization.localizer.tracker import Tracker
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.fit import measure_fit
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters
from pf_localization.smc.particles import Particles

GIVEN_SIGMAS = np.array([0.25, 0.25, 0.15])


def checked_pose(pose: Pose, covariance: FloatArray | None) -> tuple[Pose, FloatArray]:
    x, y, yaw = map(float, pose)
    if not math.hypot(x, y, yaw) < MAX_COORDINATE:
        raise LocalizationError(f"the pose {pose} is not usable")
    return (x, y, wrap_angle(yaw)), np.diag(GIVEN_SIGMAS**2)


class Localizer:
    def __init__(
        self,
        map: OccupancyGrid | PreparedMap,
        parameters: Parameters | None = None,
        executor: Executor | None = None,
    ) -> None:
        self._parameters = p = parameters or Parameters()
        self._map = map if isinstance(map, PreparedMap) else PreparedMap(map, p)
        self._rng = np.random.default_rng(p.random_seed if p.random_seed >= 0 else None)
        self._executor = executor
        self._tracker = Tracker(self._map, p, self._rng)
        self.state = State.SEARCHING
        self._finder: Finder | None = None
        self._health = Health()
        self._last: tuple[Scan, Pose, float] | None = None
        self._recalled: Memory | None = None

    def set_pose(
        self,
        pose: Pose,
        covariance: FloatArray | None = None,
        trusted: bool = False,
        doubtful: bool = False,
    ) -> None:
        self._tracker.start_at(*checked_pose(pose, covariance))
        self.state, self._finder, self._health = State.TRACKING, None, Health()

    def search_globally(self) -> None:
        self.state, self._finder = State.SEARCHING, None

    def force_update(self) -> None:
        self._tracker.force_update()

    def set_parameters(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._tracker.configure(self._map, parameters)

    def set_map(self, prepared: PreparedMap) -> None:
        self._map, self._finder, self._health = prepared, None, Health()
        self._tracker.configure(prepared, self._parameters)

    def recall(self, memory: Memory) -> None:
        self._recalled = memory

    def memory(self) -> Memory | None:
        if self.state is not State.TRACKING or not self._last:
            return None
        return Memory(self._tracker.pose, self._last[0].points, self._map.grid.fingerprint)

    def fit_at(self, pose: Pose, scan: Scan) -> float:
        return measure_fit(self._map.field, pose, scan.thinned(BEAMS)).matched

    def support(self, scan: Scan, odometry: Pose) -> float:
        return self._tracker.support(scan, odometry) if self.state is State.TRACKING else 0.0

    def update(self, scan: Scan, odometry: Pose, time: float) -> Estimate:
        _, last_odometry, last_time = self._last or (scan, odometry, time)
        self._last = (scan, odometry, time)
        t = self._tracker
        if self.state is not State.TRACKING:
            hint = None
            if self._recalled:
                hint = Hint(self._recalled.pose, odometry, 0.3, 0.5)
            self._finder = self._finder or Finder(
                self._map, self._parameters, self._rng, self._executor, hint
            )
            won = self._finder.update(scan, odometry, time)
            if not won:
                poses = tuple(
                    self._finder.pose_of(place, odometry) for place in self._finder.places
                )
                cloud = Particles.uniform(np.array(poses)) if poses else None
                return Estimate(self.state, points=scan.points, candidates=poses, particles=cloud)
            self.set_pose(self._finder.pose_of(won, odometry))
        t.update(scan, odometry, time)
        fit = measure_fit(self._map.field, t.pose, scan.thinned(BEAMS))
        if len(scan) and self._parameters.global_search:
            self._health.update(
                fit, math.hypot(*between(last_odometry, odometry)[:2]), abs(time - last_time), False
            )
            if self._health.contradicted:
                self.state = State.LOST
        belief = t.filter.belief
        return Estimate(
            self.state,
            t.pose,
            t.covariance,
            fit.matched,
            belief.ess,
            t.resampled,
            belief,
            scan.points,
        )
