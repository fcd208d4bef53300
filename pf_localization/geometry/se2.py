"""Poses in the plane: (x m, y m, yaw rad). Plain tuples, because one pose at a time is the rule."""

import math

import numpy as np
from numpy.typing import NDArray

Pose = tuple[float, float, float]
FloatArray = NDArray[np.float64]

IDENTITY: Pose = (0.0, 0.0, 0.0)


def wrap_angle(angle: float) -> float:
    """The same direction within [-π, π]."""
    return math.remainder(angle, math.tau)


def compose(first: Pose, second: Pose) -> Pose:
    """first ⊕ second: `second` is given in the frame of `first`."""
    x, y, yaw = first
    cos, sin = math.cos(yaw), math.sin(yaw)
    return (
        x + cos * second[0] - sin * second[1],
        y + sin * second[0] + cos * second[1],
        wrap_angle(yaw + second[2]),
    )


def between(start: Pose, end: Pose) -> Pose:
    """The step with start ⊕ step = end."""
    cos, sin = math.cos(start[2]), math.sin(start[2])
    dx, dy = end[0] - start[0], end[1] - start[1]
    return (cos * dx + sin * dy, cos * dy - sin * dx, wrap_angle(end[2] - start[2]))


def invert(pose: Pose) -> Pose:
    """The pose that undoes `pose`."""
    return between(pose, IDENTITY)


def interpolate(start: Pose, end: Pose, fraction: float) -> Pose:
    """Blend two poses, turning the short way round. Extrapolates outside [0, 1]."""
    return (
        start[0] + fraction * (end[0] - start[0]),
        start[1] + fraction * (end[1] - start[1]),
        wrap_angle(start[2] + fraction * wrap_angle(end[2] - start[2])),
    )


def is_near(first: Pose, second: Pose, distance: float, angle: float) -> bool:
    """Whether two poses are within `distance` m and `angle` rad of each other."""
    return (
        math.hypot(first[0] - second[0], first[1] - second[1]) <= distance
        and abs(wrap_angle(first[2] - second[2])) <= angle
    )


def transform_points(pose: Pose, points: FloatArray) -> FloatArray:
    """Carry (N, 2) points from the frame of `pose` into its parent."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return points @ np.array([[cos, sin], [-sin, cos]]) + pose[:2]


def yaw_to_quaternion(yaw: float) -> tuple[float, float, float, float]:
    """(x, y, z, w) of a turn about the vertical axis."""
    return (0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))
