"""One placement of the local map on the map: a mode of the particle filter, with a log weight."""

import math
from typing import NamedTuple

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose, between, is_near
from pf_localization.localizer.association import (
    better_nearby,
    held_along,
    is_settled,
    uncertain_axes,
    unseen_axes,
)
from pf_localization.localizer.distortion import Distortion
from pf_localization.localizer.evidence import log_evidence
from pf_localization.localizer.outside_poses import OutsidePose
from pf_localization.localizer.particle_filter import Models, ParticleFilter
from pf_localization.localizer.priors import (
    CABIN,
    FIX_OUTLIERS,
    FIXES_REMEMBERED,
    MAX_SCALE_ERROR,
    REALIGN_EVERY,
    RESCALE_EVERY,
    ROUGH,
    SCALE_KNOWN,
    SHIFTED,
)
from pf_localization.localizer.rescaling import better_scale
from pf_localization.models.matching.local_search import BASIN, coarse_poses_near
from pf_localization.models.matching.proposal import MotionPrior, ScanMatchedProposal
from pf_localization.models.matching.scan_matching import Match
from pf_localization.models.motion.increment import Increment, shortfall
from pf_localization.models.motion.local_map import Things
from pf_localization.models.motion.mixture import Motion
from pf_localization.models.scan import Scan
from pf_localization.models.sensor.fit import Counts, count_things
from pf_localization.models.sensor.likelihood_field import scan_gain

FEW_BEAMS = 60
FIX_VOTE = math.log((1 - FIX_OUTLIERS) / FIX_OUTLIERS)  # nats


class Seen(NamedTuple):
    """What one update weighs the particles by."""

    scan: Scan
    surfels: FloatArray  # of that scan
    standoff: float  # m that beams end in front of the map's walls
    things: Things | None  # of the local map, at a key scan


