"""Weighted samples, and the expectations that they estimate."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pf_localization.checks import as_array, as_vector
from pf_localization.errors import LocalizationError
from pf_localization.kernels import exp, kernel

FloatArray = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Particles:
    """N samples, along the first axis of `states`, with weights that sum to one."""

    states: FloatArray
    weights: FloatArray
    log_weights: FloatArray  # kept too, because under SIS the weights underflow
    ess: float  # the effective sample size, 1 / Σ wᵢ²

    @classmethod
    def uniform(cls, states: FloatArray) -> "Particles":
        """Samples of the distribution itself: each weighs 1/N."""
        count = len(states := as_states(states))
        return cls(states, *_even(count), float(count))

    @classmethod
    def normalized(cls, states: FloatArray, log_weights: FloatArray) -> "Particles":
        """Samples whose log weights are known up to a constant.

        Raises:
            LocalizationError: If a log weight is NaN or +∞, or all are -∞.
        """
        log_weights = as_vector(log_weights, len(states := as_states(states)), "the log weights")
        weights, logs, ess = _normalize(log_weights, float(log_weights.max()))
        if not ess > 0:
            raise LocalizationError("log weights must have a finite maximum")
        return cls(states, weights, logs, ess)

    def __len__(self) -> int:
        return len(self.weights)

    def expectation(self, values: FloatArray) -> FloatArray:
        """E[f] ≈ Σ wᵢ f(xᵢ), from `values[i]` = f(xᵢ) of shape (N,) or (N, D)."""
        values = as_array(values, "values")
        if values.shape[:1] != (len(self),):
            raise LocalizationError(f"{len(self)} particles need as many values")
        # Not `@`: BLAS would wake its threads, which is slow when the other cores are busy.
        mean: FloatArray = np.einsum("i,i...", self.weights, values)
        return mean


def as_states(states: FloatArray) -> FloatArray:
    if not isinstance(states, np.ndarray):
        states = as_array(states, "states")
    if not states.ndim or not len(states):
        raise LocalizationError("there must be at least one state")
    return states


@kernel
def _even(count: int) -> tuple[FloatArray, FloatArray]:
    return np.full(count, 1 / count), np.full(count, -math.log(count))


@kernel
def _normalize(log_weights: FloatArray, peak: float) -> tuple[FloatArray, FloatArray, float]:
    weights, logs = np.empty(len(log_weights)), np.empty(len(log_weights))
    if not abs(peak) < math.inf:
        return weights, logs, 0.0
    total = squares = 0.0
    for i in range(len(weights)):
        weights[i] = exp(log_weights[i] - peak)
        total += weights[i]
        squares += weights[i] * weights[i]
    shift = peak + math.log(total)
    for i in range(len(weights)):
        weights[i] /= total
        logs[i] = log_weights[i] - shift
    return weights, logs, total * total / squares
