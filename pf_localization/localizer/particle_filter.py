"""The particle filter over poses: the models, plugged into one SIR step."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.maps.grid import OCCUPIED_FROM
from pf_localization.models.matching.scan_matching import ScanMatcher
from pf_localization.models.modes import Mode, heaviest_mode
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.models.sensor.beam_model import BeamModel
from pf_localization.models.sensor.likelihood_field import SensorModel
from pf_localization.parameters import Parameters
from pf_localization.smc.particles import Particles
from pf_localization.smc.resampling import RESAMPLERS, kld_sample_size
from pf_localization.smc.sampling import accept_reject
from pf_localization.smc.steps import Proposal, sir_step

_sample_size = lru_cache(kld_sample_size)
PARALLEL_FROM = 500_000  # particle-beams; below this, threads cost more than they save


class Models:
    """What all the modes share. For one thread."""

    def __init__(
        self,
        prepared: PreparedMap,
        parameters: Parameters,
        rng: np.random.Generator,
        sensor: SensorModel | None = None,
    ) -> None:
        self.map, self.parameters, self.rng = prepared, parameters, rng
        self.matcher = ScanMatcher(prepared.field)
        self.field = prepared.likelihood_field(parameters)
        by_rays = parameters.laser_model_type == "beam"
        self.sensor = sensor or (BeamModel(prepared.field, parameters) if by_rays else self.field)
        self._workers = ThreadPoolExecutor(parameters.threads) if parameters.threads > 1 else None

    def log_likelihood(self, scan: Scan, poses: FloatArray) -> FloatArray:
        if self._workers is None or len(poses) * len(scan) < PARALLEL_FROM:
            return self.sensor.log_likelihood(poses, scan)
        shares = np.array_split(poses, self.parameters.threads)
        score = partial(self.sensor.log_likelihood, scan=scan)
        return np.concatenate(list(self._workers.map(score, shares)))

    def gaussian_cloud(self, pose: Pose, covariance: FloatArray, count: int) -> Particles:
        """Truncated to the cells that are not occupied."""
        root = np.linalg.cholesky(covariance)

        def gaussian(count: int) -> FloatArray:
            return np.asarray(pose + self.rng.standard_normal((count, 3)) @ root.T)

        def unoccupied(poses: FloatArray) -> FloatArray:
            return np.where(self.map.grid.occupancy_at(poses[:, :2]) < OCCUPIED_FROM, 1.0, 0.0)

        try:
            return Particles.uniform(accept_reject(gaussian, unoccupied, count, self.rng, 20))
        except LocalizationError:  # deep in a wall: the scans will say so
            return Particles.uniform(gaussian(count))


class ParticleFilter:
    """One cloud, which is resampled within itself."""

    particles: Particles
    mode: Mode  # the heaviest

    def __init__(self, particles: Particles) -> None:
        self.resampled = False  # in the last update
        self._updates_since_resampling = 0
        self._take(particles)

    def update(self, models: Models, propose: Proposal, scan: Scan) -> None:
        """Draw from `propose`, and weigh by every beam of `scan`."""
        p = models.parameters
        self._updates_since_resampling += 1
        due = self._updates_since_resampling >= p.resample_interval
        needed = _sample_size(self._bins, p.pf_err, p.pf_z)
        particles, self.resampled = sir_step(
            self.particles,
            propose,
            partial(models.log_likelihood, scan),
            models.rng,
            p.resample_threshold if due else 0.0,
            RESAMPLERS[p.resampler],
            count=min(max(needed, p.min_particles), p.max_particles),
        )
        if self.resampled:
            self._updates_since_resampling = 0
        self._take(particles)

    def shift(self, offset: FloatArray) -> None:
        """Move every particle by (x, y, 0)."""
        x, y, yaw = (self.mode.pose + offset).tolist()
        old = self.particles
        self.particles = Particles(old.states + offset, old.weights, old.log_weights, old.ess)
        self.mode = Mode(self.mode.weight, (x, y, yaw), self.mode.covariance)

    def _take(self, particles: Particles) -> None:
        self.particles = particles
        self.mode, self._bins = heaviest_mode(particles)