class Hypothesis:
    """Its pose is its particles' mean at their last update.

    Its covariance is kept beside them, by Kalman's rules: in a corridor, each resampling narrows
    a cloud a little, by chance.
    """

    def __init__(self, pose: Pose, covariance: FloatArray, log_prior: float) -> None:
        self.pose, self.covariance, self.log_prior = pose, covariance, log_prior
        self.counts, self.evidence = Counts(0.0, 0.0, 0.0, 0.0), 0.0
        self.distortion, self._realigned_at = Distortion(), pose[:2]
        self.scale = 1.0  # m on the map for each m in the world
        self._rescaled_at, self._exact_looks = (math.inf, math.inf), 0
        self.was_tracked = False
        self.fix_votes = 0.0  # nats from the recent position fixes; in favour, they count as one
        self.filter: ParticleFilter | None = None  # most are dropped before they need one

    @property
    def log_weight(self) -> float:
        return self.log_prior + self.evidence + min(self.fix_votes, FIX_VOTE)

    @property
    def off_map(self) -> bool:
        return self.counts.unmapped > self.counts.confirmed + self.counts.new

    @property
    def missing(self) -> float:
        """The odds against finding the robot here, for all that it sees which the map lacks.

        A lift's cabin may be missing from the map. A whole hall is not how a track begins.
        """
        return max(self.counts.unmapped - self.counts.confirmed - CABIN, 0.0)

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

    def realign(self, models: Models, surfels: FloatArray) -> None:
        """Take a nearby pose that the scan fits far better, as where the map is bent."""
        if math.dist(self.pose[:2], self._realigned_at) < REALIGN_EVERY:
            return
        self._realigned_at = self.pose[:2]
        if better := better_nearby(models, self.pose, surfels):
            (self.pose, self.covariance), self.filter = better, None

    def rescale(self, models: Models, things: Things) -> bool:
        """Take another scale for the map, if the local map then fits clearly better."""
        if math.dist(self.pose[:2], self._rescaled_at) < RESCALE_EVERY:
            return False
        self._rescaled_at = self.pose[:2]
        is_rough = self.counts.rough > ROUGH * self.counts.confirmed
        self._exact_looks += not is_rough
        if not is_rough or self._exact_looks > SCALE_KNOWN:
            return False
        better = better_scale(models, self.pose, self.counts, things)
        if not better or abs(self.scale * better[0] - 1) > MAX_SCALE_ERROR:
            return False
        self.scale *= better[0]
        (self.pose, self.covariance), self.filter = better[1], None
        return True

    def started(self, models: Models) -> ParticleFilter:
        if self.filter is None:
            count = min(models.parameters.min_particles, models.parameters.max_particles)
            self.filter = ParticleFilter(models.gaussian_cloud(self.pose, self.covariance, count))
        return self.filter

    def follow(self, models: Models, moved: Increment, seen: Seen) -> None:
        """In place of `advance` while it weighs next to nothing: a Gaussian, and no particles."""
        predicted, covariance = self.distortion.added_to(moved).applied(self.pose, self.covariance)
        narrow = held_along(covariance, uncertain_axes(covariance))
        room = (2 * SHIFTED, BASIN[1])
        scan = models.matcher.associated(seen.surfels, predicted, room, FEW_BEAMS, seen.standoff)
        match = models.matcher.match(scan, predicted, predicted, narrow)
        self.pose, self.covariance = match.pose, match.covariance + covariance - narrow
        self.filter = None

    def advance(self, models: Models, moved: Increment, seen: Seen, wheels: Motion | None) -> None:
        """One update of the particles. With `wheels`, they are drawn from that motion alone."""
        cloud, yaw = self.started(models), self.pose[2]
        if wheels:
            scan = seen.scan.thinned(models.parameters.max_beams, seen.standoff)
            cloud.update(models, MotionPrior(wheels, models.rng), scan)
            _, self.pose, self.covariance = cloud.mode
            return
        moved = self.distortion.added_to(moved)
        predicted, covariance = prior = moved.applied(self.pose, self.covariance)
        axes, things = uncertain_axes(covariance), seen.things
        if things or not axes:
            used, best = _match(models, predicted, covariance, seen)
        if things and axes:
            axes = [a for a in axes if not is_settled(models.map.field, things, best, prior, a)]
        narrow = held_along(covariance, axes)
        if axes:
            used, best = _match(models, predicted, narrow, seen)
        # Widen the cloud to the covariance only where the scan can then narrow it.
        missing = shortfall(held_along(self.covariance, axes), cloud.mode.covariance)
        missing *= np.vdot(missing, best.information) > 1
        motion = Motion.gaussian(moved.step, moved.covariance, missing, yaw)
        proposal = ScanMatchedProposal([best], scan_gain(len(used)), yaw, motion, models.rng)
        cloud.update(models, proposal, used)
        # Where the scan says nothing, the mean is known exactly, and chance must not move it.
        for axis in axes + unseen_axes(best.information):
            cloud.shift(axis * (axis @ np.subtract(best.pose, cloud.mode.pose)))
        self.pose, self.covariance = cloud.mode.pose, best.covariance + covariance - narrow
        if covariance[0, 0] + covariance[1, 1] < BASIN[0] ** 2:
            self.distortion.learn(predicted, self.pose, moved.step)


def _match(models: Models, pose: Pose, covariance: FloatArray, seen: Seen) -> tuple[Scan, Match]:
    """The beams that have hit the map's walls, and their most probable match."""
    xx, yy, aa = covariance.diagonal().tolist()
    sigma, turn_sigma = math.sqrt(xx + yy), math.sqrt(aa)
    # A thing that has moved is left out, or it would pull a little at every update.
    room, count = (SHIFTED + 2 * sigma, 3 * turn_sigma), models.parameters.max_beams
    if sigma <= BASIN[0] and turn_sigma <= BASIN[1]:
        scan = models.matcher.associated(seen.surfels, pose, room, count, seen.standoff)
        return scan, models.matcher.match(scan, pose, pose, covariance)
    scan = seen.scan.thinned(count, seen.standoff)
    matches = [models.matcher.match(scan, pose, pose, covariance)]
    x, y, yaw = coarse_poses_near(models.field, pose, covariance, scan, 1, models.rng)[0].tolist()
    if not is_near((x, y, yaw), matches[0].pose, *BASIN):
        matches.append(models.matcher.match(scan, (x, y, yaw), pose, covariance))
        gain = scan_gain(len(scan))
        matches.sort(key=lambda m: _half_squared(m, pose, covariance) - gain * m.support)
    found = matches[0].pose
    scan = models.matcher.associated(seen.surfels, found, (SHIFTED, BASIN[1]), count, seen.standoff)
    return scan, models.matcher.match(scan, found, pose, covariance)


def _half_squared(match: Match, pose: Pose, covariance: FloatArray) -> float:
    gap = np.array([*np.subtract(match.pose, pose)[:2], between(pose, match.pose)[2]])
    return float(gap @ np.linalg.solve(covariance, gap)) / 2
