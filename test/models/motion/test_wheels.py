import numpy as np
import pytest

from pf_localization.geometry.se2 import between
from pf_localization.models.motion.mixture import Motion
from pf_localization.models.motion.wheels import WheelModel
from pf_localization.parameters import Parameters

START = (3.0, -1.0, 3.0)
WAYS = [(0.7, (1.0, 0.2, 0.5), (0.1, 0.05, 0.2)), (0.3, (-1.0, 0.0, 0.1), (0.2, 0.1, 0.1))]


def test_the_sampler_draws_the_mixture_in_the_robots_frame(rng):
    drawn = Motion.of(WAYS).sample(np.tile(START, (40_000, 1)), rng)
    steps = np.array([between(START, pose) for pose in drawn.tolist()])
    for (share, mean, sigmas), mine in zip(WAYS, (steps[:, 0] > 0, steps[:, 0] < 0), strict=True):
        found = (mine.mean(), *steps[mine].mean(axis=0), *steps[mine].std(axis=0))
        assert found == pytest.approx((share, *mean, *sigmas), abs=0.006)


def test_noise_is_amcls_at_its_thresholds_and_does_not_depend_on_the_rate():
    model = WheelModel(Parameters(alpha1=0.2, alpha2=0.3, alpha3=0.4, alpha4=0.5))
    assert model.variances((0.25, 0, 0), 0)[::2] == pytest.approx((0.4 / 16, 0.3 / 16), rel=0.01)
    assert model.variances((0, 0, 0.2), 0)[::2] == pytest.approx((0.5 / 25, 0.2 / 25), rel=0.01)
    whole, tenth = model.variances((0.5, 0, 0.3), 1.0), model.variances((0.05, 0, 0.03), 0.1)
    assert whole[::2] == pytest.approx(10 * np.array(tenth[::2]), rel=0.01)


@pytest.mark.parametrize("name", ["omnidirectional", "nav2_amcl::OmniMotionModel"])
def test_alpha5_is_the_sideways_noise_of_an_omnidirectional_robot_alone(name):
    omni, differential = (
        WheelModel(Parameters(robot_model_type=kind, alpha5=0.8)).variances((0, 0.25, 0), 0)[1]
        for kind in (name, "differential")
    )
    assert omni == pytest.approx(0.8 / 16, rel=0.01)
    assert differential < omni / 50
