"""p(x | x', u): noise on the SE(2) increment that odometry reports."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import FloatArray, Pose
from pf_localization.geometry.se2_kernels import (
    TAU,
    between,
    compose,
    dot,
    minus,
    plus,
    read,
    write,
)
from pf_localization.kernels import exp, helper, kernel
from pf_localization.parameters import OMNIDIRECTIONAL, Parameters
from pf_localization.smc.sampling import (
    QUANTILE_SHIFT,
    WORD_RANGE,
    normal_quantiles,
    random_words,
)

# AMCL's variances grow with the square of a step, so they depend on how often it updates. Ours
# grow linearly, and agree with AMCL's at its default update thresholds.
REFERENCE_DISTANCE = 0.25  # m
REFERENCE_TURN = 0.2  # rad
SIDE_SLIP = 0.5  # a differential robot's sideways variance, as a share of its forward one
DRIFT_PER_SECOND = (0.02**2, 0.015**2)  # m², rad²: what odometry misses, such as late stamps
MIN_SECONDS, MAX_SECONDS = 0.02, 1.0  # of that drift in one step

# The ways in which a step comes about: as reported, with a slip or burst, backwards, and with
# the robot pushed or carried.
USUAL_SHARES = np.array([0.9, 0.09945, 0.00005, 0.0005])
SLIP_WIDTH = 4.0
# A robot that is pushed or carried keeps the speed that odometry has been missing, give or take:
CARRY_SPEED = (0.4, 0.4)  # m/s, rad/s
CARRY_SECONDS = 0.15  # of a step, at most
STANDING = 0.03  # m/s; wheels slower than this may be off the ground
LIFTED_SHARE, LIFTED_SPEED = 0.1, 1.2  # then: the least share of carrying, and its m/s
HABIT_RATE = 0.002  # per step: a way that this odometry has shown before stays likelier
MEMORY = 0.7  # how much of a way's last posterior share carries over to the next step

SHARE, MEAN, SIGMA = 0, 1, 4  # columns of a component


@dataclass(frozen=True, eq=False)
class Motion:
    """The distribution of one step: a mixture of Gaussians, in the frame where it starts."""

    components: FloatArray  # rows of (share, mean x, y, yaw, sigma x, y, yaw); the first is usual

    def sample(self, poses: FloatArray, rng: np.random.Generator) -> FloatArray:
        """One draw of x for each x' in (N, 3) `poses`."""
        return apply_steps(
            poses, _draw_steps(self.components, random_words(rng, len(poses)), normal_quantiles())
        )

    def log_density(self, before: FloatArray, after: FloatArray) -> FloatArray:
        """log p(x | x') for each pair of rows."""
        return np.log(_densities(self.components, before, after).sum(axis=0))

    def responsibilities(self, before: FloatArray, after: FloatArray) -> FloatArray:
        """(N, K): how probable each component is as the cause of each step."""
        densities = _densities(self.components, before, after)
        return (densities / densities.sum(axis=0)).T


def is_standing(distance: float, seconds: float) -> bool:
    """Whether wheels that report `distance` m stand still."""
    return distance < STANDING * min(seconds, MAX_SECONDS)


