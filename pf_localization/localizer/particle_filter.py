"""The particle filter over poses: the models, plugged into one SIR step."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose, between, compose, is_near
from pf_localization.maps.grid import OCCUPIED_FROM
from pf_localization.models.beam_model import BeamModel
from pf_localization.models.fit import without_unmapped
from pf_localization.models.likelihood_field import LikelihoodField, scan_gain
from pf_localization.models.local_search import LocalSearch
from pf_localization.models.modes import Mode, find_modes
from pf_localization.models.motion import Motion, MotionModel
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.proposal import Peak, draw_near_peaks
from pf_localization.models.scan import Scan
from pf_localization.models.scan_matching import Match
from pf_localization.parameters import Parameters
from pf_localization.smc.particles import Particles
from pf_localization.smc.resampling import RESAMPLERS, kld_sample_size
from pf_localization.smc.sampling import accept_reject
from pf_localization.smc.steps import sir_step

PEAK_SOFTENING = 0.5  # a proposal must be wider than the likelihood that it stands in for
TRUSTED_SUPPORT, DISTRUST, MIN_TRUST = 0.8, 3.0, 0.02
WIDE_CLOUD = 0.1  # m
REGAINING = 30.0  # times that the cloud's variance exceeds what the scan leaves
PARALLEL_FROM = 500_000  # particle-beams; below this, threads cost more than they save

Sensor = LikelihoodField | BeamModel


class ParticleFilter:
    """Start it with `start_at` or `start_from`, then call `update` as the robot moves."""

    belief: Particles
    modes: list[Mode]  # heaviest first

    def __init__(
        self, prepared: PreparedMap, parameters: Parameters, rng: np.random.Generator
    ) -> None:
        self.resampled = False
        self.trust = 1.0  # the last scan's share of its full gain
        self._rng = rng
        self._bins = self._updates_since_resampling = 0
        self.configure(prepared, parameters)

    def configure(self, prepared: PreparedMap, parameters: Parameters) -> None:
        """Change the map or the parameters, and keep the particles."""
        self._grid, self._field, self._parameters = prepared.grid, prepared.field, parameters
        self.motion_model = MotionModel(parameters)
        self.local_search = LocalSearch(prepared, parameters, self._rng)
        self._by_rays = BeamModel(prepared.field, parameters)
        self._sensor: Sensor = self._by_rays
        if parameters.laser_model_type != "beam":
            self._sensor = prepared.likelihood_field(parameters)
        self._workers = ThreadPoolExecutor(parameters.threads) if parameters.threads > 1 else None

    def start_at(self, pose: Pose, covariance: FloatArray) -> None:
        """From a Gaussian, truncated to the cells that are not occupied."""
        root = np.linalg.cholesky(covariance)

        def gaussian(count: int) -> FloatArray:
            return pose + self._rng.standard_normal((count, 3)) @ root.T

        def unoccupied(poses: FloatArray) -> FloatArray:
            return 1.0 * (self._grid.occupancy_at(poses[:, :2]) < OCCUPIED_FROM)

        count = self._parameters.max_particles
        try:
            poses = accept_reject(gaussian, unoccupied, count, self._rng, max_rounds=20)
        except ValueError:  # deep in a wall: the scans will say so
            poses = gaussian(count)
        self.start_from(Particles.uniform(poses))

    def start_from(self, belief: Particles) -> None:
        self.belief = belief
        self.modes, self._bins = find_modes(belief)

    def update(self, step: Pose, seconds: float, scan: Scan) -> None:
        """Move by the odometry's `step`, and weigh by the scan."""
        p, rng = self._parameters, self._rng
        scan = scan.thinned(p.max_beams)
        motion = self.motion_model.predict(step, seconds)
        matched = p.proposal == "scan_matched" and len(scan) > 0
        self.trust = 1.0
        if matched:
            scan = without_unmapped(self._field, compose(self.modes[0].pose, step), scan)
            matched = len(scan) > 0
        peaks = self._find_peaks(motion, scan) if matched else []
        sensor = self._by_rays if peaks and self._is_regaining(peaks[0]) else self._sensor
        before = self.belief.states

        def propose(poses: FloatArray) -> tuple[FloatArray, FloatArray | float]:
            nonlocal before
            before = poses
            if peaks:
                return draw_near_peaks(poses, motion, peaks, rng)
            return motion.sample(poses, rng), 0.0

        self._updates_since_resampling += 1
        due = self._updates_since_resampling >= p.resample_interval
        count = min(
            max(kld_sample_size(self._bins, p.pf_err, p.pf_z), p.min_particles), p.max_particles
        )
        belief, self.resampled = sir_step(
            self.belief,
            propose,
            lambda poses: self.trust * self._log_likelihood(sensor, poses, scan),
            rng,
            p.resample_threshold if due else 0.0,
            RESAMPLERS[p.resampler],
            count,
        )
        if self.resampled:
            self._updates_since_resampling = 0
        last_pose = self.modes[0].pose
        self.start_from(belief)
        if peaks:
            shares = belief.expectation(motion.responsibilities(before, belief.states))
            missed = between(step, between(last_pose, self.modes[0].pose))
            self.motion_model.learn(shares, missed, seconds)

    def _find_peaks(self, motion: Motion, scan: Scan) -> list[Peak]:
        """Where the scan fits best, near where each mode is heading."""
        found: list[tuple[Match, float]] = []
        for mode in self.modes:
            for match in self.local_search.matches(mode.pose, mode.covariance, motion, scan):
                if not any(is_near(match.pose, known.pose, 0.03, 0.01) for known, _ in found):
                    found.append((match, mode.pose[2]))
        # Where even the best pose leaves much unexplained, the map is out of date or hidden, and
        # what does match may do so by chance. Then the scan counts for less against odometry.
        support = max(match.support for match, _ in found)
        self.trust = min(max((support / TRUSTED_SUPPORT) ** DISTRUST, MIN_TRUST), 1.0)
        gain = self.trust * scan_gain(len(scan))
        return [
            Peak(
                match.pose,
                self.trust * PEAK_SOFTENING * match.information,
                gain * match.support,
                yaw,
            )
            for match, yaw in found
        ]

    def _is_regaining(self, peak: Peak) -> bool:
        """Whether the scan pins a direction in which the cloud is wide, after a blind stretch.

        The field cannot tell a thick wall's far face from its near one then, but rays can.
        """
        spread = self.modes[0].covariance
        if spread[0, 0] + spread[1, 1] < WIDE_CLOUD**2:
            return False
        return bool(np.vdot(peak.information[:2, :2], spread[:2, :2]) > REGAINING)

    def _log_likelihood(self, sensor: Sensor, poses: FloatArray, scan: Scan) -> FloatArray:
        if self._workers is None or len(poses) * len(scan) < PARALLEL_FROM:
            return sensor.log_likelihood(poses, scan)
        shares = np.array_split(poses, self._parameters.threads)
        scores = self._workers.map(lambda share: sensor.log_likelihood(share, scan), shares)
        return np.concatenate(list(scores))
