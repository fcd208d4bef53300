import numpy as np
import pytest

from pf_localization.geometry.se2 import between, compose
from pf_localization.models.matching.proposal import PRIOR_SHARE, MotionPrior, ScanMatchedProposal
from pf_localization.models.matching.scan_matching import ScanMatcher
from pf_localization.models.modes import heaviest_mode
from pf_localization.models.motion.wheels import WheelModel
from pf_localization.models.sensor.likelihood_field import SCAN_GAIN
from pf_localization.parameters import Parameters
from pf_localization.smc.particles import Particles
from pf_localization.smc.steps import sis_step


def test_both_proposals_give_one_posterior_and_the_matched_one_is_far_more_efficient(room, rng):
    parameters, start, step = Parameters(), room.pose(2.0, 1.5, 0.4), (0.5, 0.0, 0.1)
    truth = between(room.pose(0, 0, 0), compose(start, (0.55, 0.03, 0.13)))
    scan, motion = room.scan(*truth), WheelModel(parameters).predict(step, 0.5)
    belief = Particles.uniform(start + rng.normal(0, 0.01, (300_000, 3)))
    field, predicted = room.map.likelihood_field(parameters), compose(start, step)
    match = ScanMatcher(room.map.field).match(scan, predicted, predicted, np.eye(3))
    matched = ScanMatchedProposal([match], SCAN_GAIN, start[2], motion, rng)
    plain, guided = (
        sis_step(belief, proposal, lambda poses: field.log_likelihood(poses, scan))
        for proposal in (MotionPrior(motion, rng), matched)
    )
    expected, found = heaviest_mode(plain)[0], heaviest_mode(guided)[0]
    assert found.pose == pytest.approx(expected.pose, abs=0.0015)
    assert np.diag(found.covariance) == pytest.approx(np.diag(expected.covariance), rel=0.15)
    assert guided.ess > 30 * plain.ess

    # With no likelihood, the weights must undo the proposal and leave the motion prior.
    poses, log_ratios = matched(belief.states)
    assert np.exp(log_ratios).mean() == pytest.approx(1, abs=0.015)
    assert np.exp(log_ratios).max() <= 1 / PRIOR_SHARE + 1e-9
    undone = Particles.normalized(poses, log_ratios)
    assert undone.expectation(poses) == pytest.approx(compose(start, (0.5, 0.0, 0.1)), abs=0.005)
