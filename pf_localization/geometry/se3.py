"""Rigid transforms in space: (x, y, z, qx, qy, qz, qw), as in a ROS Transform."""

import math

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose

Transform = tuple[float, float, float, float, float, float, float]

IDENTITY: Transform = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)


def compose(first: Transform, second: Transform) -> Transform:
    """first ⊕ second: `second` is given in the frame of `first`."""
    x, y, z, a, b, c, w = first
    px, py, pz, i, j, k, r = second
    tx, ty, tz = 2 * (b * pz - c * py), 2 * (c * px - a * pz), 2 * (a * py - b * px)
    return (
        x + px + w * tx + b * tz - c * ty,
        y + py + w * ty + c * tx - a * tz,
        z + pz + w * tz + a * ty - b * tx,
        w * i + a * r + b * k - c * j,
        w * j + b * r + c * i - a * k,
        w * k + c * r + a * j - b * i,
        w * r - a * i - b * j - c * k,
    )


def invert(transform: Transform) -> Transform:
    x, y, z, a, b, c, w = transform
    return compose((0.0, 0.0, 0.0, -a, -b, -c, w), (-x, -y, -z, 0.0, 0.0, 0.0, 1.0))


def interpolate(start: Transform, end: Transform, fraction: float) -> Transform:
    """Blend two nearby transforms, turning the short way round."""
    same_side = sum(s * e for s, e in zip(start[3:], end[3:], strict=True)) >= 0
    target = end if same_side else (*end[:3], *(-part for part in end[3:]))
    x, y, z, a, b, c, w = (s + fraction * (e - s) for s, e in zip(start, target, strict=True))
    norm = math.hypot(a, b, c, w)
    return (x, y, z, a / norm, b / norm, c / norm, w / norm)


def to_matrix(transform: Transform) -> FloatArray:
    """(3, 4): the rotation, then the translation."""
    x, y, z, a, b, c, w = transform
    return np.array(
        [
            (1 - 2 * (b * b + c * c), 2 * (a * b - c * w), 2 * (a * c + b * w), x),
            (2 * (a * b + c * w), 1 - 2 * (a * a + c * c), 2 * (b * c - a * w), y),
            (2 * (a * c - b * w), 2 * (b * c + a * w), 1 - 2 * (a * a + b * b), z),
        ]
    )


def to_plane(transform: Transform) -> Pose:
    """Seen from above: the position, and the direction of the x axis."""
    x, y, _, a, b, c, w = transform
    return (x, y, math.atan2(2 * (a * b + c * w), 1 - 2 * (b * b + c * c)))
