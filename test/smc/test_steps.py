"""x = A·x' + N(0, Q), z = x + N(0, R): the Kalman filter gives the exact posterior."""

import numpy as np
import pytest

from pf_localization.smc.particles import Particles
from pf_localization.smc.resampling import RESAMPLERS
from pf_localization.smc.steps import sir_step

A, Q, R = 0.9, 1.0, 0.2


def log_normal(x, mean, variance):
    return -0.5 * ((x - mean) ** 2 / variance + np.log(variance))


def prior(z, rng):
    return lambda last: (rng.normal(A * last, Q**0.5), 0.0)


def optimal(z, rng):
    def propose(last):
        variance = 1 / (1 / Q + 1 / R)
        mean = variance * (A * last / Q + z / R)
        x = rng.normal(mean, variance**0.5)
        return x, log_normal(x, A * last, Q) - log_normal(x, mean, variance)

    return propose


def run(proposal, count, steps=40, **options):
    """Rows of the error of the mean, the ratio of the variances, the ESS, and any resampling."""
    world, rng = np.random.default_rng(2), np.random.default_rng(3)
    x, mean, variance = 0.0, 0.0, 1.0
    belief, rows = Particles.uniform(rng.standard_normal(count)), []
    for _ in range(steps):
        x = world.normal(A * x, Q**0.5)
        z = world.normal(x, R**0.5)
        predicted = A * A * variance + Q
        gain = predicted / (predicted + R)
        mean, variance = A * mean + gain * (z - A * mean), (1 - gain) * predicted
        belief, resampled = sir_step(
            belief, proposal(z, rng), lambda x, z=z: log_normal(z, x, R), rng, **options
        )
        estimate = belief.expectation(belief.states)
        spread = belief.expectation((belief.states - estimate) ** 2)
        rows.append((estimate - mean, spread / variance, belief.ess, resampled))
    return np.array(rows).T


@pytest.mark.parametrize("proposal", [prior, optimal])
@pytest.mark.parametrize("resampler", RESAMPLERS)
def test_sir_agrees_with_the_kalman_filter(proposal, resampler):
    errors, ratios, _, _ = run(proposal, 20_000, resampler=RESAMPLERS[resampler])
    assert np.sqrt(np.mean(errors**2)) < 0.01  # the posterior's own deviation is 0.41
    assert ratios.mean() == pytest.approx(1, abs=0.02)


def test_the_filters_error_falls_as_one_over_root_n():
    few, many = (np.sqrt(np.mean(run(optimal, n, steps=300)[0] ** 2)) for n in (100, 10_000))
    assert few / many == pytest.approx(10, rel=0.25)


def test_the_optimal_proposal_keeps_more_of_the_sample():
    assert run(optimal, 2000, threshold=1)[2].mean() > 2 * run(prior, 2000, threshold=1)[2].mean()


def test_sis_degenerates_where_sir_does_not():
    sis_errors, _, sis_ess, sis_resampled = run(prior, 2000, threshold=0.0)
    sir_errors, _, sir_ess, sir_resampled = run(prior, 2000)
    assert not sis_resampled.any() and sir_resampled.any()
    assert np.median(sis_ess[10:]) < 2 and np.median(sir_ess) > 300
    assert np.std(sis_errors) > 10 * np.std(sir_errors)
