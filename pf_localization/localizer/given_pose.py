"""A pose that comes from outside: from a user, a program, or the run before."""

import math
from dataclasses import dataclass

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose, wrap_angle
from pf_localization.limits import MAX_COORDINATE
from pf_localization.localizer.health import Origin
from pf_localization.models.scan import Scan

DEFAULT_SIGMAS = np.array([0.25, 0.25, 0.15])  # m, m, rad: where none or zero is given
MAX_SIGMAS = np.array([100.0, 100.0, math.pi])
SAME_VIEW = 0.97  # of the ends, each within the following distance of one in the other scan
SAME_END = (0.06, 0.015)  # m, and per m of range


@dataclass(frozen=True, eq=False)
class GivenPose:
    pose: Pose
    covariance: FloatArray
    origin: Origin

    @property
    def spread(self) -> float:
        """The larger standard deviation of x and y, m."""
        return math.sqrt(max(self.covariance[0, 0], self.covariance[1, 1]))

    @classmethod
    def checked(cls, pose: Pose, covariance: FloatArray | None = None) -> "GivenPose":
        """With a usable covariance. Raises LocalizationError for values that are not finite."""
        x, y, yaw = map(float, pose)
        if not math.hypot(x, y, yaw) < MAX_COORDINATE:
            raise LocalizationError(f"the pose ({x:.3g}, {y:.3g}, {yaw:.3g}) is not usable")
        given = np.zeros((3, 3)) if covariance is None else np.asarray(covariance, np.float64)
        if given.shape != (3, 3) or not np.isfinite(given).all():
            raise LocalizationError("the pose's covariance must be 3 by 3 finite numbers")
        sigmas = np.sqrt(np.clip(given.diagonal(), 1e-8, MAX_SIGMAS**2))
        sigmas = np.where(given.diagonal() > 0, sigmas, DEFAULT_SIGMAS)
        usable = np.diag(sigmas**2)
        most = 0.99 * sigmas[0] * sigmas[1]
        usable[0, 1] = usable[1, 0] = min(max(given[0, 1], -most), most)
        # Programs that know nothing send the exact origin.
        origin = Origin.PLACEHOLDER if x == y == yaw == 0 else Origin.GIVEN
        return cls((x, y, wrap_angle(yaw)), usable, origin)


def same_view(first: FloatArray, second: FloatArray) -> bool:
    """Whether two scans' ends show the same surroundings from the same spot, mapped or not."""
    a, b = Scan.from_points(first), Scan.from_points(second)
    return min(a.overlap(b, *SAME_END), b.overlap(a, *SAME_END)) >= SAME_VIEW
