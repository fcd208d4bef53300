import math

import numpy as np
import pytest

from pf_localization.models.motion.increment import STILL, Increment
from pf_localization.models.motion.mixture import Motion

STEP, SIGMAS = (1.0, 0.2, 0.5), (0.02, 0.01, 0.04)


def test_a_covariance_carried_over_two_steps_matches_sampling(rng):
    start, covariance = (0.0, 0.0, 0.8), np.diag([0.03, 0.01, 0.05]) ** 2
    motion, one = Motion.of([(1.0, STEP, SIGMAS)]), Increment(STEP, np.diag(SIGMAS) ** 2)
    drawn = motion.sample(
        motion.sample(rng.multivariate_normal(start, covariance, 99_999), rng), rng
    )
    pose, carried = one.then(one).applied(start, covariance)
    assert pose == pytest.approx(drawn.mean(axis=0), abs=0.006)
    assert carried == pytest.approx(np.cov(drawn.T), abs=2e-4)


def test_a_steady_error_adds_up_by_its_size_and_not_by_its_variance():
    step = Increment((1.0, 0.0, 0.0), STILL.covariance, drift=(0.02, 0.0, 0.0))
    place = ((0.0, 0.0, math.pi / 2), STILL.covariance)
    for _ in range(50):
        place = step.applied(*place)
    assert np.sqrt(place[1].diagonal()) == pytest.approx((0, 1, 0), abs=1e-3)
