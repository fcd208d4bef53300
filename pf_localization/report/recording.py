"""What the report keeps of a run. Its size does not depend on the run's length."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.analysis.drive_analysis import DriveAnalysis
from pf_localization.analysis.incidents import Incident
from pf_localization.analysis.pose_findings import CARRIED_DISTANCE
from pf_localization.analysis.thinned import Thinned
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.inputs.pipeline import Pipeline, Result
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.report.clips import Clips

MAX_SAMPLES = 10_000
MAX_SPREAD_FRAMES = 1_000
MAX_POINTS, MAX_PARTICLES, MAX_RIVALS = 360, 100, 6  # in a frame
MIN_RIVAL = 0.01  # of the best one's weight; lesser ones are only counted
STATES = (State.TRACKING, State.WAITING, State.SEARCHING, State.LOST)  # the worst last

_POINTERS = (np.arange(MAX_PARTICLES) + 0.5) / MAX_PARTICLES


class Sample(NamedTuple):
    """One scan's figures, or the worst of each over several scans in a row."""

    scan: int  # its number in the run
    time: float  # s after the bag's start
    map_id: int
    run: int  # counts the far jumps; the path does not join two runs
    pose: Pose | None
    other_pose: Pose | None  # according to the map→odom that the bag holds
    state: int  # index into STATES
    fit: float | None
    weight: float | None  # of the best hypothesis
    ess: float | None
    sigma: float | None  # m, √(var_x + var_y)
    sigma_yaw: float | None  # rad
    seconds: float | None
    error: float | None  # m


class Frame(NamedTuple):
    """One scan as the map shows it."""

    sample: Sample
    points: NDArray[np.float32]  # (M, 2), base frame
    particles: FloatArray  # (N, 2), map frame
    rivals: tuple[tuple[Pose, float], ...]  # each with its weight, the best first
    unlisted: tuple[int, float]  # how many more there are, and their weight together
    remark: str
    other_fit: float | None = None


class Recording:
    """Takes every result of a pipeline. The analysis must have taken it first."""

    def __init__(self, pipeline: Pipeline, analysis: DriveAnalysis) -> None:
        self.analysis = analysis
        self._pipeline = pipeline
        self._samples = Thinned(MAX_SAMPLES, _worst_of)
        self._spread = Thinned[Frame](MAX_SPREAD_FRAMES)
        self._clips = Clips[Frame]()
        self._latest: list[Frame] = []
        self._scans = self._run = 0

    @property
    def stride(self) -> int:
        """How many scans a sample stands for, where the frames do not show each."""
        return self._samples.stride

    def add(self, result: Result, error: float | None, incidents: Sequence[Incident]) -> None:
        """Take a scan's result, its error if it has one, and what the analysis made of it."""
        self._run += any(each.kind == "jump" and each.size > CARRIED_DISTANCE for each in incidents)
        estimate, sample = result.estimate, self._sample(result, error)
        step = max(1, math.ceil(len(estimate.points) / MAX_POINTS))
        points = estimate.points[::step].astype(np.float32)
        frame = Frame(sample, points, _particles(estimate), *_rivals(estimate), _remark(result))
        self._samples.add(sample)
        self._spread.sample(lambda: self._with_other_fit(frame, estimate))
        self._clips.add(sample.scan, sample.time, frame, incidents)
        if not (result.dropped and self._latest):
            self._latest = [frame]
        self._scans += 1

    def frames(self) -> list[Frame]:
        """Those around incidents, others evenly spread, and the last, in order of time."""
        kept = [*self._latest, *self._clips.frames.values(), *self._spread.items]
        by_scan = {frame.sample.scan: frame for frame in kept}
        return sorted(by_scan.values(), key=lambda frame: frame.sample.time)

    def samples(self) -> list[Sample]:
        """The whole run in order of time, with every single scan around incidents."""
        clipped, found = self._clips.frames, []
        for merged in self._samples.items:
            scans = range(merged.scan, min(merged.scan + self.stride, self._scans))
            is_clipped = all(scan in clipped for scan in scans)
            found += [clipped[scan].sample for scan in scans] if is_clipped else [merged]
        return sorted(found, key=lambda sample: sample.time)

    def _sample(self, result: Result, error: float | None) -> Sample:
        estimate = result.estimate
        sigma = sigma_yaw = None
        if (covariance := estimate.covariance) is not None:
            var_x, var_y, var_yaw = covariance.diagonal().tolist()
            sigma, sigma_yaw = math.sqrt(var_x + var_y), math.sqrt(var_yaw)
        return Sample(
            self._scans,
            result.arrival - self.analysis.zero,
            self.analysis.maps.current,
            self._run,
            estimate.pose,
            self.analysis.recorded_localizer.pose(result),
            STATES.index(estimate.state),
            estimate.fit,
            _best_weight(estimate),
            estimate.ess,
            sigma,
            sigma_yaw,
            None if result.dropped else result.seconds,
            error,
        )

    def _with_other_fit(self, frame: Frame, estimate: Estimate) -> Frame:
        if (other := frame.sample.other_pose) and len(frame.points):
            return frame._replace(other_fit=self._pipeline.fit_at(other, estimate))
        return frame


def _particles(estimate: Estimate) -> FloatArray:
    """Picked by weight, so that a degenerate cloud looks degenerate."""
    if (cloud := estimate.particles) is None:
        return np.empty((0, 2))
    return cloud.states[:, :2].take(cloud.weights.cumsum().searchsorted(_POINTERS), 0, mode="clip")


def _best_weight(estimate: Estimate) -> float | None:
    return estimate.candidate_weights[0] if estimate.candidate_weights else None


def _rivals(estimate: Estimate) -> tuple[tuple[tuple[Pose, float], ...], tuple[int, float]]:
    weights = estimate.candidate_weights
    count = sum(weight >= MIN_RIVAL * weights[0] for weight in weights[:MAX_RIVALS])
    listed = tuple(zip(estimate.candidates[:count], weights, strict=False))
    return listed, (len(weights) - count, sum(weights[count:]))


def _remark(result: Result) -> str:
    if result.dropped:
        return f"the scan was dropped: {result.dropped}"
    if result.estimate.off_map:
        return "off the map"
    return "the wheels slip" if result.estimate.slipping else ""


def _worst_of(first: Sample, second: Sample) -> Sample:
    def worst(
        pick: Callable[[float, float], float], one: float | None, other: float | None
    ) -> float | None:
        return other if one is None else one if other is None else pick(one, other)

    return Sample(
        *first[:6],
        max(first.state, second.state),
        worst(min, first.fit, second.fit),
        worst(min, first.weight, second.weight),
        worst(min, first.ess, second.ess),
        worst(max, first.sigma, second.sigma),
        worst(max, first.sigma_yaw, second.sigma_yaw),
        worst(max, first.seconds, second.seconds),
        worst(max, first.error, second.error),
    )
