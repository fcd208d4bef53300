"""Planar geometry and 3 by 3 algebra for use inside kernels, free of library calls."""

import math

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.kernels import helper

TAU = 2 * math.pi


@helper
def wrap(angle: float) -> float:
    """The same direction within [-π, π]."""
    return angle - TAU * np.floor(angle * (1 / TAU) + 0.5)  # type: ignore[no-any-return]


@helper
def cos_sin(angle: float) -> tuple[float, float]:
    """Cosine and sine to 2e-7, by series on the half angle. Unlike libm's, this vectorises."""
    half = 0.5 * wrap(angle)
    h2 = half * half
    odd = 1 / 120 + h2 * (-1 / 5040 + h2 * (1 / 362880 + h2 * (-1 / 39916800)))
    even = -1 / 720 + h2 * (1 / 40320 + h2 * (-1 / 3628800 + h2 * (1 / 479001600)))
    sin = half * (1 + h2 * (-1 / 6 + h2 * odd))
    cos = 1 + h2 * (-1 / 2 + h2 * (1 / 24 + h2 * even))
    return 1 - 2 * sin * sin, 2 * sin * cos


@helper
def move(poses: FloatArray, row: int, step: Pose, moved: FloatArray) -> None:
    """moved[row] = poses[row] ⊕ step."""
    cos, sin = cos_sin(poses[row, 2])
    moved[row, 0] = poses[row, 0] + cos * step[0] - sin * step[1]
    moved[row, 1] = poses[row, 1] + sin * step[0] + cos * step[1]
    moved[row, 2] = wrap(poses[row, 2] + step[2])


@helper
def step_between(starts: FloatArray, start: int, ends: FloatArray, end: int) -> Pose:
    """The step with starts[start] ⊕ step = ends[end]."""
    cos, sin = cos_sin(starts[start, 2])
    dx, dy = ends[end, 0] - starts[start, 0], ends[end, 1] - starts[start, 1]
    return cos * dx + sin * dy, cos * dy - sin * dx, wrap(ends[end, 2] - starts[start, 2])


@helper
def times(matrix: FloatArray, vector: Pose) -> Pose:
    """A 3 by 3 matrix times a vector."""
    x, y, z = vector
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@helper
def dot(first: Pose, second: Pose) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@helper
def invert_symmetric(m: FloatArray) -> float:
    """Invert a symmetric 3 by 3 matrix in place, and return the determinant that it had."""
    a, b, c, d, e, f = m[0, 0], m[0, 1], m[0, 2], m[1, 1], m[1, 2], m[2, 2]
    determinant: float = a * (d * f - e * e) + b * (c * e - b * f) + c * (b * e - c * d)
    scale = 1 / determinant
    m[0, 0], m[1, 1] = (d * f - e * e) * scale, (a * f - c * c) * scale
    m[2, 2] = (a * d - b * b) * scale
    m[0, 1] = m[1, 0] = (c * e - b * f) * scale
    m[0, 2] = m[2, 0] = (b * e - c * d) * scale
    m[1, 2] = m[2, 1] = (b * c - a * e) * scale
    return determinant


@helper
def rotate_symmetric(m: FloatArray, angle: float) -> None:
    """m ← R m Rᵀ in place, for a covariance or information over x, y, yaw."""
    cos, sin = cos_sin(angle)
    xx, xy, yy, xa, ya = m[0, 0], m[0, 1], m[1, 1], m[0, 2], m[1, 2]
    m[0, 0] = cos * cos * xx - 2 * cos * sin * xy + sin * sin * yy
    m[1, 1] = sin * sin * xx + 2 * cos * sin * xy + cos * cos * yy
    m[0, 1] = m[1, 0] = cos * sin * (xx - yy) + (cos * cos - sin * sin) * xy
    m[0, 2] = m[2, 0] = cos * xa - sin * ya
    m[1, 2] = m[2, 1] = sin * xa + cos * ya


@helper
def principal_axes(xx: float, xy: float, yy: float) -> tuple[float, float, float, float]:
    """Of a symmetric 2 by 2 matrix: both eigenvalues, larger first, and its unit eigenvector."""
    mean, reach = 0.5 * (xx + yy), math.sqrt(0.25 * (xx - yy) * (xx - yy) + xy * xy)
    angle = 0.5 * math.atan2(2 * xy, xx - yy)
    return mean + reach, max(mean - reach, 0.0), math.cos(angle), math.sin(angle)
