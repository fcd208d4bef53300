"""What odometry makes of the true motion."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from pf_localization.geometry.se2 import IDENTITY, FloatArray, Pose
from pf_localization.simulator.scenario import Scenario, during

BATCH = 500  # samples computed at once

# For N times and a period: the (N, 3) poses at those times, and that period later.
Motion = Callable[[FloatArray, float], tuple[FloatArray, FloatArray]]


def reported_steps(scenario: Scenario, motion: Motion, rng: np.random.Generator) -> Iterator[Pose]:
    """What the wheels report from each sample to the next, in the base frame, without end."""
    for index, (forward, left, turn) in enumerate(_drifting_steps(scenario, motion, rng)):
        time = index / scenario.odometry_rate
        if during(scenario.dead_encoders, time):
            yield IDENTITY
        elif during(scenario.turns_only, time):
            yield 0.0, 0.0, turn
        elif during(scenario.spinning_wheels, time):
            yield forward + scenario.spin_speed / scenario.odometry_rate, left, turn
        else:
            yield forward, left, turn


def _drifting_steps(scenario: Scenario, motion: Motion, rng: np.random.Generator) -> Iterator[Pose]:
    period = 1 / scenario.odometry_rate
    for first in itertools.count(0, BATCH):
        before, after = motion(period * np.arange(first, first + BATCH, dtype=float), period)
        dx, dy, turn = (after - before).T
        cos, sin = np.cos(before[:, 2]), np.sin(before[:, 2])
        distance = np.hypot(dx, dy)
        slip, skid = scenario.odometry_noise * rng.standard_normal((2, BATCH))
        forward = scenario.odometry_scale * (cos * dx + sin * dy) + slip * np.sqrt(distance)
        left = scenario.odometry_scale * (cos * dy - sin * dx)
        turned = scenario.odometry_turn_scale * turn + skid * np.sqrt(distance + np.abs(turn))
        turned += scenario.yaw_creep * period + scenario.odometry_veer * distance
        yield from zip(forward.tolist(), left.tolist(), turned.tolist(), strict=True)
