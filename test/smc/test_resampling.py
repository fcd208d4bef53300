import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pf_localization.smc.resampling import RESAMPLERS, kld_sample_size, residual, systematic

WEIGHTS = st.lists(st.just(0.0) | st.floats(1e-9, 1e9), min_size=1, max_size=40).filter(any)
COUNTS, SEEDS = st.integers(1, 200), st.integers(0, 2**32)


def copies(resampler, weights, count, rng):
    return np.bincount(resampler(np.array(weights), count, rng), minlength=len(weights))


@pytest.mark.parametrize("name", RESAMPLERS)
def test_each_resampler_is_unbiased(name):
    rng, weights = np.random.default_rng(1), np.array([0.02, 0.41, 0.0, 0.07, 0.33, 0.17])
    mean = np.mean([copies(RESAMPLERS[name], weights, 7, rng) for _ in range(8000)], axis=0)
    assert mean == pytest.approx(7 * weights, abs=0.04)


@pytest.mark.parametrize("name", RESAMPLERS)
@given(WEIGHTS, COUNTS, SEEDS)
def test_survivors_are_as_many_as_asked_and_had_weight(name, weights, count, seed):
    survivors = copies(RESAMPLERS[name], weights, count, np.random.default_rng(seed))
    assert survivors.sum() == count
    assert not survivors[np.array(weights) == 0].any()


@given(WEIGHTS, COUNTS, SEEDS)
def test_systematic_and_residual_keep_close_to_the_expected_copies(weights, count, seed):
    rng, expected = np.random.default_rng(seed), count * np.array(weights) / sum(weights)
    assert np.all(np.abs(copies(systematic, weights, count, rng) - expected) < 1 + 1e-6)
    assert np.all(copies(residual, weights, count, rng) >= np.floor(expected - 1e-6))


def test_the_kld_size_is_a_chi_squared_quantile():
    # The 99% quantiles for 10 and 100 degrees of freedom are 23.21 and 135.81.
    assert kld_sample_size(11, 0.05, 0.99) == pytest.approx(232.1, abs=1.5)
    assert kld_sample_size(101, 0.05, 0.99) == pytest.approx(1358.1, abs=1.5)
    assert kld_sample_size(101, 0.05, 2.3263) == kld_sample_size(101, 0.05, 0.99)
    assert kld_sample_size(1, 0.05, 0.99) == 1
