"""Choosing survivors. Each scheme returns `count` indices, index i on average count·wᵢ times."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from pf_localization.checks import as_count, as_numbers, require_rng
from pf_localization.errors import LocalizationError
from pf_localization.kernels import kernel
from pf_localization.smc.particles import FloatArray
from pf_localization.smc.sampling import Indices, as_weights, inverse_cdf, sample_directly

Resampler = Callable[[FloatArray, int, np.random.Generator], Indices]


def multinomial(weights: FloatArray, count: int, rng: np.random.Generator) -> Indices:
    """Independent draws (Gordon, Salmond and Smith, 1993)."""
    return sample_directly(weights, count, rng)


def stratified(weights: FloatArray, count: int, rng: np.random.Generator) -> Indices:
    """One independent pointer in each of `count` equal strata (Kitagawa, 1996)."""
    require_rng(rng)
    count = as_count(count, "count")
    return inverse_cdf(weights, (np.arange(count) + rng.random(count)) / count)


def systematic(weights: FloatArray, count: int, rng: np.random.Generator) -> Indices:
    """Evenly spaced pointers with one random offset."""
    require_rng(rng)
    return _systematic(*as_weights(weights), as_count(count, "count"), rng.random())


def residual(weights: FloatArray, count: int, rng: np.random.Generator) -> Indices:
    """The whole part of each expected count for certain, the rest drawn (Liu and Chen, 1998)."""
    weights, total = as_weights(weights)
    fraction, whole = np.modf(weights / total * as_count(count, "count"))
    certain = np.repeat(np.arange(len(weights)), whole.astype(np.intp))
    if len(certain) == count:
        return certain
    return np.concatenate([certain, sample_directly(fraction, count - len(certain), rng)])


RESAMPLERS: dict[str, Resampler] = {
    scheme.__name__: scheme for scheme in (multinomial, stratified, systematic, residual)
}


def kld_sample_size(bins: int, error: float, confidence: float) -> int:
    """Samples that keep the KL divergence from a histogram of `bins` under `error` (Fox, 2003).

    A `confidence` below 1 is a probability; from 1 up it is the z-score itself.
    """
    error, confidence = as_numbers((error, confidence), 2, "the error and the confidence")
    if error < 1e-12 or confidence <= 0:
        raise LocalizationError("the error and the confidence must be above 0")
    if as_count(bins, "bins", 0) < 2:
        return 1
    z = NormalDist().inv_cdf(confidence) if confidence < 1 else confidence
    spread = 2 / (9 * (bins - 1))
    return max(1, math.ceil((bins - 1) / (2 * error) * (1 - spread + math.sqrt(spread) * z) ** 3))


@kernel
def _systematic(weights: FloatArray, total: float, count: int, offset: float) -> Indices:
    """Each index marks the slot of its first pointer. No branch depends on the weights."""
    indices, reached, spacing = np.zeros(count + 1, np.intp), 1 - offset, count / total
    for source in range(1, len(weights)):
        reached += weights[source - 1] * spacing
        indices[np.uint64(min(int(reached), count))] = source
    latest = 0
    for slot in range(count):
        indices[slot] = latest = max(latest, indices[slot])
    return indices[:count]
