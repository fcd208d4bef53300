"""Finding where a scan fits after one uncertain step."""

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose, compose, is_near
from pf_localization.geometry.se2_kernels import cos_sin, rotate_symmetric
from pf_localization.kernels import kernel
from pf_localization.models.motion import MEAN, SHARE, SIGMA, SLIP_WIDTH, Motion
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.models.scan_matching import Match, ScanMatcher
from pf_localization.parameters import Parameters

COARSE_BEAMS = 40
COARSE_SHARES = (0.3, 0.4, 0.1, 0.2)  # rare ways of moving get more tries than their probability
# Tries fill the motion's spread at this spacing, m and rad, within bounds.
COARSE_SPACING = (0.1, 0.03)
MIN_TRIES, MAX_TRIES = 200, 6000
MATCH_WIDTH = 0.1  # m


class LocalSearch:
    """Gauss-Newton from the prediction, and from the best of many coarse tries."""

    def __init__(
        self, prepared: PreparedMap, parameters: Parameters, rng: np.random.Generator
    ) -> None:
        self.matcher = ScanMatcher(prepared.field)
        self.width = max(MATCH_WIDTH, prepared.field.resolution)
        self._field = prepared.likelihood_field(parameters)
        self._rng = rng

    def matches(
        self, pose: Pose, covariance: FloatArray, motion: Motion, scan: Scan
    ) -> list[Match]:
        """One or two local optima, for a robot that was at `pose` before the motion."""
        usual = motion.components[0].tolist()
        predicted = compose(pose, tuple(usual[MEAN:SIGMA]))
        spread = propagated(covariance, pose, motion.components, SLIP_WIDTH)
        first = self.matcher.match(scan, predicted, predicted, spread, self.width)

        tries = motion.components.copy()
        tries[:, SHARE] = COARSE_SHARES
        variances = covariance.diagonal().tolist()
        if max(variances[:2]) > usual[SIGMA] ** 2:
            across = max(variances[:2])
            tries[:, SIGMA:] = np.sqrt(tries[:, SIGMA:] ** 2 + (across, across, variances[2]))
        sx, sy, syaw = tries[1, SIGMA:].tolist()
        volume = 8 * sx * sy * syaw / (COARSE_SPACING[0] ** 2 * COARSE_SPACING[1])
        count = int(min(max(volume, MIN_TRIES), MAX_TRIES))
        starts = np.empty((count, 3))
        starts[:] = pose
        poses = Motion(tries).sample(starts, self._rng)
        best = tuple(
            poses[self._field.log_likelihood(poses, scan.thinned(COARSE_BEAMS)).argmax()].tolist()
        )
        if is_near(best, first.pose, 0.6 * self.width, 0.02):
            return [first]
        return [first, self.matcher.match(scan, best, predicted, spread, self.width)]


@kernel
def propagated(
    covariance: FloatArray, pose: Pose, components: FloatArray, widening: float
) -> FloatArray:
    """The covariance after a usual step from `pose`, its noise `widening` times as wide."""
    cos, sin = cos_sin(pose[2])
    ahead, left = components[0, MEAN], components[0, MEAN + 1]
    lever = (-sin * ahead - cos * left, cos * ahead - sin * left, 0.0)  # d position / d yaw
    result = np.zeros((3, 3))
    for i in range(3):
        result[i, i] = (widening * components[0, SIGMA + i]) ** 2
    rotate_symmetric(result, pose[2])
    for i in range(3):
        for j in range(3):
            result[i, j] += covariance[i, j] + lever[i] * lever[j] * covariance[2, 2]
            result[i, j] += lever[i] * covariance[2, j] + lever[j] * covariance[i, 2]
    return result
