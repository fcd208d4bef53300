"""Ways to draw from a distribution: directly, by accept-reject, and by importance."""

from collections.abc import Callable
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from pf_localization.checks import as_array, as_count, as_each, require_function, require_rng
from pf_localization.errors import LocalizationError
from pf_localization.kernels import kernel
from pf_localization.smc.particles import FloatArray, Particles, as_states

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
        pointers: Numbers from 0 to 1, shape (M,). It is fastest if they ascend.
    """
    pointers = as_array(pointers, "pointers")
    if pointers.ndim != 1 or not np.all((pointers >= 0) & (pointers <= 1)):
        raise LocalizationError("pointers must be a vector of numbers from 0 to 1")
    order, indices = np.argsort(pointers, kind="stable"), np.empty(len(pointers), np.intp)
    indices[order] = _inverse_cdf(*as_weights(weights), pointers[order])
    return indices


def as_weights(weights: FloatArray) -> tuple[FloatArray, float]:
    """The weights up to the last that is not 0, and their sum. Raises LocalizationError."""
    weights = as_array(weights, "weights")
    length, total = _length_and_sum(weights) if weights.ndim == 1 else (0, 0.0)
    if not 1e-300 < total < np.inf:
        raise LocalizationError("weights must be a non-negative vector with a finite, positive sum")
    return weights[:length], total


def sample_directly(weights: FloatArray, count: int, rng: np.random.Generator) -> Indices:
    """`count` independent draws of an index, in ascending order."""
    require_rng(rng)
    # Running sums of exponentials are sorted uniforms, with no sort.
    sums = np.cumsum(rng.standard_exponential(as_count(count, "count", 0) + 1))
    return _inverse_cdf(*as_weights(weights), sums[:-1] / sums[-1])


def accept_reject(
    propose: Sampler,
    acceptance: Callable[[FloatArray], FloatArray],
    count: int,
    rng: np.random.Generator,
    max_rounds: int = 1000,
) -> FloatArray:
    """Exact samples of p: keep x ~ q with probability `acceptance(x)` = p(x) / (k·q(x)) ≤ 1.

    Raises:
        LocalizationError: If p exceeds k·q, or `max_rounds` batches of `count` yield too few.
    """
    require_function(acceptance, "acceptance")
    require_rng(rng)
    kept, missing = [], as_count(count, "count")
    for _ in range(as_count(max_rounds, "max_rounds")):
        samples = _draw(propose, count)
        probability = as_each(acceptance(samples), count, "acceptance's result")
        if not np.all((probability >= 0) & (probability <= 1 + 1e-9)):
            raise LocalizationError("acceptance must be 0 to 1: the envelope k·q must lie above p")
        kept.append(samples[rng.random(count) < probability][:missing])
        missing -= len(kept[-1])
        if missing == 0:
            return np.concatenate(kept)
    raise LocalizationError("almost every sample was rejected")


def importance_sample(
    propose: Sampler, log_target: LogDensity, log_proposal: LogDensity, count: int
) -> Particles:
    """Self-normalised importance sampling: x ~ q with w ∝ p(x) / q(x). Constants may be dropped."""
    require_function(log_target, "log_target")
    require_function(log_proposal, "log_proposal")
    samples = _draw(propose, as_count(count, "count"))
    log_p = as_each(log_target(samples), count, "log_target's result")
    log_q = as_each(log_proposal(samples), count, "log_proposal's result")
    return Particles.normalized(samples, np.broadcast_to(log_p - log_q, count))


def _draw(propose: Sampler, count: int) -> FloatArray:
    require_function(propose, "propose")
    if len(samples := as_states(propose(count))) != count:
        raise LocalizationError(f"propose must return {count} samples, not {len(samples)}")
    return samples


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
def _length_and_sum(weights: FloatArray) -> tuple[int, float]:
    total, negatives, length = 0.0, 0, len(weights)
    for source in range(len(weights)):
        total += weights[source]
        negatives += weights[source] < 0
    while length and weights[length - 1] == 0.0:
        length -= 1
    return length, 0.0 if negatives else total


@kernel
def _inverse_cdf(weights: FloatArray, total: float, pointers: FloatArray) -> Indices:
    """For ascending pointers. Rounding can leave the last running sum short of the total."""
    indices, last = np.empty(len(pointers), np.intp), len(weights) - 1
    source, reached = 0, weights[0]
    for slot in range(len(pointers)):
        pointer = pointers[slot] * total
        while reached <= pointer and source < last:
            source += 1
            reached += weights[np.uint64(source)]
        indices[slot] = source
    return indices
