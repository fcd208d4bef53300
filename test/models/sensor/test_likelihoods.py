import numpy as np
import pytest

from pf_localization.models.scan import Scan
from pf_localization.models.sensor.beam_model import BeamModel
from pf_localization.models.sensor.likelihood_field import SCAN_GAIN, LikelihoodField
from pf_localization.parameters import Parameters

HERE = (2.0, 1.5, 0.4)


@pytest.mark.parametrize("beams", [91, 96])
def test_the_field_is_the_tempered_log_of_the_mixture(room, rng, beams):
    parameters, scan = Parameters(z_hit=0.8, z_rand=0.2, sigma_hit=0.15), room.scan(*HERE, beams)
    poses = room.pose(*HERE) + rng.normal(0, 0.3, (300, 3))
    poses[-1] = (1e6, -1e6, 0)

    def log_density(miss):
        return np.log(0.8 * 0.15**2 / (np.minimum(miss, 0.05 * 255**0.5) ** 2 + 0.15**2) + 0.2)

    raw = np.array([log_density(room.wall_distances(pose, scan)).mean() for pose in poses])
    expected = SCAN_GAIN * (raw - log_density(0)) / (log_density(0) - log_density(9))
    scores = LikelihoodField(room.map.field, parameters).log_likelihood(poses, scan)
    assert np.quantile(np.abs(scores - expected), 0.97) < 0.15  # a byte's rounding
    assert scores[-1] == pytest.approx(-SCAN_GAIN)


@pytest.mark.parametrize("model", [LikelihoodField, BeamModel])
def test_the_likelihood_has_no_half_cell_bias(room, rng, model):
    offsets = rng.uniform(-1, 1, (20_000, 3)) * (0.1, 0.1, 0.03)
    sensor = model(room.map.field, Parameters())
    weights = np.exp(sensor.log_likelihood(room.pose(*HERE) + offsets, room.scan(*HERE)))
    assert weights @ offsets / weights.sum() == pytest.approx([0, 0, 0], abs=0.01)  # of 0.025


def test_the_beam_model_is_the_mixture_at_the_true_range_error(room):
    parameters = Parameters(z_short=0.3, lambda_short=0.5, z_max=0.0)
    sensor, pose = BeamModel(room.map.field, parameters), np.array([room.pose(2.0, 2.0, 0.0)])

    def log_density(seen):  # the wall is 4 m ahead
        short = 0.3 * np.exp(-0.5 * seen) * (seen <= 4)
        return np.log(0.5 * 0.01 / (min(abs(seen - 4), 0.6) ** 2 + 0.01) + 0.5 + short)

    for seen in (1.0, 3.7, 4.4, 9.0):
        best = np.log(1 + 0.3 * np.exp(-0.5 * seen))
        expected = 1.25 * (log_density(seen) - best) / -np.log(0.5 / 37 + 0.5)
        score = sensor.log_likelihood(pose, Scan.from_points([[seen, 0.0]]))[0]
        assert score == pytest.approx(expected, abs=0.06)
