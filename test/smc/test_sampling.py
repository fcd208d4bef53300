import math

import numpy as np
import pytest

from pf_localization.smc.particles import Particles
from pf_localization.smc.sampling import (
    QUANTILE_SHIFT,
    accept_reject,
    importance_sample,
    inverse_cdf,
    normal_quantiles,
    random_words,
    sample_directly,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_error_of_an_expectation_falls_as_one_over_root_n(rng):
    for count in (100, 10_000):
        clouds = (Particles.uniform(rng.standard_normal(count)) for _ in range(300))
        errors = [cloud.expectation(cloud.states**2) - 1 for cloud in clouds]
        assert np.std(errors) == pytest.approx(math.sqrt(2 / count), rel=0.15)  # Var(x²) = 2


def test_direct_sampling_follows_the_weights(rng):
    drawn = sample_directly(np.array([2.0, 0.0, 5.0, 3.0]), 100_000, rng)
    assert np.bincount(drawn) / 100_000 == pytest.approx([0.2, 0, 0.5, 0.3], abs=0.005)


def test_the_inverse_cdf_never_lands_on_a_weight_of_zero():
    pointers = np.array([0.0, 0.49, 0.5, 1.0])
    assert inverse_cdf(np.array([0.0, 1.0, 0.0, 1.0, 0.0]), pointers).tolist() == [1, 1, 3, 3]


@pytest.mark.parametrize("weights", [[], [0, 0], [1, -0.5], [1, math.nan], [math.inf], [[1, 1]]])
def test_weights_that_cannot_be_normalized_are_refused(weights, rng):
    with pytest.raises(ValueError, match="weights"):
        sample_directly(np.array(weights, dtype=float), 3, rng)


def test_accept_reject_draws_a_beta_distribution(rng):
    samples = accept_reject(rng.random, lambda x: 4 * x * (1 - x), 50_000, rng)  # Beta(2, 2)
    assert len(samples) == 50_000
    assert (samples.mean(), samples.var()) == pytest.approx((0.5, 0.05), rel=0.02)


def test_accept_reject_refuses_a_low_envelope_and_a_hopeless_target(rng):
    with pytest.raises(ValueError, match="envelope"):
        accept_reject(rng.random, lambda x: 2 * x, 100, rng)
    with pytest.raises(ValueError, match="rejected"):
        accept_reject(rng.random, np.zeros_like, 100, rng)


def test_importance_sampling_recovers_a_shifted_normal_and_its_ess(rng):
    cloud = importance_sample(
        rng.standard_normal, lambda x: 1e4 - (x - 1) ** 2 / 2, lambda x: -(x**2) / 2, 200_000
    )
    assert cloud.expectation(cloud.states) == pytest.approx(1, abs=0.02)
    assert cloud.ess / len(cloud) == pytest.approx(1 / math.e, rel=0.05)  # exp(-shift²)


@pytest.mark.parametrize("log_weights", [[-math.inf, -math.inf], [0, math.nan], [0, math.inf]])
def test_log_weights_need_a_finite_maximum(log_weights):
    with pytest.raises(ValueError, match="finite"):
        Particles.normalized(np.zeros(2), np.array(log_weights))


def test_words_and_the_quantile_table_give_independent_standard_normals(rng):
    normals = normal_quantiles()[random_words(rng, 200_000) >> QUANTILE_SHIFT]
    assert normals.mean(axis=0) == pytest.approx(np.zeros(4), abs=0.01)
    assert np.cov(normals.T) == pytest.approx(np.eye(4), abs=0.01)
