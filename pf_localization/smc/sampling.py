"""Ways to draw from a distribution: directly, by accept-reject, and by importance."""

from collections.abc import Callable
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pf_localization.kernels import kernel
from pf_localization.smc.particles import FloatArray, Particles

Indices = NDArray[np.intp]
Sampler = Callable[[int], FloatArray]  # count -> that many samples
LogDensity = Callable[[FloatArray], FloatArray]

# Kernels draw from 16-bit words: `word / WORD_RANGE` is uniform, and
# `normal_quantiles()[word >> QUANTILE_SHIFT]` is standard normal.
WORD_RANGE = 65536.0
QUANTILE_SHIFT = 4


def inverse_cdf(weights: FloatArray, pointers: FloatArray) -> Indices:
    """Direct sampling: the index on which each pointer lands in the cumulative weights.

    Args:
        weights: Non-negative, shape (N,). Any scale.
        pointers: Ascending numbers in [0, 1).

    Raises:
        ValueError: If the weights cannot be normalized.
    """
    weights = np.ascontiguousarray(weights, dtype=np.float64)
    indices = np.empty(len(pointers), np.intp)
    if weights.ndim != 1 or not _inverse_cdf(weights, pointers, indices):
        raise ValueError("weights must be a non-negative vector with a finite, positive sum")
    return indices


def sample_directly(weights: FloatArray, count: int, rng: np.random.Generator) -> Indices:
    """`count` independent draws of an index, in ascending order."""
    # Running sums of exponentials are sorted uniforms, with no sort.
    sums = np.cumsum(rng.standard_exponential(count + 1))
    return inverse_cdf(weights, sums[:-1] / sums[-1])


def accept_reject(
    propose: Sampler,
    acceptance: Callable[[FloatArray], FloatArray],
    count: int,
    rng: np.random.Generator,
    max_rounds: int = 1000,
) -> FloatArray:
    """Exact samples of p: keep x ~ q with probability `acceptance(x)` = p(x) / (k·q(x)) ≤ 1.

    Raises:
        ValueError: If p exceeds k·q, or `max_rounds` batches of `count` yield too few samples.
    """
    kept, missing = [], count
    for _ in range(max_rounds):
        samples = propose(count)
        probability = acceptance(samples)
        if np.any(probability > 1 + 1e-9):
            raise ValueError("the envelope k·q must lie above p")
        kept.append(samples[rng.random(count) < probability][:missing])
        missing -= len(kept[-1])
        if missing == 0:
            return np.concatenate(kept)
    raise ValueError("almost every sample was rejected")


def importance_sample(
    propose: Sampler, log_target: LogDensity, log_proposal: LogDensity, count: int
) -> Particles:
    """Self-normalised importance sampling: x ~ q with w ∝ p(x) / q(x). Constants may be dropped."""
    samples = propose(count)
    return Particles.normalized(samples, log_target(samples) - log_proposal(samples))


def random_words(rng: np.random.Generator, count: int) -> NDArray[np.uint16]:
    """Four random 16-bit words for each of `count` particles."""
    return rng.bit_generator.random_raw(count).view(np.uint16).reshape(count, 4)


@cache
def normal_quantiles() -> FloatArray:
    """The normal's inverse CDF as a table: direct sampling at a tenth of the usual cost."""
    size = int(WORD_RANGE) >> QUANTILE_SHIFT
    quantile = NormalDist().inv_cdf
    return np.array([quantile((slot + 0.5) / size) for slot in range(size)])


@kernel
def _inverse_cdf(weights: FloatArray, pointers: FloatArray, indices: Indices) -> bool:
    total, negatives = 0.0, 0
    for source in range(len(weights)):
        total += weights[source]
        negatives += weights[source] < 0
    if negatives or not 0 < total < np.inf:
        return False
    # Rounding can leave the last sum short of the total: stop at the last index with weight.
    last = len(weights) - 1
    while weights[last] == 0.0:
        last -= 1
    source, reached = 0, weights[0]
    for slot in range(len(pointers)):
        pointer = pointers[slot] * total
        while reached <= pointer and source < last:
            source += 1
            reached += weights[np.uint64(source)]
        indices[slot] = source
    return True
