"""What the report keeps of a run. Its size does not depend on the run's length."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import Pose, between, compose
from pf_localization.inputs.pipeline import Pipeline, Result
from pf_localization.localizer.estimate import State
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.report.events import Events
from pf_localization.report.thinned import Thinned

MAX_SAMPLES = 10_000
MAX_FRAMES, MAX_STATE_CHANGE_FRAMES = 1_200, 200
MAX_POINTS, MAX_PARTICLES = 360, 120  # in a frame
MAX_MAPS = 4
STATES = (State.TRACKING, State.WAITING, State.SEARCHING, State.LOST)  # the worst last


class Sample(NamedTuple):
    """One scan's figures, or the worst of each over several scans in a row."""

    time: float  # s after the bag's start
    map_id: int
    pose: Pose | None
    other_pose: Pose | None  # according to the map→odom that the bag holds
    state: int  # index into STATES
    fit: float | None
    ess: float | None
    sigma: float | None  # m, √(var_x + var_y)
    sigma_yaw: float | None  # rad
    seconds: float | None
    error: float | None  # m


class Frame(NamedTuple):
    """One scan as the slider shows it."""

    sample: Sample
    other_fit: float | None
    points: NDArray[np.float32]  # (M, 2), base frame
    particles: NDArray[np.float64]  # (N, 2), map frame
    candidates: tuple[Pose, ...]


class Recording:
    """Takes every result of a pipeline. Its times are seconds after `zero`."""

    def __init__(self, pipeline: Pipeline, zero: float) -> None:
        self.zero = zero
        self.samples = Thinned(MAX_SAMPLES, _worst_of)
        self.events = Events()
        self.maps: dict[int, OccupancyGrid] = {}  # the latest, and those that served most scans
        self._pipeline = pipeline
        self._frames = Thinned[Frame](MAX_FRAMES)
        self._state_changes = Thinned[Frame](MAX_STATE_CHANGE_FRAMES)
        self._state = State.WAITING
        self._latest: tuple[Sample, Result] | None = None
        self._map_id = -1
        self._map_count = 0
        self._scans_on_map: Counter[int] = Counter()

    def add(self, result: Result, error: float | None) -> None:
        """Take a scan's result, and its error against the reference if it has one."""
        self._follow_map()
        estimate = result.estimate
        sigma = sigma_yaw = None
        if (covariance := estimate.covariance) is not None:
            var_x, var_y, var_yaw = covariance.diagonal().tolist()
            sigma, sigma_yaw = math.sqrt(var_x + var_y), math.sqrt(var_yaw)
        sample = Sample(
            result.arrival - self.zero,
            self._map_id,
            estimate.pose,
            self._other_pose(result),
            STATES.index(estimate.state),
            estimate.fit,
            estimate.ess,
            sigma,
            sigma_yaw,
            None if result.dropped else result.seconds,
            error,
        )
        self.samples.add(sample)
        self.events.add(sample.time, sample.map_id, result)
        if not result.dropped:
            frames = self._frames if estimate.state is self._state else self._state_changes
            frames.sample(lambda: self._frame(sample, result))
            self._state, self._latest = estimate.state, (sample, result)

    def frames(self) -> list[Frame]:
        """Evenly spread frames, those at which the state changed, and the last, in order."""
        frames = self._frames.items + self._state_changes.items
        if self._latest and all(frame.sample is not self._latest[0] for frame in frames):
            frames.append(self._frame(*self._latest))
        return sorted(frames, key=lambda frame: frame.sample.time)

    def _other_pose(self, result: Result) -> Pose | None:
        recorded, odometry = self._pipeline.recorded_map_to_odom, result.odometry
        if recorded and result.map_to_odom and result.estimate.pose:
            odometry = between(result.map_to_odom, result.estimate.pose)  # as sent, resets and all
        return compose(recorded, odometry) if recorded and odometry else None

    def _follow_map(self) -> None:
        grid = self._pipeline.grid
        if grid is not None and grid is not self.maps.get(self._map_id):
            known = (key for key, kept in self.maps.items() if kept.fingerprint == grid.fingerprint)
            self._map_id = next(known, self._map_count)
            self._map_count += 1
            if self._map_id not in self.maps and len(self.maps) == MAX_MAPS:
                least_used = min(self.maps, key=self._scans_on_map.__getitem__)
                del self.maps[least_used], self._scans_on_map[least_used]
            self.maps[self._map_id] = grid
        self._scans_on_map[self._map_id] += 1

    def _frame(self, sample: Sample, result: Result) -> Frame:
        estimate, other = result.estimate, sample.other_pose
        particles = np.empty((0, 2))
        if (cloud := estimate.particles) is not None:
            # Picked by weight, so that a degenerate cloud looks degenerate.
            pointers = (np.arange(MAX_PARTICLES) + 0.5) / MAX_PARTICLES
            picked = np.unique(np.searchsorted(np.cumsum(cloud.weights), pointers))
            particles = cloud.states[picked.clip(max=len(cloud.states) - 1), :2]
        step = max(1, math.ceil(len(estimate.points) / MAX_POINTS))
        return Frame(
            sample,
            self._pipeline.fit_at(other, estimate) if other and len(estimate.points) else None,
            estimate.points[::step].astype(np.float32),
            particles,
            estimate.candidates[:20],
        )


def _worst_of(first: Sample, second: Sample) -> Sample:
    def worst(
        pick: Callable[[float, float], float], one: float | None, other: float | None
    ) -> float | None:
        return other if one is None else one if other is None else pick(one, other)

    return Sample(
        *first[:4],
        max(first.state, second.state),
        worst(min, first.fit, second.fit),
        worst(min, first.ess, second.ess),
        worst(max, first.sigma, second.sigma),
        worst(max, first.sigma_yaw, second.sigma_yaw),
        worst(max, first.seconds, second.seconds),
        worst(max, first.error, second.error),
    )
