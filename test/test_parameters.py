import math

import pytest

from pf_localization.errors import LocalizationError
from pf_localization.parameters import Parameters


def test_values_take_the_parameters_own_type():
    parameters = Parameters().updated({"initial_pose.x": 2, "max_particles": 3e3})
    assert repr((parameters.get("initial_pose.x"), parameters.max_particles)) == "(2.0, 3000)"


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"max_particle": 5}, "did you mean 'max_particles'"),
        ({"max_particles": 0}, "max_particles must be from 1 to 2000000"),
        ({"max_particles": 2.5}, "whole number"),
        ({"max_particles": True}, "whole number"),
        ({"alpha1": math.nan}, "alpha1 must be from 0"),
        ({"tf_broadcast": 1}, "true or false"),
        ({"global_frame_id": ""}, "must name a frame"),
        ({"resampler": "best"}, "one of systematic"),
        ({"laser_min_range": 5, "laser_max_range": 2}, "below laser_max_range"),
    ],
)
def test_a_bad_value_is_refused_with_what_is_allowed(values, words):
    with pytest.raises(LocalizationError, match=words):
        Parameters().updated(values)
