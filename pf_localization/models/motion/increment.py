"""A stretch of motion with its uncertainty, and what it does to a Gaussian pose."""

import math
from typing import NamedTuple

import numpy as np

from pf_localization.geometry.matrices import (
    Matrix,
    added,
    carried,
    diagonal,
    outer,
    principal_axes,
    rotated,
    rows,
    store,
    times,
    turned,
)
from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose, compose, invert
from pf_localization.geometry.se2_kernels import dot
from pf_localization.kernels import helper, kernel


class Increment(NamedTuple):
    """All in the frame where the step starts."""

    step: Pose
    covariance: FloatArray  # (3, 3) of the noise, whose variances add up
    drift: Pose = IDENTITY  # one standard deviation of a steady error, which adds up itself

    def then(self, later: "Increment") -> "Increment":
        """This stretch and a later one, as one."""
        covariance = _propagated(self.covariance, self.step[2], *later[:2], IDENTITY)
        x, y, _ = self.drift
        dx, dy, _ = compose((0.0, 0.0, self.step[2]), later.drift)
        sign = math.copysign(1.0, x * dx + y * dy)
        drift = (x + sign * dx, y + sign * dy, self.drift[2] + later.drift[2])
        return Increment(compose(self.step, later.step), covariance, drift)

    def reversed(self) -> "Increment":
        """The way back. Its drift is taken as noise."""
        back = invert(self.step)
        spread = _propagated(STILL.covariance, back[2], IDENTITY, self.covariance, self.drift)
        return Increment(back, _propagated(spread, 0.0, back, STILL.covariance, IDENTITY))

    def applied(self, pose: Pose, covariance: FloatArray) -> tuple[Pose, FloatArray]:
        """Where a robot is after this stretch, and how surely."""
        return compose(pose, self.step), _propagated(covariance, pose[2], *self)


STILL = Increment(IDENTITY, np.zeros((3, 3)))


@helper
def _drifted(spread: Matrix, error: Pose) -> Matrix:
    """Along the error, σ² becomes (σ + its length)²."""
    sigma = math.sqrt(max(dot(error, times(spread, error)), 0.0))
    return added(spread, outer(error), 1 + 2 * sigma / (dot(error, error) + 1e-18))


@kernel
def _propagated(
    covariance: FloatArray, yaw: float, step: Pose, noise: FloatArray, drift: Pose
) -> FloatArray:
    dx, dy, _ = turned(step, yaw)
    spread = added(carried(rows(covariance), dx, dy), rotated(rows(noise), yaw), 1.0)
    spread = _drifted(spread, turned((drift[0], drift[1], 0.0), yaw))
    spread = _drifted(spread, (0.0, 0.0, drift[2]))
    result = np.empty((3, 3))
    store(spread, result)
    return result


@kernel
def shortfall(wanted: FloatArray, held: FloatArray) -> FloatArray:
    """The least that widens the covariance `held` to `wanted`, in position and in yaw."""
    gap = added(rows(wanted), rows(held), -1.0)
    middle = gap[0][0] + gap[1][1]
    major, _, axis = principal_axes(gap[0][0], gap[0][1], gap[1][1])
    parts = diagonal(max(major, 0.0), max(middle - major, 0.0), max(gap[2][2], 0.0))
    result = np.empty((3, 3))
    store(rotated(parts, axis), result)
    return result
