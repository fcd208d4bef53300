"""What the report keeps of a run. Its size does not depend on the run's length."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.analysis.drive_analysis import DriveAnalysis
from pf_localization.analysis.thinned import Thinned
from pf_localization.geometry.se2 import Pose
from pf_localization.inputs.pipeline import Pipeline, Result
from pf_localization.localizer.estimate import State

MAX_SAMPLES = 10_000
MAX_FRAMES, MAX_STATE_CHANGE_FRAMES = 1_200, 200
MAX_POINTS, MAX_PARTICLES = 360, 120  # in a frame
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
    """Takes every result of a pipeline. The analysis must have taken it first."""

    def __init__(self, pipeline: Pipeline, analysis: DriveAnalysis) -> None:
        self.analysis = analysis
        self.samples = Thinned(MAX_SAMPLES, _worst_of)
        self._pipeline = pipeline
        self._frames = Thinned[Frame](MAX_FRAMES)
        self._state_changes = Thinned[Frame](MAX_STATE_CHANGE_FRAMES)
        self._state = State.WAITING
        self._latest: tuple[Sample, Result] | None = None

    def add(self, result: Result, error: float | None) -> None:
        """Take a scan's result, and its error against the reference if it has one."""
        estimate = result.estimate
        sigma = sigma_yaw = None
        if (covariance := estimate.covariance) is not None:
            var_x, var_y, var_yaw = covariance.diagonal().tolist()
            sigma, sigma_yaw = math.sqrt(var_x + var_y), math.sqrt(var_yaw)
        sample = Sample(
            result.arrival - self.analysis.zero,
            self.analysis.maps.current,
            estimate.pose,
            self.analysis.recorded_localizer.pose(result),
            STATES.index(estimate.state),
            estimate.fit,
            estimate.ess,
            sigma,
            sigma_yaw,
            None if result.dropped else result.seconds,
            error,
        )
        self.samples.add(sample)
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
