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

from pf_localization.geometry.se2 import FloatArray, is_near
from pf_localization.geometry.se2_kernels import (
    between,
    dot,
    invert_symmetric,
    minus,
    plus,
    read,
    rotate_symmetric,
    rows,
    times,
    write,
)
from pf_localization.kernels import exp, helper, kernel
from pf_localization.models.likelihood_field import scan_gain
from pf_localization.models.local_search import LocalSearch
from pf_localization.models.modes import Mode
from pf_localization.models.motion import (
    SHARE,
    SIGMA,
    Motion,
    apply_steps,
    draw_step,
    mean_of,
    white_noise,
)
from pf_localization.models.scan import Scan
from pf_localization.models.scan_matching import Match
from pf_localization.smc.sampling import WORD_RANGE, normal_quantiles, random_words

PRIOR_SHARE = 0.15  # bounds every weight, in case a match is wrong
UNREACHABLE = 1e-30  # a Z below this: no match is near, and the particle follows its prior
SOFTENING = 0.5  # of a match's information: g must be wider than the likelihood
SAME_PEAK = (0.03, 0.01)  # m, rad
TRUSTED_SUPPORT, MIN_TRUST = 0.8, 0.02
WIDE_CLOUD = 0.1  # m
NARROWING = 30.0  # times that such a cloud's variance exceeds what the scan leaves
# A peak is a row: its pose, its height, and the heading from which its mode's step starts.
HEIGHT, START_YAW = 3, 4


class MotionPrior:
    """q = p(x | x'), so p / q = 1."""

    def __init__(self, motion: Motion, rng: np.random.Generator) -> None:
        self._motion, self._rng = motion, rng

    def __call__(self, poses: FloatArray) -> tuple[FloatArray, float]:
        return self._motion.sample(poses, self._rng), 0.0


class ScanMatchedProposal:
    """For one update: g has a term for each place near a mode where the scan fits."""

    def __init__(
        self,
        search: LocalSearch,
        modes: Sequence[Mode],
        motion: Motion,
        scan: Scan,
        rng: np.random.Generator,
    ) -> None:
        found: list[tuple[Match, float]] = []
        for mode in modes:
            for match in search.matches(mode.pose, mode.covariance, motion, scan):
                if not any(is_near(match.pose, known.pose, *SAME_PEAK) for known, _ in found):
                    found.append((match, mode.pose[2]))
        # Where even the best pose leaves much unexplained, the map is out of date or hidden, and
        # what does match may do so by chance. Then the scan counts for less against odometry.
        top = max(match.support for match, _ in found)
        self.trust = min(max((top / TRUSTED_SUPPORT) ** 3, MIN_TRUST), 1.0)
        self.trust *= scan.richness**2  # one person is easily mistaken for one post
        gain = self.trust * scan_gain(len(scan))
        self._peaks = np.array(
            [(*m.pose, math.exp(gain * (m.support - top)), yaw) for m, yaw in found]
        )
        self._informations = np.array([m.information for m, _ in found]) * (SOFTENING * self.trust)
        self._motion, self._rng = motion, rng

    def __call__(self, poses: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Draw x ~ q for each x' in (N, 3) `poses`. Returns the draws, and log p/q for each."""
        words, informations = random_words(self._rng, len(poses)), self._informations.copy()
        steps, q_over_p = _draw(
            poses, self._motion.components, self._peaks, informations, words, normal_quantiles()
        )
        self._last_draw = (poses, apply_steps(poses, steps))
        return self._last_draw[1], -np.log(q_over_p)

    def responsibilities(self) -> FloatArray:
        """(N, K): how probable each way of moving is, for each particle of the last draw."""
        return self._motion.responsibilities(*self._last_draw)

    def narrows(self, covariance: FloatArray) -> bool:
        """Whether the scan pins a direction in which a cloud is wide, as after a blind stretch."""
        if covariance[0, 0] + covariance[1, 1] < WIDE_CLOUD**2:
            return False
        return bool(np.vdot(self._informations[0, :2, :2], covariance[:2, :2]) > NARROWING)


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
