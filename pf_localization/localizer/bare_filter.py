"""With `global_search: false`: one cloud of particles, which nothing checks."""

from pf_localization.localizer.hypothesis import Hypothesis
from pf_localization.localizer.outside_poses import OutsidePose
from pf_localization.localizer.particle_filter import Models, ParticleFilter
from pf_localization.localizer.priors import SURE
from pf_localization.models.scan import Scan
from pf_localization.models.sensor.fit import share_on_walls
from pf_localization.smc.particles import Particles

CONVERGED_FIT = 0.8  # the share of a scan on walls, from which a gathered cloud is a pose


def first_cloud(models: Models, given: OutsidePose | None) -> Hypothesis:
    """Around a given pose, or else everywhere."""
    count = models.parameters.max_particles
    if given:
        particles = models.gaussian_cloud(*given.since.applied(given.pose, given.covariance), count)
    else:
        particles = Particles.uniform(models.map.search.free_poses(count, models.rng))
    cloud = ParticleFilter(particles)
    only = Hypothesis(cloud.mode.pose, cloud.mode.covariance, 0.0)
    only.filter = cloud
    return only


def has_converged(models: Models, only: Hypothesis, scan: Scan) -> bool:
    gathered = only.started(models).mode.weight > SURE
    return gathered and share_on_walls(models.map.field, only.pose, scan) > CONVERGED_FIT
