"""p(z | x) from how near each beam ends to a wall (Probabilistic Robotics, section 6.4)."""

from typing import Protocol

import numpy as np

from pf_localization.geometry.se2 import FloatArray
from pf_localization.geometry.se2_kernels import read
from pf_localization.kernels import kernel
from pf_localization.maps.distance_field import FAR, ByteTable, DistanceField, Placement, place
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters

# Neighbouring beams share their errors, so a scan's log-likelihood is tempered: one that misses
# the map altogether costs this many nats, however many beams it has.
SCAN_GAIN = 100.0
MAX_BEAM_GAIN = 1.25  # nats; a scan with a handful of returns counts for less
MIN_RANDOM_WEIGHT = 0.01  # of z_hit: with no floor, one stray beam would veto a pose
BLOCK, GROUP = 256, 8  # particles and beams scored together, their scratch in the L1 cache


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


class SensorModel(Protocol):
    """What weighs the particles."""

    def log_likelihood(self, poses: FloatArray, scan: Scan) -> FloatArray:
        """log p(scan | pose), up to a constant, for (N, 3) poses of the base in the map."""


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
    flat, flat_poses = costs.reshape(costs.size), poses.reshape(poses.size)
    width = np.int32(costs.shape[1])
    zero = np.float32(0)
    right, top = np.float32(costs.shape[1] - 2), np.float32(costs.shape[0] - 2)
    xs, ys = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    coss, sins = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    totals, cells = np.empty(BLOCK, np.int32), np.empty(GROUP * BLOCK, np.uint32)
    padding = -len(beams) % GROUP  # beams that fill the last group, and all end in cell 0
    for first in range(0, len(poses), BLOCK):
        size = min(BLOCK, len(poses) - first)
        for i in range(size):
            xs[i], ys[i], coss[i], sins[i] = place(placement, read(flat_poses, first + i))
            totals[i] = -padding * flat[0]
        # Two passes: the cell indices, with no branch so that they vectorise; then the gather.
        for beam in range(len(beams) + padding):
            slot = beam % GROUP * BLOCK
            if beam < len(beams):
                end_x, end_y = np.float32(beams[beam, 0]), np.float32(beams[beam, 1])
                for i in range(size):
                    x = xs[i] + coss[i] * end_x - sins[i] * end_y
                    y = ys[i] + sins[i] * end_x + coss[i] * end_y
                    x, y = x if x > zero else zero, y if y > zero else zero
                    x, y = x if x < right else right, y if y < top else top
                    cells[np.uint64(slot + i)] = np.int32(np.int32(y) * width) + np.int32(x)
            else:
                for i in range(size):
                    cells[np.uint64(slot + i)] = 0
            if beam % GROUP == GROUP - 1:
                for i in range(size):
                    total = 0
                    for member in range(GROUP):
                        total += flat[cells[member * BLOCK + i]]
                    totals[i] += total
        for i in range(size):
            scores[np.uint64(first + i)] = totals[i] * per_cost
    return scores
