import math

import numpy as np
import pytest

from pf_localization.geometry.se2 import between, compose
from pf_localization.models.calibration import OdometryCalibration
from pf_localization.models.local_search import LocalSearch, propagated
from pf_localization.models.modes import Mode, find_modes
from pf_localization.models.motion import Motion, MotionModel
from pf_localization.models.proposal import PRIOR_SHARE, MotionPrior, ScanMatchedProposal
from pf_localization.parameters import Parameters
from pf_localization.smc.particles import Particles
from pf_localization.smc.steps import sis_step

START = (3.0, -1.0, 3.0)
MIXTURE = np.array([[0.7, 1.0, 0.2, 0.5, 0.1, 0.05, 0.2], [0.3, -1.0, 0.0, 0.1, 0.2, 0.1, 0.1]])


def test_the_sampler_draws_the_mixture_in_the_robots_frame(rng):
    drawn = Motion(MIXTURE).sample(np.tile(START, (40_000, 1)), rng)
    steps = np.array([between(START, pose) for pose in drawn.tolist()])
    for component, mine in zip(MIXTURE, (steps[:, 0] > 0, steps[:, 0] < 0), strict=True):
        found = (mine.mean(), *steps[mine].mean(axis=0), *steps[mine].std(axis=0))
        assert found == pytest.approx(component, abs=0.006)


def test_the_density_is_the_mixtures(rng):
    steps = rng.normal((0, 0.1, 0.3), (0.8, 0.05, 0.1), (50, 3))
    z = (steps[:, None] - MIXTURE[:, 1:4]) / MIXTURE[:, 4:]
    parts = MIXTURE[:, 0] * np.exp(-0.5 * (z**2).sum(axis=2)) / MIXTURE[:, 4:].prod(axis=1)
    before, after = np.tile(START, (50, 1)), np.array([compose(START, step) for step in steps])
    motion, total = Motion(MIXTURE), parts.sum(axis=1)
    assert motion.log_density(before, after) == pytest.approx(
        np.log(total / math.tau**1.5), abs=1e-4
    )
    assert motion.responsibilities(before, after) == pytest.approx(parts / total[:, None], abs=1e-4)


def test_noise_is_amcls_at_its_thresholds_and_does_not_depend_on_the_rate():
    model = MotionModel(Parameters(alpha1=0.2, alpha2=0.3, alpha3=0.4, alpha4=0.5))
    assert model.variances((0.25, 0, 0), 0)[::2] == pytest.approx((0.4 / 16, 0.3 / 16), rel=0.01)
    assert model.variances((0, 0, 0.2), 0)[::2] == pytest.approx((0.5 / 25, 0.2 / 25), rel=0.01)
    whole, tenth = model.variances((0.5, 0, 0.3), 1.0), model.variances((0.05, 0, 0.03), 0.1)
    assert whole[::2] == pytest.approx(10 * np.array(tenth[::2]))


@pytest.mark.parametrize("name", ["omnidirectional", "nav2_amcl::OmniMotionModel"])
def test_alpha5_is_the_sideways_noise_of_an_omnidirectional_robot_alone(name):
    omni, differential = (
        MotionModel(Parameters(robot_model_type=kind, alpha5=0.8)).variances((0, 0.25, 0), 0)[1]
        for kind in (name, "differential")
    )
    assert omni == pytest.approx(0.8 / 16, rel=0.01)
    assert differential < omni / 50


def test_a_propagated_covariance_matches_sampling(rng):
    usual, covariance = MIXTURE[:1] / (0.7, 1, 1, 1, 5, 5, 5), np.diag([0.03, 0.01, 0.05]) ** 2
    start = (0.0, 0.0, 0.8)
    drawn = Motion(usual).sample(rng.multivariate_normal(start, covariance, 100_000), rng)
    assert propagated(covariance, start, usual, 1.0) == pytest.approx(np.cov(drawn.T), abs=5e-5)


