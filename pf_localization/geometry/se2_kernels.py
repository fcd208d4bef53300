"""Planar geometry for use inside kernels, free of library calls."""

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


# Kernels take (N, 3) poses flattened: a stride that is known when compiling lets loops vectorise.
@helper
def read(flat: FloatArray, row: int) -> Pose:
    at = np.uint64(3 * row)
    return flat[at], flat[at + np.uint64(1)], flat[at + np.uint64(2)]


@helper
def write(flat: FloatArray, row: int, pose: Pose) -> None:
    at = np.uint64(3 * row)
    flat[at], flat[at + np.uint64(1)], flat[at + np.uint64(2)] = pose


@helper
def compose(pose: Pose, step: Pose) -> Pose:
    """pose ⊕ step."""
    cos, sin = cos_sin(pose[2])
    x, y = pose[0] + cos * step[0] - sin * step[1], pose[1] + sin * step[0] + cos * step[1]
    return x, y, wrap(pose[2] + step[2])


@helper
def between(start: Pose, end: Pose) -> Pose:
    """The step with start ⊕ step = end."""
    cos, sin = cos_sin(start[2])
    dx, dy, turn = minus(end, start)
    return cos * dx + sin * dy, cos * dy - sin * dx, turn


@helper
def minus(first: Pose, second: Pose) -> Pose:
    """Part by part, with the angle wrapped."""
    return first[0] - second[0], first[1] - second[1], wrap(first[2] - second[2])


@helper
def plus(first: Pose, second: Pose) -> Pose:
    return first[0] + second[0], first[1] + second[1], first[2] + second[2]


@helper
def dot(first: Pose, second: Pose) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]
