"""The particle filter over poses: the models, plugged into one SIR step."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose, between, compose
from pf_localization.maps.grid import OCCUPIED_FROM
from pf_localization.models.beam_model import BeamModel
from pf_localization.models.fit import without_unmapped
from pf_localization.models.likelihood_field import LikelihoodField
from pf_localization.models.local_search import LocalSearch
from pf_localization.models.modes import Mode, find_modes
from pf_localization.models.motion import MotionModel
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.proposal import MotionPrior, ScanMatchedProposal
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters
from pf_localization.smc.particles import Particles
from pf_localization.smc.resampling import RESAMPLERS, kld_sample_size
from pf_localization.smc.sampling import accept_reject
from pf_localization.smc.steps import Proposal, sir_step

PARALLEL_FROM = 500_000  # particle-beams; below this, threads cost more than they save

Sensor = LikelihoodField | BeamModel


class ParticleFilter:
    """Start it with `start_at` or `start_from`, then call `update` as the robot moves."""

    belief: Particles
    modes: list[Mode]  # heaviest first

    def __init__(
        self, prepared: PreparedMap, parameters: Parameters, rng: np.random.Generator
    ) -> None:
        self.resampled = False  # in the last update
        self.trust = 1.0  # the last scan's share of its full gain
        self._rng = rng
        self._bins = self._updates_since_resampling = 0
        self.configure(prepared, parameters)

    def configure(self, prepared: PreparedMap, parameters: Parameters) -> None:
        """Change the map or the parameters, and keep the particles."""
        self._map, self._parameters = prepared, parameters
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
            return np.asarray(pose + self._rng.standard_normal((count, 3)) @ root.T)

        def unoccupied(poses: FloatArray) -> FloatArray:
            return np.where(self._map.grid.occupancy_at(poses[:, :2]) < OCCUPIED_FROM, 1.0, 0.0)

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
        """Move by the odometry's `step` over `seconds`, and weigh by every beam of `scan`."""
        motion, last = self.motion_model.predict(step, seconds), self.modes[0]
        if self._parameters.proposal == "scan_matched":
            scan = without_unmapped(self._map.field, compose(last.pose, step), scan)
        if self._parameters.proposal == "motion" or not len(scan):
            self._step(MotionPrior(motion, self._rng), self._sensor, scan, trust=1.0)
            return
        proposal = ScanMatchedProposal(self.local_search, self.modes, motion, scan, self._rng)
        # The field cannot tell a thick wall's far face from its near one, but rays can.
        sensor = self._by_rays if proposal.narrows(last.covariance) else self._sensor
        self._step(proposal, sensor, scan, proposal.trust)
        shares = self.belief.expectation(proposal.responsibilities())
        self.motion_model.learn(
            shares, between(step, between(last.pose, self.modes[0].pose)), seconds
        )

    def _step(self, propose: Proposal, sensor: Sensor, scan: Scan, trust: float) -> None:
        p = self._parameters
        self._updates_since_resampling += 1
        due = self._updates_since_resampling >= p.resample_interval
        needed = kld_sample_size(self._bins, p.pf_err, p.pf_z)
        belief, self.resampled = sir_step(
            self.belief,
            propose,
            partial(self._log_likelihood, sensor, scan, trust),
            self._rng,
            p.resample_threshold if due else 0.0,
            RESAMPLERS[p.resampler],
            count=min(max(needed, p.min_particles), p.max_particles),
        )
        if self.resampled:
            self._updates_since_resampling = 0
        self.trust = trust
        self.start_from(belief)

    def _log_likelihood(
        self, sensor: Sensor, scan: Scan, trust: float, poses: FloatArray
    ) -> FloatArray:
        if self._workers is None or len(poses) * len(scan) < PARALLEL_FROM:
            scores = sensor.log_likelihood(poses, scan)
        else:
            shares = np.array_split(poses, self._parameters.threads)
            score = partial(sensor.log_likelihood, scan=scan)
            scores = np.concatenate(list(self._workers.map(score, shares)))
        return scores if trust == 1 else trust * scores