def test_both_proposals_give_one_posterior_and_the_matched_one_is_far_more_efficient(room, rng):
    parameters, start = Parameters(), room.pose(2.0, 1.5, 0.4)
    truth = between(room.pose(0, 0, 0), compose(start, (0.55, 0.03, 0.13)))
    scan, motion = room.scan(*truth), MotionModel(parameters).predict((0.5, 0.0, 0.1), 0.5)
    belief = Particles.uniform(start + rng.normal(0, 0.01, (300_000, 3)))
    field, search = room.map.likelihood_field(parameters), LocalSearch(room.map, parameters, rng)
    matched = ScanMatchedProposal(search, find_modes(belief)[0], motion, scan, rng)
    plain, guided = (
        sis_step(belief, proposal, lambda poses: field.log_likelihood(poses, scan))
        for proposal in (MotionPrior(motion, rng), matched)
    )
    expected, found = find_modes(plain)[0][0], find_modes(guided)[0][0]
    assert found.pose == pytest.approx(expected.pose, abs=0.0015)
    assert np.diag(found.covariance) == pytest.approx(np.diag(expected.covariance), rel=0.15)
    assert guided.ess > 30 * plain.ess

    # With no likelihood, the weights must undo the proposal and leave the motion prior.
    poses, log_ratios = matched(belief.states)
    assert np.exp(log_ratios).mean() == pytest.approx(1, abs=0.015)
    assert np.exp(log_ratios).max() <= 1 / PRIOR_SHARE + 1e-9
    undone = Particles.normalized(poses, log_ratios)
    assert undone.expectation(poses) == pytest.approx(compose(start, (0.5, 0.0, 0.1)), abs=0.005)


def test_the_matched_proposal_keeps_two_modes_alive(room, rng):
    twins = [room.pose(2.0, 1.5, 0.4), room.pose(4.0, 2.5, 0.4 + math.pi)]
    belief, parameters = Particles.uniform(np.repeat(twins, 4000, axis=0)), Parameters()
    modes = [Mode(0.5, pose, np.zeros((3, 3))) for pose in twins]
    scan = room.scan(*compose((2.0, 1.5, 0.4), (0.33, 0.0, 0.0)))
    motion = MotionModel(parameters).predict((0.3, 0.0, 0.0), 0.5)
    proposal = ScanMatchedProposal(LocalSearch(room.map, parameters, rng), modes, motion, scan, rng)
    field = room.map.likelihood_field(parameters)
    after = sis_step(belief, proposal, lambda poses: field.log_likelihood(poses, scan))
    assert [mode.weight for mode in find_modes(after)[0]] == pytest.approx([0.5, 0.5], abs=0.05)


def test_the_estimate_is_the_heaviest_modes_and_does_not_split_at_pi(rng):
    heavy = rng.normal((5, 5, math.pi), (0.4, 0.1, 0.2), (6000, 3))
    heavy[:, 2] = np.angle(np.exp(1j * heavy[:, 2]))
    light = rng.normal((-5, 5, 0), 0.1, (4000, 3))
    (first, second), _ = find_modes(Particles.uniform(np.concatenate([light, heavy])))
    assert (first.weight, second.weight) == pytest.approx((0.6, 0.4), abs=0.002)
    assert between((5, 5, math.pi), first.pose) == pytest.approx((0, 0, 0), abs=0.015)
    assert first.covariance == pytest.approx(np.diag([0.4, 0.1, 0.2]) ** 2, abs=0.005)


def test_calibration_learns_scale_turn_and_veer_and_ignores_slips():
    calibration = OdometryCalibration()
    steps = [
        ((0.1, 0, 0), (0.095, 0, 0.002)),
        ((0, 0, 0.1), (0, 0, 0.108)),
        ((0.1, 0, 0), (-0.1, 0, 0)),
    ]
    for reported, true in steps * 1000:
        calibration.learn(calibration.corrected(reported), true)
    learned = (calibration.distance_scale, calibration.turn_scale, calibration.veer)
    assert learned == pytest.approx((0.95, 1.08, 0.02), abs=0.001)
