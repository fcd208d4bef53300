"""The separate places that a particle cloud holds, each with its own mean and covariance."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import TAU, cos_sin, minus, read, wrap
from pf_localization.kernels import helper, kernel
from pf_localization.smc.particles import Particles

BIN_SIZE = 0.5  # m
HEADING_BINS = 32
NEGLIGIBLE = 0.02  # of the average weight: such particles join no mode
_ROW, _COLUMN = 1 << 34, 1 << 6  # a bin's key is row · _ROW + column · _COLUMN + heading
_MIDDLE = 1 << 27  # the row and column of the first particle


class Mode(NamedTuple):
    weight: float
    pose: Pose
    covariance: FloatArray  # (3, 3) over x, y, yaw


def heaviest_mode(particles: Particles) -> tuple[Mode, int]:
    """The heaviest group of touching bins, and how many bins of all hold weight."""
    labels, mode_weights, bin_count = _cluster(particles.states, particles.weights)
    heaviest = int(mode_weights.argmax()) if len(mode_weights) > 1 else 0
    return Mode(*_moments(particles.states, particles.weights, labels, heaviest)), bin_count


@helper
def _slot(keys: NDArray[np.int64], key: int) -> np.uint64:
    """Where a key is, or belongs, in an open hash table whose empty slots hold 0."""
    mask = len(keys) - 1
    slot = np.uint64(((key * 0x2545F4914F6CDD1D) >> 38) & mask)
    while keys[slot] != key and keys[slot] != 0:
        slot = np.uint64((np.int64(slot) + 1) & mask)
    return slot


@kernel
def _cluster(poses: FloatArray, weights: FloatArray) -> tuple[NDArray[np.int32], FloatArray, int]:
    """Each particle's mode or -1, the modes' weights if several, and the bin count."""
    flat, least = poses.reshape(poses.size), NEGLIGIBLE / len(poses)
    first, held, reach = read(flat, 0), 0, 0
    bin_keys = np.empty(len(poses), np.int64)  # each particle's at first; then each bin's
    for i in range(len(poses)):
        # Bins are centred on the first particle. Offsets make truncating round down.
        x, y, turn = minus(read(flat, i), first)
        column, row = int(x / BIN_SIZE + _MIDDLE + 0.5), int(y / BIN_SIZE + _MIDDLE + 0.5)
        heading = int((turn / TAU + 1) * HEADING_BINS + 0.5) & (HEADING_BINS - 1)
        bin_keys[i] = row * _ROW + column * _COLUMN + heading
        held += weights[i] > least
        reach = max(reach, abs(column - _MIDDLE), abs(row - _MIDDLE))
    # A converged cloud spans few bins, and its table should be as small.
    held = min(held, (2 * reach + 1) ** 2 * HEADING_BINS) if reach < 1000 else held
    size = 16
    while size < 2 * held:
        size *= 2
    keys, bin_in_slot = np.zeros(size, np.int64), np.empty(size, np.int32)
    labels = np.empty(len(poses), np.int32)
    bins = 0
    for i in range(len(poses)):
        if not weights[i] > least:
            labels[i] = -1
            continue
        key = bin_keys[i]
        slot = _slot(keys, key)
        if keys[slot] == 0:
            keys[slot], bin_in_slot[slot] = key, bins
            bin_keys[bins] = key
            bins += 1
        labels[i] = bin_in_slot[slot]

    # Flood each mode from one of its bins. Headings wrap round.
    mode_of, stack = np.zeros(bins, np.int64), np.empty(bins, np.int64)  # modes count from 1
    modes = 0
    for seed in range(bins):
        if mode_of[seed]:
            continue
        modes += 1
        mode_of[seed], stack[0], depth = modes, seed, 1
        while depth:
            depth -= 1
            heading = bin_keys[stack[depth]] % _COLUMN
            position = bin_keys[stack[depth]] - heading
            for near in range(27):
                key = position + (near // 9 - 1) * _ROW + (near // 3 % 3 - 1) * _COLUMN
                slot = _slot(keys, key + (heading + near % 3 - 1) % HEADING_BINS)
                if keys[slot] and not mode_of[bin_in_slot[slot]]:
                    mode_of[bin_in_slot[slot]], stack[depth] = modes, bin_in_slot[slot]
                    depth += 1
    mode_weights = np.zeros(modes)
    if modes == 1:
        for i in range(len(poses)):
            labels[i] = min(labels[i], 0)
    else:
        for i in range(len(poses)):
            if labels[i] >= 0:
                labels[i] = mode_of[labels[i]] - 1
                mode_weights[labels[i]] += weights[i]
    return labels, mode_weights, bins


@kernel
def _moments(
    poses: FloatArray, weights: FloatArray, labels: NDArray[np.int32], mode: int
) -> tuple[float, Pose, FloatArray]:
    """Monte Carlo expectations over one mode: its weight, mean (circular in yaw), covariance."""
    first = 0
    while labels[first] != mode:
        first += 1
    flat = poses.reshape(poses.size)
    x0, y0, yaw0 = read(flat, first)  # small sums round less
    total = sx = sy = sa = sc = ss = xx = xy = xa = yy = ya = aa = 0.0
    for i in range(len(poses)):
        w = weights[i] * (labels[i] == mode)
        x, y, a = minus(read(flat, i), (x0, y0, yaw0))
        cos, sin = cos_sin(a)
        total, sc, ss = total + w, sc + w * cos, ss + w * sin
        sx, sy, sa = sx + w * x, sy + w * y, sa + w * a
        xx, xy, xa = xx + w * x * x, xy + w * x * y, xa + w * x * a
        yy, ya, aa = yy + w * y * y, ya + w * y * a, aa + w * a * a
    x, y, a = sx / total, sy / total, sa / total
    covariance = np.empty((3, 3))
    covariance[0, 0], covariance[1, 1] = xx / total - x * x, yy / total - y * y
    covariance[2, 2] = aa / total - a * a
    covariance[0, 1] = covariance[1, 0] = xy / total - x * y
    covariance[0, 2] = covariance[2, 0] = xa / total - x * a
    covariance[1, 2] = covariance[2, 1] = ya / total - y * a
    return total, (x0 + x, y0 + y, wrap(yaw0 + math.atan2(ss, sc))), covariance
