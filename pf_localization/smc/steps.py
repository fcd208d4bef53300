"""One step of sequential importance sampling (SIS), and of SIS with resampling (SIR)."""

from collections.abc import Callable

import numpy as np

from pf_localization.checks import as_count, as_each, require, require_function
from pf_localization.errors import LocalizationError
from pf_localization.smc.particles import FloatArray, Particles, as_states
from pf_localization.smc.resampling import Resampler, systematic

# Previous states x' -> new states x ~ q, and log p(x | x') - log q(x | x', z) for each.
Proposal = Callable[[FloatArray], tuple[FloatArray, FloatArray | float]]
Likelihood = Callable[[FloatArray], FloatArray]  # states -> log p(z | x)


def sis_step(belief: Particles, propose: Proposal, log_likelihood: Likelihood) -> Particles:
    """Advance the belief by one observation, drawing from any proposal q.

    w_k ∝ w_{k-1} · p(z | x) · p(x | x') / q(x | x', z)
    """
    require(belief, Particles, "Particles")
    require_function(propose, "propose")
    require_function(log_likelihood, "log_likelihood")
    drawn = propose(belief.states)
    if not isinstance(drawn, tuple | list) or len(drawn) != 2:
        raise LocalizationError("propose must return the new states and log p/q")
    states = as_states(drawn[0])
    fit = as_each(log_likelihood(states), len(belief), "log_likelihood's result")
    log_p_over_q = as_each(drawn[1], len(belief), "log p/q")
    return Particles.normalized(states, belief.log_weights + fit + log_p_over_q)


def resample_if_degenerate(
    belief: Particles,
    rng: np.random.Generator,
    threshold: float = 0.5,
    resampler: Resampler = systematic,
    count: int | None = None,
) -> Particles:
    """`count` equal-weight survivors if ESS < threshold · N; otherwise `belief` itself."""
    require(belief, Particles, "Particles")
    require_function(resampler, "resampler")
    if not isinstance(threshold, int | float | np.floating) or not threshold >= 0:
        raise LocalizationError(f"threshold must be a share of the particles, not {threshold!r}")
    count = len(belief) if count is None else as_count(count, "count")
    if belief.ess >= threshold * len(belief):
        return belief
    survivors = resampler(belief.weights, count, rng)
    return Particles.uniform(belief.states.take(survivors, axis=0))


def sir_step(
    belief: Particles,
    propose: Proposal,
    log_likelihood: Likelihood,
    rng: np.random.Generator,
    threshold: float = 0.5,
    resampler: Resampler = systematic,
    count: int | None = None,
) -> tuple[Particles, bool]:
    """Resample the belief if it has degenerated, then take a SIS step.

    Resampling comes first so that estimates use the weighted particles, which are the more exact.

    Returns:
        The new belief, and whether it was resampled. A `threshold` of 0 is pure SIS.
    """
    survivors = resample_if_degenerate(belief, rng, threshold, resampler, count)
    return sis_step(survivors, propose, log_likelihood), survivors is not belief
