"""The position variance that builds up along a direction which no scan constrains.

Particles forget it in a corridor: each resampling narrows them a little, by chance.
"""

import math

from pf_localization.geometry.se2 import FloatArray
from pf_localization.geometry.se2_kernels import principal_axes
from pf_localization.kernels import kernel

Drift = tuple[float, float, float]  # xx, xy, yy in the map frame, m²

SCALE_ERROR = 0.02  # of odometry. Unlike noise, it adds up with the distance itself


@kernel
def drifted(drift: Drift, information: FloatArray, added: float, distance: float) -> Drift:
    """Grow the drift along the scan's weak axis, and shrink it by what the scan says there.

    Args:
        information: (3, 3) that the scan gives.
        added: The variance of the step, m².
    """
    _, weak, cos, sin = principal_axes(information[0, 0], information[0, 1], information[1, 1])
    along = sin * sin * drift[0] - 2 * sin * cos * drift[1] + cos * cos * drift[2]
    along = (math.sqrt(max(along, 0.0) + added) + SCALE_ERROR * distance) ** 2
    along /= 1 + along * weak
    return sin * sin * along, -sin * cos * along, cos * cos * along
