"""Comparing the localizer whose map→odom the bag holds with ours."""

import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from pf_localization.analysis.findings import NOTE, WARNING, Finding, Occurrence
from pf_localization.analysis.thinned import Thinned
from pf_localization.geometry.se2 import Pose, between, compose
from pf_localization.inputs.pipeline import Pipeline, Result
from pf_localization.localizer.estimate import State

MAX_COMPARISONS = 100  # of the fit, which costs as much as a match
DISAGREEMENT = 0.5  # m


class _Comparison(NamedTuple):
    distance: float  # m
    our_fit: float
    its_fit: float


class RecordedLocalizer:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._comparisons = Thinned[_Comparison](MAX_COMPARISONS)
        self._nearest, self._farthest = math.inf, -math.inf  # m, over every scan
        self._farthest_at: list[Occurrence] = []

    def pose(self, result: Result) -> Pose | None:
        """Where it had the robot at the pipeline's latest result."""
        if (recorded := self._pipeline.recorded_map_to_odom) is None:
            return None
        odometry = result.odometry
        if result.map_to_odom and result.estimate.pose:
            odometry = between(result.map_to_odom, result.estimate.pose)  # as sent, resets and all
        return odometry and compose(recorded, odometry)

    def add(self, time: float, result: Result) -> None:
        estimate, its = result.estimate, self.pose(result)
        ours, fit = estimate.pose, estimate.fit
        if its and ours and fit is not None and estimate.state is State.TRACKING:
            distance, fit_at = math.dist(ours[:2], its[:2]), self._pipeline.fit_at
            self._comparisons.sample(lambda: _Comparison(distance, fit, fit_at(its, estimate)))
            self._nearest = min(self._nearest, distance)
            if distance > self._farthest:
                self._farthest, self._farthest_at = distance, [Occurrence.at(time, time, ours)]

    def findings(self) -> Iterator[Finding]:
        if not self._comparisons.items:
            return
        distances, our_fits, its_fits = zip(*self._comparisons.items, strict=True)
        ours, its = statistics.fmean(our_fits), statistics.fmean(its_fits)
        text = (
            f"The scans fit its poses {its:.0%} on average, and ours {ours:.0%}. The two are"
            f" typically {statistics.median(distances):.2f} m apart, and most here:"
            f" {self._farthest:.2f} m."
        )
        if self._farthest <= DISAGREEMENT:
            severity, verdict, advice = NOTE, "agrees", "Nothing needs doing."
        elif self._nearest > DISAGREEMENT and its < ours / 2:
            severity, verdict = NOTE, "never fits this map"
            advice = "If it ran on another map, ignore it. If not, it was lost throughout."
        else:
            severity, verdict = WARNING, "disagrees"
            advice = "Step through this place, and see from which of the two poses the scan fits."
        title = f"The bag's own localizer {verdict}"
        yield Finding("recorded_localizer", severity, title, text, advice, self._farthest_at)
