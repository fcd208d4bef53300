"""p(z | x) from how near each beam ends to a wall (Probabilistic Robotics, section 6.4)."""

import numpy as np

from pf_localization.geometry.se2 import FloatArray
from pf_localization.kernels import kernel
from pf_localization.maps.distance_field import FAR, ByteTable, DistanceField, Placement, place
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters

# Neighbouring beams share their errors, so a scan's log-likelihood is tempered: one that misses
# the map altogether costs this many nats, however many beams it has.
SCAN_GAIN = 100.0
MAX_BEAM_GAIN = 2.0  # nats; a scan with a handful of returns counts for less
MIN_RANDOM_WEIGHT = 0.01  # of z_hit: with no floor, one stray beam would veto a pose
BLOCK = 256  # particles scored together, their scratch arrays in the L1 cache


def scan_gain(beam_count: int) -> float:
    """The nats between a scan that fits fully and one that misses fully."""
    return min(SCAN_GAIN, MAX_BEAM_GAIN * beam_count)


def hit_width(parameters: Parameters, resolution: float) -> float:
    """`sigma_hit`, m, but never so narrow that it resolves the map's cells."""
    return max(parameters.sigma_hit, resolution)


def beam_density(miss: FloatArray, width: float, parameters: Parameters) -> FloatArray:
    """z_hit · c² / (r² + c²) + z_rand: a heavy-tailed hit, r m from the wall, or noise."""
    floor = max(parameters.z_rand, MIN_RANDOM_WEIGHT * parameters.z_hit)
    return parameters.z_hit * width**2 / (miss**2 + width**2) + floor


class LikelihoodField:
    """Scores poses from one table of costs, a byte a cell."""

    def __init__(self, field: DistanceField, parameters: Parameters) -> None:
        width = hit_width(parameters, field.resolution)
        cap = max(parameters.laser_likelihood_max_dist, 2 * field.resolution)
        miss = np.minimum(np.sqrt(np.arange(FAR + 1)) * field.resolution, cap)
        cost = -np.log(beam_density(miss, width, parameters))
        self.costs = field.mapped(np.rint(255 * (cost - cost[0]) / np.ptp(cost)).astype(np.uint8))
        self._placement = field.placement

    def log_likelihood(self, poses: FloatArray, scan: Scan) -> FloatArray:
        """log p(scan | pose) for (N, 3) poses: 0 at best, and -`scan_gain` at worst."""
        per_cost = -scan_gain(len(scan)) / (255 * max(len(scan), 1))
        return _score(self.costs, self._placement, poses, scan.beams, per_cost)


@kernel
def _score(
    costs: ByteTable, placement: Placement, poses: FloatArray, beams: FloatArray, per_cost: float
) -> FloatArray:
    scores = np.empty(len(poses))
    flat = costs.reshape(costs.size)
    width = np.int32(costs.shape[1])
    zero = np.float32(0)
    right, top = np.float32(costs.shape[1] - 2), np.float32(costs.shape[0] - 2)
    xs, ys = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    coss, sins = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    totals = np.empty(BLOCK, np.int32)
    cells = np.empty((4, BLOCK), np.uint32)
    for first in range(0, len(poses), BLOCK):
        block = poses[first : first + BLOCK]
        size = len(block)
        for i in range(size):
            pose = (block[i, 0], block[i, 1], block[i, 2])
            xs[i], ys[i], coss[i], sins[i] = place(placement, pose)
            totals[i] = 0
        # Two passes: the cell indices, with no branch so that they vectorise; then the gather.
        for beam in range(len(beams)):
            end_x, end_y = np.float32(beams[beam, 0]), np.float32(beams[beam, 1])
            slot = beam & 3
            for i in range(size):
                x = xs[i] + coss[i] * end_x - sins[i] * end_y
                y = ys[i] + sins[i] * end_x + coss[i] * end_y
                x = x if x > zero else zero
                y = y if y > zero else zero
                column, row = np.int32(x if x < right else right), np.int32(y if y < top else top)
                cells[slot, i] = np.int32(row * width) + column
            if slot == 3:
                for i in range(size):
                    pair = flat[cells[0, i]] + flat[cells[1, i]]
                    totals[i] += pair + flat[cells[2, i]] + flat[cells[3, i]]
            elif beam >= len(beams) & ~3:
                for i in range(size):
                    totals[i] += flat[cells[slot, i]]
        for i in range(size):
            scores[first + i] = totals[i] * per_cost
    return scores
