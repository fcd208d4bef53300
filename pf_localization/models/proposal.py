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
    between,
    dot,
    exp,
    invert_symmetric,
    minus,
    plus,
    read,
    rotate_symmetric,
    rows,
    times,
    write,
)
from pf_localization.kernels import helper, kernel
from pf_localization.models.motion import (
    SHARE,
    SIGMA,
    Motion,
    apply_steps,
    draw_step,
    mean_of,
    white_noise,
)
from pf_localization.smc.sampling import WORD_RANGE, normal_quantiles, random_words

PRIOR_SHARE = 0.15  # bounds every weight, in case a match is wrong
UNREACHABLE = 1e-30  # a Z below this: no match is near, and the particle follows its prior
HEIGHT, START_YAW = 3, 4  # columns of the peaks' table, after the pose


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
    steps, q_over_p = _draw(
        poses, motion.components, table, informations, words, normal_quantiles()
    )
    return apply_steps(poses, steps), -np.log(q_over_p)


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
    """Flattened steps, and q / p for each. All is in the frame where a particle's step starts."""
    count, ways, flat = len(poses), len(components), poses.reshape(poses.size)
    terms = len(peaks) * ways  # one for each peak j and motion component k
    covariances, roots = np.empty((terms, 3, 3)), np.empty((terms, 3, 3))
    to_peaks, masses, z = (
        np.empty((len(peaks), 3 * count)),
        np.empty((terms, count)),
        np.zeros(count),
    )
    for j in range(len(peaks)):
        rotate_symmetric(informations[j], -peaks[j, START_YAW])
        information, peak, to_peak = rows(informations[j]), read(peaks[j], 0), to_peaks[j]
        for row in range(count):
            write(to_peak, row, between(read(flat, row), peak))
        for k in range(ways):
            term = j * ways + k
            narrowing = _fuse(components, k, informations[j], covariances[term], roots[term])
            height = peaks[j, HEIGHT] * components[k, SHARE] * narrowing
            covariance, mean, mass = rows(covariances[term]), mean_of(components, k), masses[term]
            for row in range(count):
                gap = minus(read(to_peak, row), mean)
                pull = times(information, gap)
                mass[row] = height * exp(-0.5 * dot(pull, minus(gap, times(covariance, pull))))
                z[row] += mass[row]

    steps = np.empty(3 * count)
    for row in range(count):
        prior_share = PRIOR_SHARE if z[row] > UNREACHABLE else 1.0
        pick, white = (words[row, 3] + 0.5) / WORD_RANGE, white_noise(words, row, normal)
        if pick < prior_share:
            write(steps, row, draw_step(components, pick / prior_share, white))
            continue
        pick, term = (pick - prior_share) / (1 - prior_share) * z[row], 0
        while term < terms - 1 and pick >= masses[term, row]:
            pick -= masses[term, row]
            term += 1
        j, mean = term // ways, mean_of(components, term % ways)
        pull = times(rows(informations[j]), minus(read(to_peaks[j], row), mean))
        centre = plus(mean, times(rows(covariances[term]), pull))
        write(steps, row, plus(centre, times(rows(roots[term]), white)))

    ratios = np.zeros(count)
    for j in range(len(peaks)):
        information, height, to_peak = rows(informations[j]), peaks[j, HEIGHT], to_peaks[j]
        for row in range(count):
            gap = minus(read(steps, row), read(to_peak, row))
            ratios[row] += height * exp(-0.5 * dot(gap, times(information, gap)))
    for row in range(count):
        matched = PRIOR_SHARE + (1 - PRIOR_SHARE) * ratios[row] / z[row]
        ratios[row] = matched if z[row] > UNREACHABLE else 1.0
    return steps, ratios
