"""One placement of the local map on the map: a mode of the particle filter, with a log weight."""

import math

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose, between, is_near
from pf_localization.localizer.evidence import log_evidence
from pf_localization.localizer.outside_poses import OutsidePose
from pf_localization.localizer.particle_filter import Models, ParticleFilter
from pf_localization.localizer.priors import DISTORTION, FIX_OUTLIERS, FIXES_REMEMBERED, SHIFTED
from pf_localization.models.matching.local_search import BASIN, coarse_poses_near
from pf_localization.models.matching.proposal import MotionPrior, ScanMatchedProposal
from pf_localization.models.matching.scan_matching import Match
from pf_localization.models.motion.increment import Increment, shortfall
from pf_localization.models.motion.local_map import Things
from pf_localization.models.motion.mixture import Motion
from pf_localization.models.scan import Scan
from pf_localization.models.sensor.fit import Counts, count_things, on_walls
from pf_localization.models.sensor.likelihood_field import scan_gain

FIX_VOTE = math.log((1 - FIX_OUTLIERS) / FIX_OUTLIERS)  # nats
_DISTORTION = np.diag([DISTORTION[0], DISTORTION[0], DISTORTION[1]]) ** 2


class Hypothesis:
    """Its pose is its particles' mean at their last update.

    Its covariance is kept beside them, by Kalman's rules: in a corridor, each resampling narrows
    a cloud a little, by chance.
    """

    def __init__(self, pose: Pose, covariance: FloatArray, log_prior: float) -> None:
        self.pose, self.covariance, self.log_prior = pose, covariance, log_prior
        self.counts, self.evidence = Counts(0.0, 0.0, 0.0, 0.0), 0.0
        self.fix_votes = 0.0  # nats from the recent position fixes; they only ever count against
        self.filter: ParticleFilter | None = None  # most are dropped before they need one

    @property
    def log_weight(self) -> float:
        return self.log_prior + self.evidence + min(self.fix_votes, 0.0)

    def weigh(self, models: Models, things: Things) -> None:
        self.counts = count_things(models.map.field, self.pose, things)
        self.evidence = log_evidence(self.counts)

    def vote(self, agreement: float) -> None:
        """Count a position fix. Neither side's lead grows past that of the fixes remembered."""
        most = FIXES_REMEMBERED * FIX_VOTE
        self.fix_votes = min(max(self.fix_votes + agreement * FIX_VOTE, -most), most / 3)

    def take_fix(self, fix: OutsidePose) -> None:
        """Fixes share their errors, so one only narrows what is wider than itself."""
        self.vote(agreement := fix.agreement(self.pose, self.covariance))
        excess = shortfall(self.covariance, fix.covariance)
        if agreement > 0 and excess.any():
            gain = excess @ np.linalg.inv(excess + fix.covariance)
            x, y, yaw = (self.pose + gain @ fix.innovation(self.pose, self.covariance)[0]).tolist()
            kept = np.eye(3) - gain
            self.covariance = kept @ self.covariance @ kept.T + gain @ fix.covariance @ gain.T
            self.pose, self.filter = (x, y, yaw), None

    def started(self, models: Models) -> ParticleFilter:
        if self.filter is None:
            count = min(models.parameters.min_particles, models.parameters.max_particles)
            self.filter = ParticleFilter(models.gaussian_cloud(self.pose, self.covariance, count))
        return self.filter

    def advance(self, models: Models, moved: Increment, scan: Scan, wheels: Motion | None) -> None:
        """One update of the particles. With `wheels`, they are drawn from that motion alone."""
        cloud, yaw = self.started(models), self.pose[2]
        if wheels:
            cloud.update(models, MotionPrior(wheels, models.rng), scan)
            _, self.pose, self.covariance = cloud.mode
            return
        length = math.hypot(moved.step[0], moved.step[1]) + abs(moved.step[2]) + 1e-3
        moved = Increment(moved.step, moved.covariance + length * _DISTORTION, moved.drift)
        predicted, covariance = moved.applied(self.pose, self.covariance)
        xx, yy, aa = covariance.diagonal().tolist()
        sigma, turn_sigma = math.sqrt(xx + yy), math.sqrt(aa)
        # A thing that has moved is left out, or it would pull a little at every update.
        scan = on_walls(models.map.field, predicted, scan, (SHIFTED + 3 * sigma, 3 * turn_sigma))
        matches = [models.matcher.match(scan, predicted, predicted, covariance)]
        if len(scan) and (sigma > BASIN[0] or turn_sigma > BASIN[1]):
            matches += _coarse_match(models, predicted, covariance, scan, matches[0])
        gain = scan_gain(len(scan))
        best = matches[0]
        if len(matches) > 1:
            best = max(
                matches, key=lambda m: gain * m.support - _half_squared(m, predicted, covariance)
            )
        # Widen the cloud to the covariance only where the scan can then narrow it.
        missing = shortfall(self.covariance, cloud.mode.covariance)
        missing *= np.vdot(missing, best.information) > 1
        motion = Motion.gaussian(moved.step, moved.covariance, missing, yaw)
        cloud.update(models, ScanMatchedProposal(matches, gain, yaw, motion, models.rng), scan)
        self.pose, self.covariance = cloud.mode.pose, best.covariance


def _coarse_match(
    models: Models, pose: Pose, covariance: FloatArray, scan: Scan, known: Match
) -> list[Match]:
    x, y, yaw = coarse_poses_near(models.field, pose, covariance, scan, 1, models.rng)[0].tolist()
    if is_near((x, y, yaw), known.pose, *BASIN):
        return []
    return [models.matcher.match(scan, (x, y, yaw), pose, covariance)]


def _half_squared(match: Match, pose: Pose, covariance: FloatArray) -> float:
    gap = np.array([*np.subtract(match.pose, pose)[:2], between(pose, match.pose)[2]])
    return float(gap @ np.linalg.solve(covariance, gap)) / 2
