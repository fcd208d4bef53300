"""One update of one hypothesis, against the answer in closed form."""

from types import SimpleNamespace

import numpy as np
import pytest

from pf_localization.geometry.se2 import IDENTITY
from pf_localization.localizer.hypothesis import Hypothesis, Seen
from pf_localization.localizer.particle_filter import Models, ParticleFilter
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.motion.increment import STILL, Increment
from pf_localization.models.motion.local_map import Things
from pf_localization.models.motion.surfels import view_of
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters
from pf_localization.smc.particles import Particles
from pf_localization.smc.resampling import kld_sample_size

ALONG = np.linspace(-2, 2, 80)
WALLS = [np.column_stack([ALONG * side, np.full(80, -2.0 * side)]) for side in (1, -1)]
CORRIDOR = np.vstack(WALLS)  # 4 m wide, along x, as seen from the origin
ROOM = np.vstack([WALLS[0], WALLS[1][::-1, ::-1], WALLS[1], WALLS[0][::-1, ::-1]])


def models_for(closed, log_likelihood=None, **values):
    cells = np.zeros((81, 401), np.int8)
    cells[[0, -1]] = 100
    cells[:, [160, 240] if closed else []] = 100
    parameters = Parameters(**values)
    prepared = PreparedMap(OccupancyGrid(cells, 0.05, (-10.025, -2.025, 0.0)), parameters)
    sensor = log_likelihood and SimpleNamespace(log_likelihood=log_likelihood)
    return Models(prepared, parameters, np.random.default_rng(0), sensor)


def seen(points):
    scan = Scan.from_points(points)
    return Seen(scan, view_of(scan).surfels, 0.0, None)


def test_the_particles_are_the_prior_times_the_likelihood_whatever_they_were_drawn_from():
    """The scan draws them to the origin; the sensor model, with the prior's σ, says otherwise."""
    sigmas, measured = np.array([0.05, 0.05, 0.02]), np.array([0.08, -0.06, 0.02])
    models = models_for(
        True,
        lambda poses, scan: -0.5 * (((poses - measured) / sigmas) ** 2).sum(axis=1),
        min_particles=50_000,
        max_particles=50_000,
    )
    hypothesis = Hypothesis(IDENTITY, np.eye(3) * 1e-8, 0.0)
    hypothesis.advance(models, Increment(IDENTITY, np.diag(sigmas**2)), seen(ROOM), None)
    assert hypothesis.pose == pytest.approx(measured / 2, abs=0.003)
    assert hypothesis.filter.mode.covariance.diagonal() == pytest.approx(sigmas**2 / 2, rel=0.1)


def test_a_corridor_narrows_the_covariance_across_it_and_leaves_it_along_it():
    hypothesis = Hypothesis(IDENTITY, np.diag([0.5, 0.05, 0.02]) ** 2, 0.0)
    hypothesis.advance(models_for(False), STILL, seen(CORRIDOR), None)
    along, across, _ = np.sqrt(hypothesis.covariance.diagonal())
    assert along == pytest.approx(0.5, rel=0.01) and across < 0.05 / 2


def test_of_two_places_with_one_prior_the_one_that_fits_weighs_more():
    models, scan = models_for(True), Scan.from_points(ROOM)
    right, wrong = (Hypothesis(pose, np.eye(3), 0.0) for pose in (IDENTITY, (0.7, 0.7, 0.5)))
    for each in (right, wrong):
        each.weigh(models, Things(scan, np.full(len(scan), 0.05), 1.0))
    assert right.log_weight > 0 > wrong.log_weight


def test_a_degenerate_cloud_is_resampled_at_the_interval_and_to_the_kld_size():
    places = np.zeros((5000, 3))
    places[:, 0] = np.arange(5000) * 5.0  # each in a bin of its own
    heavy = np.where(np.arange(5000) < 100, 0.0, -np.inf)
    cloud = ParticleFilter(Particles.normalized(places, heavy))
    models = models_for(True, lambda poses, scan: np.zeros(len(poses)), resample_interval=3)
    for due in (False, False, True):
        cloud.update(models, lambda poses: (poses, 0.0), Scan.from_points(ROOM))
        assert cloud.resampled == due
    assert len(cloud.particles) == kld_sample_size(100, 0.05, 0.99) > 1000
    assert set(cloud.particles.states[:, 0]) == set(places[:100, 0])


def test_a_pose_of_nan_reads_nothing_outside_the_map():
    models, scan = models_for(True), Scan.from_points(ROOM)
    hypothesis = Hypothesis((np.nan, np.nan, np.nan), np.eye(3), 0.0)
    hypothesis.weigh(models, Things(scan, np.ones(len(scan)), 1.0))
    assert hypothesis.counts.confirmed == 0
    assert models.matcher.match(scan, hypothesis.pose, IDENTITY, np.eye(3)).support == 0
