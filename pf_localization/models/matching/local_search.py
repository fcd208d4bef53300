"""Finding where a scan fits, near a pose that is too uncertain for Gauss-Newton steps alone."""

import math

import numpy as np

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import wrap
from pf_localization.kernels import kernel
from pf_localization.models.scan import Scan
from pf_localization.models.sensor.likelihood_field import SensorModel

COARSE_BEAMS = 40
BASIN = (0.1, 0.03)  # m, rad from which a match finds its way
MAX_TRIES = 100_000
DISTINCT = (0.45, 0.3)  # m, rad between the poses returned


def tries_for(covariance: FloatArray) -> float:
    """How many basins lie within two standard deviations of a pose."""
    (xx, xy, _), (_, yy, _), (_, _, aa) = covariance.tolist()
    near = (BASIN[0] / 4) ** 2
    area = 16 * math.sqrt(max((xx + near) * (yy + near) - xy * xy, 0.0))
    return area * min(4 * math.sqrt(aa) + BASIN[1], math.tau) / (BASIN[0] ** 2 * BASIN[1])


def coarse_poses_near(
    sensor: SensorModel,
    pose: Pose,
    covariance: FloatArray,
    scan: Scan,
    count: int,
    rng: np.random.Generator,
) -> FloatArray:
    """Up to `count` distinct poses, the most probable first, from many draws of the Gaussian."""
    white = rng.standard_normal((int(min(4 * tries_for(covariance), MAX_TRIES)), 3))
    poses = pose + np.einsum("ij,kj->ik", white, np.linalg.cholesky(covariance), order="C")
    scores = sensor.log_likelihood(poses, scan.thinned(COARSE_BEAMS)) - (white**2).sum(axis=1) / 2
    return distinct(poses[np.argsort(-scores)[: 100 * count]], count)


@kernel
def distinct(poses: FloatArray, count: int) -> FloatArray:
    """The first `count` poses that are not near an earlier one."""
    kept = np.empty((count, 3))
    size = 0
    for row in range(len(poses)):
        near = 0
        for other in range(size):
            dx, dy = poses[row, 0] - kept[other, 0], poses[row, 1] - kept[other, 1]
            turn = abs(wrap(poses[row, 2] - kept[other, 2]))
            near += (dx * dx + dy * dy < DISTINCT[0] ** 2) & (turn < DISTINCT[1])
        if near == 0 and size < count:
            kept[size, 0], kept[size, 1], kept[size, 2] = (
                poses[row, 0],
                poses[row, 1],
                poses[row, 2],
            )
            size += 1
    return kept[:size]
