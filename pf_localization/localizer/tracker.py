"""Following one pose: the particle filter when the robot has moved, a refinement on every scan."""

import math
from dataclasses import dataclass

import numpy as np

from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose, between, compose, is_near
from pf_localization.localizer.drift import Drift, drifted
from pf_localization.localizer.particle_filter import ParticleFilter
from pf_localization.models.calibration import OdometryCalibration
from pf_localization.models.local_search import propagated
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.models.scan_matching import Match
from pf_localization.parameters import Parameters
from pf_localization.smc.particles import Particles

STILL = 1e-3  # m and rad; the same view again is no new evidence
START_SHARE = 0.1  # of a scan's information that narrows a start, as the first update uses it too

REFINE_BEAMS = 720
REFINE_WIDTH = 0.065  # m
REFINE_GAIN = 1.5  # times the particles'
PRIOR_SLACK = np.diag([0.02**2, 0.02**2, 0.01**2])  # the cloud is only as exact as the cells
NEARBY = np.diag([0.1**2, 0.1**2, 0.05**2])
FOLLOW_TURN, FOLLOW_SUPPORT = 0.03, 0.1  # rad, and a drop of support: signs of an unreported move

MIN_SUPPORT = 0.4  # of a match that is good enough to learn from
PINNED = 0.04  # m of drift within which a pose is, too
STANDOFF_RATE = 0.01  # of the gap that one scan closes, once the first scans are in
STANDOFF_CELLS = (-1.0, 1.5)  # its bounds

# What no number of scans removes: the map's own error. The matches' scatter adds to it.
FLOOR_CELLS, FLOOR_YAW = 0.3, 0.006  # cells, rad


@dataclass
class _Progress:
    """What is known since the last start."""

    odometry: Pose | None = None  # at the last scan
    anchor: tuple[Pose, float] | None = None  # odometry and time at the last particle update
    update_due: bool = True
    support: float = 0.0  # of the match at that update
    pinned_pose: Pose | None = None  # at that update, if the scan fixed it in every direction
    drift: Drift = (0.0, 0.0, 0.0)


