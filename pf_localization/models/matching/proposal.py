"""The proposals q that particles are drawn from: the motion prior, and the scan-matched one.

Matching the scan gives g(x), a Gaussian (or a few) that stands in for the likelihood. Each
particle is drawn from its own motion prior fused with it, and now and then from the prior alone:

    q = PRIOR_SHARE · p(x | x') + (1 - PRIOR_SHARE) · p(x | x') · g(x) / Z(x')

where Z(x') = ∫ p(x | x') g(x) dx is known in closed form. So p / q needs only g and Z.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.matrices import (
    added,
    determinant,
    inverse,
    rotated,
    rows,
    store,
    times,
)
from pf_localization.geometry.se2 import FloatArray
from pf_localization.geometry.se2_kernels import between, dot, minus, plus, read, write
from pf_localization.kernels import exp, kernel
from pf_localization.models.matching.scan_matching import Match
from pf_localization.models.motion.mixture import (
    COLUMNS,
    SHARE,
    Motion,
    apply_steps,
    covariance_of,
    draw_step,
    mean_of,
    set_component,
    take_roots,
    white_noise,
)
from pf_localization.smc.sampling import WORD_RANGE, normal_quantiles, random_words

PRIOR_SHARE = 0.15  # bounds every weight, in case a match is wrong
SOFTENING = 0.5  # of a match's information: g must be wider than the likelihood
HEIGHT = 3  # a peak is a row: its pose, and this


class MotionPrior:
    """q = p(x | x'), so p / q = 1."""

    def __init__(self, motion: Motion, rng: np.random.Generator) -> None:
        self._motion, self._rng = motion, rng

    def __call__(self, poses: FloatArray) -> tuple[FloatArray, float]:
        return self._motion.sample(poses, self._rng), 0.0


class ScanMatchedProposal:
    """For one update of one mode: g has a term for each of the scan's matches.

    Args:
        gain: The nats between a match with full support and one with none.
        yaw: The mode's heading before the step.
    """

    def __init__(
        self,
        matches: Sequence[Match],
        gain: float,
        yaw: float,
        motion: Motion,
        rng: np.random.Generator,
    ) -> None:
        top = max(match.support for match in matches)
        self._peaks = np.array([(*m.pose, math.exp(gain * (m.support - top))) for m in matches])
        self._informations = np.array([match.information for match in matches])
        self._yaw, self._motion, self._rng = yaw, motion, rng

    def __call__(self, poses: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Draw x ~ q for each x' in (N, 3) `poses`. Returns the draws, and log p/q for each."""
        g = (self._peaks, self._informations, self._yaw)
        noise = (random_words(self._rng, len(poses)), normal_quantiles())
        drawn, p_over_q = _draw(poses, self._motion.components, *g, *noise)
        return drawn, np.log(p_over_q)


@kernel
def _draw(
    poses: FloatArray,
    components: FloatArray,
    peaks: FloatArray,
    informations: FloatArray,
    yaw: float,
    words: NDArray[np.uint16],
    normal: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """The draws, and p / q for each. The work is in the frame where a particle's step starts."""
    count, ways, flat = len(poses), len(components), poses.reshape(poses.size)
    terms = len(peaks) * ways  # one for each peak j and motion component k
    prior, fused, roots = (
        np.empty((ways, COLUMNS)),
        np.empty((terms, COLUMNS)),
        np.empty((terms, COLUMNS)),
    )
    softened, to_peaks = np.empty(informations.shape), np.empty((len(peaks), 3 * count))
    masses, z = np.empty((terms, count)), np.zeros(count)
    take_roots(components, prior)
    for j in range(len(peaks)):
        information = rotated(rows(informations[j]), -yaw)
        information = added(information, information, SOFTENING - 1)
        store(information, softened[j])
        peak, to_peak = read(peaks[j], 0), to_peaks[j]
        for row in range(count):
            write(to_peak, row, between(read(flat, row), peak))
        for k in range(ways):
            noise, mean, mass = (
                covariance_of(components, k),
                mean_of(components, k),
                masses[j * ways + k],
            )
            covariance = inverse(added(inverse(noise), information, 1.0))
            set_component(fused, j * ways + k, 1.0, mean, covariance)
            narrowing = math.sqrt(determinant(covariance) / determinant(noise))
            height = peaks[j, HEIGHT] * prior[k, SHARE] * narrowing
            for row in range(count):
                gap = minus(read(to_peak, row), mean)
                pull = times(information, gap)
                mass[row] = height * exp(-0.5 * dot(pull, minus(gap, times(covariance, pull))))
                z[row] += mass[row]
    take_roots(fused, roots)

    steps, unreachable = np.empty(3 * count), 1e-30  # with a Z below that, q is the prior
    for row in range(count):
        prior_share = PRIOR_SHARE if z[row] > unreachable else 1.0
        pick, white = (words[row, 3] + 0.5) / WORD_RANGE, white_noise(words, row, normal)
        if pick < prior_share:
            write(steps, row, draw_step(prior, pick / prior_share, white))
            continue
        pick, term = (pick - prior_share) / (1 - prior_share) * z[row], 0
        while term < terms - 1 and pick >= masses[term, row]:
            pick -= masses[term, row]
            term += 1
        j, mean = int(np.uint32(term) // np.uint32(ways)), mean_of(fused, term)
        pull = times(rows(softened[j]), minus(read(to_peaks[j], row), mean))
        centre = plus(mean, times(covariance_of(fused, term), pull))
        write(steps, row, plus(centre, times(covariance_of(roots, term), white)))

    ratios = np.zeros(count)
    for j in range(len(peaks)):
        information, height, to_peak = rows(softened[j]), peaks[j, HEIGHT], to_peaks[j]
        for row in range(count):
            gap = minus(read(steps, row), read(to_peak, row))
            ratios[row] += height * exp(-0.5 * dot(gap, times(information, gap)))
    for row in range(count):
        matched = PRIOR_SHARE + (1 - PRIOR_SHARE) * ratios[row] / z[row]
        ratios[row] = 1 / matched if z[row] > unreachable else 1.0
    apply_steps(flat, steps)
    return steps.reshape(poses.shape), ratios
