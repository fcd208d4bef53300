"""The sums of a robust point-to-line match, whether to the map or to the local map."""

from pf_localization.geometry.matrices import (
    Matrix,
    added,
    outer,
    principal_axes,
    rotated,
    stretched,
    turned,
)
from pf_localization.geometry.se2 import Pose
from pf_localization.geometry.se2_kernels import plus
from pf_localization.kernels import helper

Quadratic = tuple[Matrix, Pose]  # a cost near a pose: its Hessian and its gradient
FLAT: Quadratic = (((0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)), (0.0, 0.0, 0.0))


@helper
def with_residual(
    cost: Quadratic, nx: float, ny: float, arm: tuple[float, float], miss: float, weight: float
) -> Quadratic:
    """Add a point at `arm` from the robot, which lies `miss` too far in the direction nx, ny."""
    slope = (nx, ny, ny * arm[0] - nx * arm[1])
    return added(cost[0], outer(slope), weight), plus(cost[1], stretched(slope, weight * miss))


@helper
def without_weak_axis(cost: Quadratic, fake: float) -> Quadratic:
    """Take out the information that a corridor's rough walls only seem to give along them."""
    hessian, gradient = cost
    _, weak, axis = principal_axes(hessian[0][0], hessian[0][1], hessian[1][1])
    kept = max(1 - fake / (weak + 1e-12), 0.0)
    (xx, _, xa), (_, yy, ya), (_, _, aa) = rotated(hessian, -axis)  # now y is the weak axis
    x, y, yaw = turned(gradient, -axis)
    hessian = ((xx, 0.0, xa), (0.0, kept * yy, kept * ya), (xa, kept * ya, aa))
    return rotated(hessian, axis), turned((x, kept * y, yaw), axis)
