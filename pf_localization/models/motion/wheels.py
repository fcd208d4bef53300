"""Noise on the step that odometry reports."""

import math

from pf_localization.geometry.se2 import Pose
from pf_localization.models.motion.mixture import Motion
from pf_localization.parameters import OMNIDIRECTIONAL, Parameters

# AMCL's variances grow with the square of a step, so they depend on how often it updates. Ours
# grow linearly, and agree with AMCL's at its default update thresholds.
REFERENCE_DISTANCE, REFERENCE_TURN = 0.25, 0.2  # m, rad
SIDE_SLIP = 0.5  # a differential robot's sideways variance, as a share of its forward one
DRIFT_PER_SECOND = (0.02**2, 0.015**2)  # m², rad²: what odometry misses, such as late stamps
MOVING = 0.1  # m/s or rad/s; slower wheels drift less, down to a hundredth of that
SLIP_SHARE, SLIP_WIDTH = 0.1, 4.0  # of steps with a slip or burst, and how much noisier they are
REVERSED_SHARE = 5e-5  # of steps that are reported as forward, and were driven backwards


class WheelModel:
    """A step was as reported, or had a slip, or went the other way."""

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters

    def variances(self, step: Pose, seconds: float) -> Pose:
        """Of a usual step: forward, sideways and turn."""
        p, distance = self._parameters, math.hypot(step[0], step[1])
        driven, turned = distance * REFERENCE_DISTANCE, abs(step[2]) * REFERENCE_TURN
        seconds = min(seconds, 1.0, (distance + abs(step[2])) / MOVING + seconds / 100) + 1e-4
        turn = p.alpha1 * turned + p.alpha2 * driven + DRIFT_PER_SECOND[1] * seconds
        anywhere = p.alpha4 * turned + DRIFT_PER_SECOND[0] * seconds
        side_alpha = p.alpha5 if p.robot_model_type in OMNIDIRECTIONAL else SIDE_SLIP * p.alpha3
        # An error in heading, gathered along the step, bends it too.
        forward = anywhere + p.alpha3 * driven + turn * step[1] ** 2 / 3
        sideways = anywhere + side_alpha * driven + turn * step[0] ** 2 / 3
        return forward, sideways, turn

    def predict(self, step: Pose, seconds: float) -> Motion:
        x, y, turn = map(math.sqrt, self.variances(step, seconds))
        wide = (SLIP_WIDTH * x, SLIP_WIDTH * y, min(SLIP_WIDTH * turn, math.pi / 2))
        return Motion.of(
            (
                (1 - SLIP_SHARE - REVERSED_SHARE, step, (x, y, turn)),
                (SLIP_SHARE, step, wide),
                (REVERSED_SHARE, (-step[0], -step[1], step[2]), (x, y, turn)),
            )
        )
