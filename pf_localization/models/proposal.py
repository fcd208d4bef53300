"""The scan-matched proposal q(x | x', z).

Matching the scan gives g(x), a Gaussian (or a few) that stands in for the likelihood. Each
particle is drawn from its own motion prior fused with it, and now and then from the prior alone:

    q = PRIOR_SHARE · p(x | x') + (1 - PRIOR_SHARE) · p(x | x') · g(x) / Z(x')

where Z(x') = ∫ p(x | x') g(x) dx is known in closed form. So p / q needs only g and Z.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import (
    dot,
    invert_symmetric,
    move,
    rotate_symmetric,
    step_between,
    times,
    wrap,
)
from pf_localization.kernels import helper, kernel
from pf_localization.models.motion import MEAN, SHARE, SIGMA, Motion, draw_step, surprise
from pf_localization.smc.sampling import (
    QUANTILE_SHIFT,
    WORD_RANGE,
    normal_quantiles,
    random_words,
)

PRIOR_SHARE = 0.15  # bounds every weight, in case a match is wrong
UNREACHABLE = 1e-100  # a Z below this: no match is near, and the particle follows its prior


class Peak(NamedTuple):
    """One Gaussian term of g."""

    pose: Pose
    information: FloatArray  # (3, 3) in the map frame; may be singular
    log_height: float  # the log-likelihood at the pose
    start_yaw: float  # the heading, before the step, of the particles that lead here


def draw_near_peaks(
    poses: FloatArray, motion: Motion, peaks: Sequence[Peak], rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Draw x ~ q for each x' in (N, 3) `poses`. Returns the draws and log p/q for each."""
    top = max(peak.log_height for peak in peaks)
    table = np.array([(*p.pose, math.exp(p.log_height - top), p.start_yaw) for p in peaks])
    informations = np.array([peak.information for peak in peaks])
    words = random_words(rng, len(poses))
    return _draw(poses, motion.components, table, informations, words, normal_quantiles())


@helper
def _fuse(
    components: FloatArray,
    k: int,
    information: FloatArray,
    covariance: FloatArray,
    root: FloatArray,
) -> float:
    """Fill in S = (Q⁻¹ + Λ)⁻¹ and its Cholesky factor; return √(det S / det Q)."""
    volume = 1.0
    for i in range(3):
        for j in range(3):
            covariance[i, j], root[i, j] = information[i, j], 0.0
        sigma = components[k, SIGMA + i]
        covariance[i, i] += 1 / (sigma * sigma)
        volume *= sigma
    determinant = invert_symmetric(covariance)
    for i in range(3):
        for j in range(i + 1):
            rest = covariance[i, j]
            for n in range(j):
                rest -= root[i, n] * root[j, n]
            root[i, j] = math.sqrt(max(rest, 1e-18)) if i == j else rest / root[j, j]
    return 1 / (math.sqrt(determinant) * volume)


@kernel
def _draw(
    poses: FloatArray,
    components: FloatArray,
    peaks: FloatArray,
    informations: FloatArray,
    words: NDArray[np.uint16],
    normal: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    # One term for each peak j and motion component k, all in the frame where the step starts.
    ways = len(components)
    terms = len(peaks) * ways
    covariances, roots = np.empty((terms, 3, 3)), np.empty((terms, 3, 3))
    heights, masses, shifts = np.empty(terms), np.empty(terms), np.empty((terms, 3))
    for j in range(len(peaks)):
        rotate_symmetric(informations[j], -peaks[j, 4])
        for k in range(ways):
            term = j * ways + k
            narrowing = _fuse(components, k, informations[j], covariances[term], roots[term])
            heights[term] = peaks[j, 3] * components[k, SHARE] * narrowing

    moved, log_ratios = np.empty((len(poses), 3)), np.empty(len(poses))
    for row in range(len(poses)):
        z = 0.0
        for j in range(len(peaks)):
            to_peak = step_between(poses, row, peaks, j)
            for k in range(ways):
                term = j * ways + k
                gap = surprise(components, k, to_peak)
                pull = times(informations[j], gap)
                shift = times(covariances[term], pull)
                shifts[term, 0], shifts[term, 1], shifts[term, 2] = shift
                masses[term] = heights[term] * math.exp(-0.5 * (dot(pull, gap) - dot(pull, shift)))
                z += masses[term]

        prior_share = PRIOR_SHARE if z > UNREACHABLE else 1.0
        pick = (words[row, 3] + 0.5) / WORD_RANGE
        if pick < prior_share:
            step = draw_step(components, pick / prior_share, words, row, normal)
        else:
            pick = (pick - prior_share) / (1 - prior_share) * z
            term = 0
            while term < terms - 1 and pick >= masses[term]:
                pick -= masses[term]
                term += 1
            white = (
                normal[words[row, 0] >> QUANTILE_SHIFT],
                normal[words[row, 1] >> QUANTILE_SHIFT],
                normal[words[row, 2] >> QUANTILE_SHIFT],
            )
            noise, k = times(roots[term], white), term % ways
            step = (
                components[k, MEAN] + shifts[term, 0] + noise[0],
                components[k, MEAN + 1] + shifts[term, 1] + noise[1],
                components[k, MEAN + 2] + shifts[term, 2] + noise[2],
            )
        move(poses, row, step, moved)

        g = 0.0
        for j in range(len(peaks)):
            to_peak = step_between(poses, row, peaks, j)
            gap = (step[0] - to_peak[0], step[1] - to_peak[1], wrap(step[2] - to_peak[2]))
            g += peaks[j, 3] * math.exp(-0.5 * dot(gap, times(informations[j], gap)))
        log_ratios[row] = -math.log(prior_share + (1 - prior_share) * g / max(z, UNREACHABLE))
    return moved, log_ratios
