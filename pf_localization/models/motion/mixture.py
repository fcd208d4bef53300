"""p(x | x', u): the distribution of one step, as a mixture of Gaussians on the SE(2) increment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pf_localization.errors import LocalizationError
from pf_localization.geometry.matrices import Matrix, added, cholesky, rotated, rows, times
from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import compose, plus, read, write
from pf_localization.kernels import helper, kernel
from pf_localization.smc.sampling import QUANTILE_SHIFT, WORD_RANGE, normal_quantiles, random_words

SHARE, MEAN, COVARIANCE, COLUMNS = 0, 1, 4, 13  # of a component


@dataclass(frozen=True, eq=False)
class Motion:
    """The ways in which a step may have come about, in the frame where it starts."""

    components: FloatArray  # rows of a share, a mean and a flattened covariance; the first is usual

    @classmethod
    def of(cls, components: Sequence[tuple[float, Pose, Pose]]) -> "Motion":
        """From each way's share, mean step, and standard deviations forward, sideways and turn."""
        try:
            table = [
                (share, dx, dy, turn, x * x, 0.0, 0.0, 0.0, y * y, 0.0, 0.0, 0.0, yaw * yaw)
                for share, (dx, dy, turn), (x, y, yaw) in components
            ]
            return cls(np.array(table, dtype=np.float64))
        except (TypeError, ValueError, OverflowError):
            raise LocalizationError("a motion is a list of (share, step, three sigmas)") from None

    @classmethod
    def gaussian(
        cls, step: Pose, covariance: FloatArray, wider: FloatArray, yaw: float
    ) -> "Motion":
        """One way, widened by a covariance in a frame in which the step starts at `yaw`."""
        return cls(_gaussian(step, covariance, wider, yaw))

    def sample(self, poses: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One draw of x for each x' in (N, 3) `poses`."""
        return _sample(poses, self.components, random_words(rng, len(poses)), normal_quantiles())


class MotionModel(Protocol):
    """The source of motion, before any scan is matched."""

    def predict(self, step: Pose, seconds: float) -> Motion:
        """The true step's distribution, when odometry reports `step` over `seconds`."""


@helper
def mean_of(components: FloatArray, k: int) -> Pose:
    return components[k, MEAN], components[k, MEAN + 1], components[k, MEAN + 2]


@helper
def covariance_of(components: FloatArray, k: int) -> Matrix:
    flat = components[k, COVARIANCE:]
    return read(flat, 0), read(flat, 1), read(flat, 2)


@helper
def set_component(components: FloatArray, k: int, share: float, mean: Pose, m: Matrix) -> None:
    components[k, SHARE] = share
    write(components[k, MEAN:], 0, mean)
    for i in range(3):
        write(components[k, COVARIANCE:], i, m[i])


@helper
def white_noise(words: NDArray[np.uint16], row: int, normal: FloatArray) -> Pose:
    """Three standard normal numbers, from the first three of a row's words."""
    return (
        normal[words[row, 0] >> QUANTILE_SHIFT],
        normal[words[row, 1] >> QUANTILE_SHIFT],
        normal[words[row, 2] >> QUANTILE_SHIFT],
    )


@helper
def take_roots(components: FloatArray, roots: FloatArray) -> None:
    """Fill `roots` with the components, each covariance replaced by its Cholesky factor."""
    total = 0.0
    for k in range(len(components)):
        total += components[k, SHARE]
    for k in range(len(components)):
        root = cholesky(covariance_of(components, k))
        set_component(roots, k, components[k, SHARE] / total, mean_of(components, k), root)


@helper
def draw_step(roots: FloatArray, pick: float, white: Pose) -> Pose:
    """A step from the component that the uniform number `pick` selects."""
    k = 0
    while pick >= roots[k, SHARE] and k < len(roots) - 1:
        pick -= roots[k, SHARE]
        k += 1
    return plus(mean_of(roots, k), times(covariance_of(roots, k), white))


@helper
def apply_steps(flat_poses: FloatArray, steps: FloatArray) -> None:
    """Overwrite each flattened step with pose ⊕ step. A loop of its own, so that it vectorises."""
    for row in range(len(steps) // 3):
        write(steps, row, compose(read(flat_poses, row), read(steps, row)))


@kernel
def _gaussian(step: Pose, covariance: FloatArray, wider: FloatArray, yaw: float) -> FloatArray:
    components = np.empty((1, COLUMNS))
    set_component(
        components, 0, 1.0, step, added(rows(covariance), rotated(rows(wider), -yaw), 1.0)
    )
    return components


@kernel
def _sample(
    poses: FloatArray, components: FloatArray, words: NDArray[np.uint16], normal: FloatArray
) -> FloatArray:
    steps, roots = np.empty(poses.size), np.empty(components.shape)
    take_roots(components, roots)
    for row in range(len(words)):
        white = white_noise(words, row, normal)
        write(steps, row, draw_step(roots, words[row, 3] / WORD_RANGE, white))
    apply_steps(poses.reshape(poses.size), steps)
    return steps.reshape(poses.shape)