class Tracker:
    pose: Pose
    covariance: FloatArray

    def __init__(
        self, prepared: PreparedMap, parameters: Parameters, rng: np.random.Generator
    ) -> None:
        self.filter = ParticleFilter(prepared, parameters, rng)
        self.calibration = OdometryCalibration()
        self.resampled = False  # at the last scan
        self.standoff = 0.0  # m by which beams end in front of the map's walls
        self._standoff_scans = 0
        self._progress = _Progress()
        self._parameters, self._resolution = parameters, prepared.field.resolution

    def configure(self, prepared: PreparedMap, parameters: Parameters) -> None:
        """Change the map or the parameters, and keep the pose."""
        self.filter.configure(prepared, parameters)
        self._parameters, self._resolution = parameters, prepared.field.resolution

    def start_at(self, pose: Pose, covariance: FloatArray) -> None:
        """Start from a Gaussian, at the next scan."""
        self.filter.start_at(pose, covariance)
        self.pose, self.covariance = pose, covariance
        (xx, xy, _), (_, yy, _), _ = covariance.tolist()
        self._progress = _Progress(drift=(xx, xy, yy))

    def start_near(self, pose: Pose, covariance: FloatArray, scan: Scan) -> None:
        """Start from a pose that was matched to `scan`, as uncertain as the scan leaves it."""
        seen = self._match_near(pose, covariance, scan).information
        self.start_at(pose, np.linalg.inv(np.linalg.inv(covariance) + START_SHARE * seen))

    def scatter(self, poses: FloatArray) -> None:
        """Start from any cloud, at the next scan."""
        self.filter.start_from(Particles.uniform(poses))
        _, self.pose, self.covariance = self.filter.modes[0]
        self._progress = _Progress()

    def force_update(self) -> None:
        self._progress.update_due = True

    def predict(self, odometry: Pose) -> Pose:
        """Where odometry alone carries the last pose."""
        step = between(self._progress.odometry or odometry, odometry)
        return compose(self.pose, self.calibration.corrected(step))

    def support(self, scan: Scan, odometry: Pose) -> float:
        """How well a scan can be made to fit near the predicted pose, from 0 to 1."""
        return self._match_near(self.predict(odometry), NEARBY, scan).support

    def update(self, scan: Scan, odometry: Pose, time: float) -> None:
        p, progress = self._parameters, self._progress
        anchor, anchor_time = progress.anchor or (odometry, time)
        step = self.calibration.corrected(between(anchor, odometry))
        still = is_near(step, IDENTITY, max(p.update_min_d, STILL), max(p.update_min_a, STILL))
        updated = progress.update_due or not still
        if updated:
            self.filter.update(
                step, abs(time - anchor_time), scan.thinned(p.max_beams, self.standoff)
            )
            progress.anchor, progress.update_due = (odometry, time), False
            _, self.pose, self.covariance = self.filter.modes[0]
            start = self.pose
        else:
            start = self.predict(odometry)
            _, pose, covariance = self.filter.modes[0]
            motion = self.filter.motion_model.predict(step, 0.0)
            self.pose = compose(pose, step)
            self.covariance = propagated(covariance, pose, motion.components, 1.0)
        self.resampled = updated and self.filter.resampled
        progress.odometry = odometry
        if p.refine_pose:
            self._refine(scan, start, step if updated else None)
            if progress.update_due and not updated:  # odometry has stalled: do not wait a scan
                self.update(scan, odometry, time)

    def _refine(self, scan: Scan, start: Pose, filtered_step: Pose | None) -> None:
        """Match the scan, with the cloud as the prior.

        This uses the scan a second time, so it neither feeds the particles nor shrinks the
        covariance. `filtered_step` is the step that the particles have just taken, if they have.
        """
        progress, width = self._progress, max(REFINE_WIDTH, self._resolution)
        match = self.filter.local_search.matcher.match(
            scan.thinned(REFINE_BEAMS),
            start,
            self.pose,
            self.covariance + PRIOR_SLACK,
            width,
            self.standoff,
            REFINE_GAIN * self.filter.trust,
        )
        if filtered_step:
            self._learn_from_step(filtered_step, match)
        if match.support > MIN_SUPPORT:
            self._learn_standoff(match.standoff)
        # Where the scans show a move that odometry did not, the particles must follow.
        moved = not is_near(match.pose, self.pose, width, FOLLOW_TURN)
        progress.update_due = moved or match.support < progress.support - FOLLOW_SUPPORT

        floor = (FLOOR_CELLS * self._resolution) ** 2 + match.scatter**2
        xx, xy, yy = progress.drift
        added = np.array(((xx + floor, xy, 0.0), (xy, yy + floor, 0.0), (0.0, 0.0, FLOOR_YAW**2)))
        self.pose, self.covariance = match.pose, self.covariance + added

    def _learn_from_step(self, step: Pose, match: Match) -> None:
        progress = self._progress
        forward = self.filter.motion_model.variances(step, 0.0)[0]
        progress.drift = drifted(progress.drift, match.information, forward, math.hypot(*step[:2]))
        pinned = match.support > MIN_SUPPORT and progress.drift[0] + progress.drift[2] < PINNED**2
        if pinned and progress.pinned_pose:
            self.calibration.learn(step, between(progress.pinned_pose, match.pose))
        progress.support, progress.pinned_pose = match.support, match.pose if pinned else None

    def _learn_standoff(self, seen: float) -> None:
        """It depends on the mapper and the lidar: a drawn plan has half a cell, SLAM about none."""
        self._standoff_scans += 1
        rate = max(STANDOFF_RATE, 1 / (self._standoff_scans + 1))
        cells = (self.standoff + rate * (seen - self.standoff)) / self._resolution
        self.standoff = min(max(cells, STANDOFF_CELLS[0]), STANDOFF_CELLS[1]) * self._resolution

    def _match_near(self, pose: Pose, covariance: FloatArray, scan: Scan) -> Match:
        search, scan = self.filter.local_search, scan.thinned(self._parameters.max_beams)
        return search.matcher.match(scan, pose, pose, covariance, search.width)
