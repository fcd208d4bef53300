import math

import numpy as np
import pytest

from pf_localization.geometry.se2 import between
from pf_localization.models.modes import heaviest_mode
from pf_localization.smc.particles import Particles


def test_the_estimate_is_the_heaviest_modes_and_does_not_split_at_pi(rng):
    heavy = rng.normal((5, 5, math.pi), (0.4, 0.1, 0.2), (6000, 3))
    heavy[:, 2] = np.angle(np.exp(1j * heavy[:, 2]))
    light = rng.normal((-5, 5, 0), 0.1, (4000, 3))
    first, _ = heaviest_mode(Particles.uniform(np.concatenate([light, heavy])))
    assert first.weight == pytest.approx(0.6, abs=0.002)
    assert between((5, 5, math.pi), first.pose) == pytest.approx((0, 0, 0), abs=0.015)
    assert first.covariance == pytest.approx(np.diag([0.4, 0.1, 0.2]) ** 2, abs=0.005)


def test_a_modes_covariance_is_the_weighted_one_in_every_entry(rng):
    poses = rng.normal(0, 0.05, (2000, 3)) @ np.triu(np.ones((3, 3)))
    particles = Particles.normalized(poses, rng.random(2000))
    expected = np.cov(poses.T, aweights=particles.weights, bias=True)
    assert heaviest_mode(particles)[0].covariance == pytest.approx(expected, rel=0.01)
