"""Weighted samples, and the expectations that they estimate."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pf_localization.kernels import exp, kernel

FloatArray = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Particles:
    """N samples, along the first axis of `states`, with weights that sum to one."""

    states: FloatArray
    weights: FloatArray
    log_weights: FloatArray  # kept too, because under SIS the weights underflow

    @classmethod
    def uniform(cls, states: FloatArray) -> "Particles":
        """Samples of the distribution itself: each weighs 1/N."""
        count = len(states)
        return cls(states, np.full(count, 1 / count), np.full(count, -math.log(count)))

    @classmethod
    def normalized(cls, states: FloatArray, log_weights: FloatArray) -> "Particles":
        """Samples whose log weights are known up to a constant.

        Raises:
            ValueError: If a log weight is NaN or +∞, or all are -∞.
        """
        peak = log_weights.max()
        if not math.isfinite(peak):
            raise ValueError("log weights must have a finite maximum")
        return cls(states, *_normalize(np.ascontiguousarray(log_weights, np.float64), float(peak)))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def ess(self) -> float:
        """The effective sample size, 1 / Σ wᵢ²."""
        return 1 / float(self.weights @ self.weights)

    def expectation(self, values: FloatArray) -> FloatArray:
        """E[f] ≈ Σ wᵢ f(xᵢ), from `values[i]` = f(xᵢ) of shape (N,) or (N, D)."""
        return self.weights @ values


@kernel
def _normalize(log_weights: FloatArray, peak: float) -> tuple[FloatArray, FloatArray]:
    weights, logs = np.empty(len(log_weights)), np.empty(len(log_weights))
    total = 0.0
    for i in range(len(weights)):
        weights[i] = exp(log_weights[i] - peak)
        total += weights[i]
    shift = peak + math.log(total)
    for i in range(len(weights)):
        weights[i] /= total
        logs[i] = log_weights[i] - shift
    return weights, logs
