"""3 by 3 algebra for use inside kernels, on tuples, which stay in registers and need no memory."""

import math

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import cos_sin, dot, plus
from pf_localization.kernels import helper

Matrix = tuple[Pose, Pose, Pose]


@helper
def rows(m: FloatArray) -> Matrix:
    return (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2]), (m[2, 0], m[2, 1], m[2, 2])


@helper
def store(m: Matrix, out: FloatArray) -> None:
    for i in range(3):
        out[i, 0], out[i, 1], out[i, 2] = m[i]


@helper
def times(m: Matrix, vector: Pose) -> Pose:
    return dot(m[0], vector), dot(m[1], vector), dot(m[2], vector)


@helper
def stretched(vector: Pose, factor: float) -> Pose:
    return vector[0] * factor, vector[1] * factor, vector[2] * factor


@helper
def added(a: Matrix, b: Matrix, factor: float) -> Matrix:
    """a + factor · b."""
    return (
        plus(a[0], stretched(b[0], factor)),
        plus(a[1], stretched(b[1], factor)),
        plus(a[2], stretched(b[2], factor)),
    )


@helper
def outer(vector: Pose) -> Matrix:
    return stretched(vector, vector[0]), stretched(vector, vector[1]), stretched(vector, vector[2])


@helper
def diagonal(x: float, y: float, yaw: float) -> Matrix:
    return (x, 0.0, 0.0), (0.0, y, 0.0), (0.0, 0.0, yaw)


@helper
def determinant(m: Matrix) -> float:
    """Of a symmetric matrix."""
    (a, b, c), (_, d, e), (_, _, f) = m
    return a * (d * f - e * e) + b * (c * e - b * f) + c * (b * e - c * d)


@helper
def inverse(m: Matrix) -> Matrix:
    """Of a symmetric matrix."""
    (a, b, c), (_, d, e), (_, _, f) = m
    scale = 1 / determinant(m)
    xy, xa, ya = (c * e - b * f) * scale, (b * e - c * d) * scale, (b * c - a * e) * scale
    xx, yy, aa = (d * f - e * e) * scale, (a * f - c * c) * scale, (a * d - b * b) * scale
    return (xx, xy, xa), (xy, yy, ya), (xa, ya, aa)


@helper
def cholesky(m: Matrix) -> Matrix:
    """The lower triangle L with L Lᵀ = m."""
    (a, b, c), (_, d, e), (_, _, f) = m
    xx = math.sqrt(max(a, 1e-18))
    yx, ax = b / xx, c / xx
    yy = math.sqrt(max(d - yx * yx, 1e-18))
    ay = (e - ax * yx) / yy
    return (xx, 0.0, 0.0), (yx, yy, 0.0), (ax, ay, math.sqrt(max(f - ax * ax - ay * ay, 1e-18)))


@helper
def turned(vector: Pose, angle: float) -> Pose:
    """R v, for a change of x, y and yaw."""
    cos, sin = cos_sin(angle)
    return cos * vector[0] - sin * vector[1], sin * vector[0] + cos * vector[1], vector[2]


@helper
def rotated(m: Matrix, angle: float) -> Matrix:
    """R m Rᵀ, for a covariance or information over x, y and yaw."""
    cos, sin = cos_sin(angle)
    (a, b, c), (_, d, e), (_, _, f) = m
    xx = cos * cos * a - 2 * cos * sin * b + sin * sin * d
    yy = sin * sin * a + 2 * cos * sin * b + cos * cos * d
    xy = cos * sin * (a - d) + (cos * cos - sin * sin) * b
    xa, ya = cos * c - sin * e, sin * c + cos * e
    return (xx, xy, xa), (xy, yy, ya), (xa, ya, f)


@helper
def carried(m: Matrix, dx: float, dy: float) -> Matrix:
    """A pose's covariance after an exact move by dx, dy: an error in yaw swings the position."""
    (a, b, c), (_, d, e), (_, _, f) = m
    xa, ya = c - dy * f, e + dx * f
    xy = b + dx * c - dy * ya
    return (a - dy * (c + xa), xy, xa), (xy, d + dx * (e + ya), ya), (xa, ya, f)


@helper
def principal_axes(xx: float, xy: float, yy: float) -> tuple[float, float, float]:
    """Of a symmetric 2 by 2 matrix: both eigenvalues, larger first, and the larger's direction."""
    mean, reach = 0.5 * (xx + yy), math.sqrt(0.25 * (xx - yy) * (xx - yy) + xy * xy)
    return mean + reach, max(mean - reach, 0.0), 0.5 * math.atan2(2 * xy, xx - yy)