class MotionModel:
    """Turns odometry into a `Motion`, and learns which way the odometry is going wrong."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self._shares = self._habits = USUAL_SHARES
        self._carry = (0.0, 0.0)  # m/s in the base frame that odometry has been missing

    def variances(self, step: Pose, seconds: float) -> Pose:
        """Of a usual step: forward, sideways and turn."""
        p = self.parameters
        driven = math.hypot(step[0], step[1]) * REFERENCE_DISTANCE
        turned = abs(step[2]) * REFERENCE_TURN
        seconds = min(max(seconds, MIN_SECONDS), MAX_SECONDS)
        turn = p.alpha1 * turned + p.alpha2 * driven + DRIFT_PER_SECOND[1] * seconds
        anywhere = p.alpha4 * turned + DRIFT_PER_SECOND[0] * seconds
        side_alpha = p.alpha5 if p.robot_model_type in OMNIDIRECTIONAL else SIDE_SLIP * p.alpha3
        # An error in heading, gathered along the step, bends it too.
        forward = anywhere + p.alpha3 * driven + turn * step[1] ** 2 / 3
        sideways = anywhere + side_alpha * driven + turn * step[0] ** 2 / 3
        return forward, sideways, turn

    def predict(self, step: Pose, seconds: float) -> Motion:
        """The true step's distribution, when odometry reports `step` over `seconds`."""
        x, y, yaw = step
        forward, side, turn = map(math.sqrt, self.variances(step, seconds))
        usual, slipped, backwards, carried = self._shares.tolist()
        wide = SLIP_WIDTH
        lasting = min(seconds, CARRY_SECONDS)
        push, spin = CARRY_SPEED[0] * lasting, CARRY_SPEED[1] * lasting
        carried_x, carried_y = x + self._carry[0] * lasting, y + self._carry[1] * lasting
        if is_standing(math.hypot(x, y), seconds):
            push = LIFTED_SPEED * lasting
            scale = min((1 - LIFTED_SHARE) / (1 - carried), 1.0)
            usual, slipped, backwards = scale * usual, scale * slipped, scale * backwards
            carried = max(carried, LIFTED_SHARE)
        rows = (
            (usual, x, y, yaw, forward, side, turn),
            (slipped, x, y, yaw, wide * forward, wide * side, min(wide * turn, math.pi / 2)),
            (backwards, -x, -y, yaw, forward, side, turn),
            (carried, carried_x, carried_y, yaw, forward + push, side + push, turn + spin),
        )
        return Motion(np.array(rows))

    def learn(self, posterior_shares: FloatArray, missed: Pose, seconds: float) -> None:
        """Slipping, reversing and being carried last a while: expect more of what a step showed.

        Args:
            missed: The estimated step less the reported one.
        """
        self._habits = self._habits + HABIT_RATE * (posterior_shares - self._habits)
        usual = (self._habits + 9 * USUAL_SHARES) / 10
        self._shares = MEMORY * posterior_shares + (1 - MEMORY) * usual
        rate = 0.5 / max(seconds, 0.05)
        self._carry = (self._carry[0] / 2 + rate * missed[0], self._carry[1] / 2 + rate * missed[1])


@helper
def mean_of(components: FloatArray, k: int) -> Pose:
    return components[k, MEAN], components[k, MEAN + 1], components[k, MEAN + 2]


@helper
def white_noise(words: NDArray[np.uint16], row: int, normal: FloatArray) -> Pose:
    """Three standard normal numbers, from the first three of a row's words."""
    return (
        normal[words[row, 0] >> QUANTILE_SHIFT],
        normal[words[row, 1] >> QUANTILE_SHIFT],
        normal[words[row, 2] >> QUANTILE_SHIFT],
    )


@helper
def draw_step(components: FloatArray, pick: float, white: Pose) -> Pose:
    """A step from the component that the uniform number `pick` selects."""
    k = 0
    while pick >= components[k, SHARE] and k < len(components) - 1:
        pick -= components[k, SHARE]
        k += 1
    sx, sy, syaw = components[k, SIGMA], components[k, SIGMA + 1], components[k, SIGMA + 2]
    return plus(mean_of(components, k), (sx * white[0], sy * white[1], syaw * white[2]))


@kernel
def apply_steps(poses: FloatArray, steps: FloatArray) -> FloatArray:
    """Overwrite each flattened step with pose ⊕ step, and return them as (N, 3)."""
    flat = poses.reshape(poses.size)
    for row in range(len(poses)):
        write(steps, row, compose(read(flat, row), read(steps, row)))
    return steps.reshape(poses.shape)


@kernel
def _draw_steps(
    components: FloatArray, words: NDArray[np.uint16], normal: FloatArray
) -> FloatArray:
    steps = np.empty(3 * len(words))
    for row in range(len(words)):
        white = white_noise(words, row, normal)
        write(steps, row, draw_step(components, words[row, 3] / WORD_RANGE, white))
    return steps


@kernel
def _densities(components: FloatArray, before: FloatArray, after: FloatArray) -> FloatArray:
    """(K, N): each component's share times its density, for each step."""
    starts, ends = before.reshape(before.size), after.reshape(after.size)
    densities = np.empty((len(components), len(before)))
    for k in range(len(components)):
        mean = mean_of(components, k)
        sx, sy, syaw = components[k, SIGMA], components[k, SIGMA + 1], components[k, SIGMA + 2]
        peak = components[k, SHARE] / (TAU * math.sqrt(TAU) * sx * sy * syaw)
        for row in range(len(before)):
            dx, dy, dyaw = minus(between(read(starts, row), read(ends, row)), mean)
            z = (dx / sx, dy / sy, dyaw / syaw)
            densities[k, row] = peak * exp(-0.5 * dot(z, z))
    return densities
