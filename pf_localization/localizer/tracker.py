"""Following one pose: the particle filter when the robot has moved, a refinement on every scan."""

import math

import numpy as np

from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose, between, compose, is_near
from pf_localization.geometry.se2_kernels import principal_axes
from pf_localization.kernels import kernel
from pf_localization.localizer.particle_filter import ParticleFilter
from pf_localization.models.calibration import OdometryCalibration
from pf_localization.models.local_search import propagated
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters
from pf_localization.smc.particles import Particles

REFINE_BEAMS = 720
REFINE_WIDTH = 0.065  # m
REFINE_GAIN = 1.5
PRIOR_SLACK = np.diag([0.02**2, 0.02**2, 0.01**2])  # the cloud is only as exact as the cells
START_SHARE = 0.1  # of a scan's information
PINNED = 0.04  # m of drift within which the scan fixes the pose well enough to learn from
STILL = 1e-3  # m and rad; the same view again is no new evidence
STANDOFF_RATE = 0.01  # of the gap that one scan closes, once the first scans are in

# What no number of scans removes: the map's own error.
FLOOR_CELLS, FLOOR_SCATTER, FLOOR_YAW = 0.3, 1.0, 0.005
SCALE_ERROR = 0.02  # of odometry, which adds up with distance where no scan corrects it


class Tracker:
    pose: Pose
    covariance: FloatArray

    def __init__(
        self, prepared: PreparedMap, parameters: Parameters, rng: np.random.Generator
    ) -> None:
        self.filter = ParticleFilter(prepared, parameters, rng)
        self.resampled = False  # at the last scan
        self._parameters, self._resolution = parameters, prepared.field.resolution
        self._standoff, self._standoff_scans = 0.0, 0
        self._calibration = OdometryCalibration()
        self._restart()

    def configure(self, prepared: PreparedMap, parameters: Parameters) -> None:
        self.filter.configure(prepared, parameters)
        self._parameters, self._resolution = parameters, prepared.field.resolution

    def start_at(self, pose: Pose, covariance: FloatArray) -> None:
        """Start at the next scan."""
        self.filter.start_at(pose, covariance)
        self.covariance = covariance
        self._restart()

    def start_near(self, pose: Pose, covariance: FloatArray, scan: Scan) -> None:
        """Start at this scan from a matched pose, as uncertain as the scan leaves it."""
        search = self.filter.local_search
        scan = scan.thinned(self._parameters.max_beams)
        seen = search.matcher.match(scan, pose, pose, covariance, search.width).information
        # Only part of it, as the first update uses the same scan.
        left = np.linalg.inv(np.linalg.inv(covariance) + START_SHARE * seen)
        self.start_at(pose, left)
        self._drift = (float(left[0, 0]), float(left[0, 1]), float(left[1, 1]))

    def scatter(self, poses: FloatArray) -> None:
        """Start from any cloud, at the next scan."""
        self.filter.start_from(Particles.uniform(poses))
        self._restart()

    def force_update(self) -> None:
        self._forced = True

    def predict(self, odometry: Pose) -> Pose:
        """The pose that odometry alone carries the last one to."""
        if self._odometry is None:
            return self.filter.modes[0].pose
        return compose(self.pose, self._calibration.corrected(between(self._odometry, odometry)))

    def support(self, scan: Scan, odometry: Pose) -> float:
        """How well a scan can be made to fit near the predicted pose, from 0 to 1."""
        pose, search = self.predict(odometry), self.filter.local_search
        scan = scan.thinned(self._parameters.max_beams)
        return search.matcher.match(scan, pose, pose, 25 * PRIOR_SLACK, search.width).support

    def update(self, scan: Scan, odometry: Pose, time: float) -> None:
        p = self._parameters
        start = self.predict(odometry)
        anchor, anchor_time = self._anchor or (odometry, time)
        step = self._calibration.corrected(between(anchor, odometry))
        seconds = abs(time - anchor_time)
        self.resampled = False
        moved = not is_near(step, IDENTITY, max(p.update_min_d, STILL), max(p.update_min_a, STILL))
        updated = moved or self._forced
        if updated:
            self.filter.update(step, seconds, scan.thinned(p.max_beams, self._standoff))
            self.resampled, self._forced = self.filter.resampled, False
            self._anchor = (odometry, time)
        mode = self.filter.modes[0]
        if updated:
            start = prior = mode.pose
            covariance = mode.covariance
        else:
            motion = self.filter.motion_model.predict(step, 0.0)
            prior = compose(mode.pose, step)
            covariance = propagated(mode.covariance, mode.pose, motion.components, 1.0)
        self._odometry, self.pose, self.covariance = odometry, prior, covariance
        if not p.refine_pose:
            return

        width = max(REFINE_WIDTH, self._resolution)
        match = self.filter.local_search.matcher.match(
            scan.thinned(REFINE_BEAMS),
            start,
            prior,
            covariance + PRIOR_SLACK,
            width,
            self._standoff,
            REFINE_GAIN * self.filter.trust,
        )
        self.pose = match.pose
        if match.support > 0.4:
            self._standoff_scans += 1
            rate = max(STANDOFF_RATE, 1 / (self._standoff_scans + 1))
            self._standoff += rate * (match.standoff - self._standoff)
            self._standoff = min(max(self._standoff, -self._resolution), 1.5 * self._resolution)
        # The scans show a move that odometry did not: let the particles follow.
        self._forced = not is_near(match.pose, prior, width, 0.03) or (
            not updated and match.support < self._support - 0.1
        )
        if updated:
            self._support = match.support
        if updated:
            forward = self.filter.motion_model.variances(step, 0.0)[0]
            self._drift = _drifted(self._drift, match.information, forward, math.hypot(*step[:2]))
            pinned = match.support > 0.4 and self._drift[0] + self._drift[2] < PINNED**2
            if pinned and self._pinned_pose:
                self._calibration.learn(step, between(self._pinned_pose, match.pose))
            self._pinned_pose = match.pose if pinned else None
        floor = (FLOOR_CELLS * self._resolution) ** 2 + (FLOOR_SCATTER * match.scatter) ** 2
        xx, xy, yy = self._drift
        self.covariance = covariance + (
            (xx + floor, xy, 0.0),
            (xy, yy + floor, 0.0),
            (0.0, 0.0, FLOOR_YAW**2),
        )

    def _restart(self) -> None:
        self._odometry: Pose | None = None  # at the last scan
        self._anchor: tuple[Pose, float] | None = None  # odometry and time of the last update
        self._forced = True
        self._support = 0.0
        self._pinned_pose: Pose | None = None
        self._drift = (0.0, 0.0, 0.0)  # xx, xy, yy: position variance that no scan has removed


@kernel
def _drifted(
    drift: tuple[float, float, float], information: FloatArray, added: float, distance: float
) -> tuple[float, float, float]:
    """Grow the drift along the scan's weak axis, and shrink it by what the scan says there.

    Particles forget this variance in a corridor, as each resampling narrows them by chance.
    """
    _, weak, cos, sin = principal_axes(information[0, 0], information[0, 1], information[1, 1])
    along = sin * sin * drift[0] - 2 * sin * cos * drift[1] + cos * cos * drift[2]
    along = (math.sqrt(max(along, 0.0) + added) + SCALE_ERROR * distance) ** 2
    along /= 1 + along * weak
    return sin * sin * along, -sin * cos * along, cos * cos * along
