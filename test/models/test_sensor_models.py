import numpy as np
import pytest

from pf_localization.geometry.se2 import between, compose, is_near
from pf_localization.models.beam_model import BeamModel
from pf_localization.models.fit import measure_fit, without_unmapped
from pf_localization.models.likelihood_field import SCAN_GAIN, LikelihoodField
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.models.scan_matching import ScanMatcher
from pf_localization.parameters import Parameters

HERE = (2.0, 1.5, 0.4)
WIDE = np.diag([1.0, 1.0, 1.0])


@pytest.mark.parametrize("beams", [61, 64])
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
        expected = 2 * (log_density(seen) - best) / -np.log(0.5 / 37 + 0.5)
        score = sensor.log_likelihood(pose, Scan.from_points([[seen, 0.0]]))[0]
        assert score == pytest.approx(expected, abs=0.06)


def test_the_matcher_finds_the_pose_to_a_millimetre_and_the_standoff(room):
    truth, matcher = room.pose(*HERE), ScanMatcher(room.map.field)
    start = compose(truth, (0.12, -0.1, 0.05))
    match = matcher.match(room.scan(*HERE), start, start, WIDE, 0.1)
    assert is_near(match.pose, truth, 0.001, 0.001)
    assert match.support > 0.98
    centre = room.pose(3.0, 2.0, 0.0)
    short = room.scan(3.0, 2.0, 0.0).thinned(999, extra=-0.03)
    assert 0.02 < matcher.match(short, centre, centre, WIDE, 0.1).standoff < 0.03


def test_ends_on_a_partitions_far_face_are_pulled_to_its_near_one(room):
    cells = room.grid.cells.copy()
    cells[:, [100, 103]], cells[1:-1, 101:103] = 100, -1  # faces at 5 and 5.15 m
    field = PreparedMap(type(room.grid)(cells, 0.05, room.grid.origin), Parameters()).field
    scan = Scan.from_points(np.column_stack([np.full(50, 2.0), np.linspace(-1, 1, 50)]))
    start = room.pose(3.17, 2.0, 0.0)
    match = ScanMatcher(field).match(scan, start, start, WIDE, 0.1)
    assert is_near(match.pose, room.pose(3.0, 2.0, 0.0), 0.002, 0.002)


def test_two_parallel_walls_say_nothing_along_them(room):
    truth, scan = room.pose(3.0, 2.0, 0.0), room.scan(3.0, 2.0, 0.0)
    sides = Scan.from_points(scan.points[np.abs(scan.points[:, 0]) < 2])
    start = compose(truth, (0.3, 0.05, 0.0))
    match = ScanMatcher(room.map.field).match(sides, start, start, WIDE, 0.1)
    assert between(truth, match.pose) == pytest.approx((0.3, 0, 0), abs=0.001)
    weak, strong = np.linalg.eigvalsh(match.information[:2, :2])
    assert weak < 1e-6 * strong


def test_short_beams_are_no_contradiction_but_long_ones_are(room):
    exact, short, long = (
        measure_fit(room.map.field, room.pose(*HERE), room.scan(*HERE, scale=scale))
        for scale in (1.0, 0.5, 1.5)
    )
    assert (exact.matched, exact.through, exact.score) == (1, 0, 1)
    assert (short.matched, short.through, short.contradiction) == (0, 0, 0)
    assert (long.matched, long.through, long.contradiction) == (0, 1, 1)


def test_only_beams_that_leave_the_map_unhindered_are_unmapped(room):
    cells = room.grid.cells.copy()
    cells[:, 80:] = -1  # the room's far third was never mapped
    field = PreparedMap(type(room.grid)(cells, 0.05, room.grid.origin), Parameters()).field
    on_wall, in_free_space, through_wall, unmapped = [0, 2], [1, 0], [-3, 0], [4, 0]
    scan = Scan.from_points([on_wall, unmapped, in_free_space, through_wall])
    kept = without_unmapped(field, room.pose(2.0, 2.0, 0.0), scan)
    assert kept.points.tolist() == [on_wall, in_free_space, through_wall]


def test_thinning_and_richness_count_ends_by_the_length_that_they_cover():
    leg = np.column_stack([np.full(300, 0.8), np.linspace(0, 0.25, 300)])
    wall = np.column_stack([np.full(100, 5.0), np.linspace(-6, 6, 100)])
    both = Scan.from_points(np.concatenate([leg, wall]))
    assert np.sum(both.thinned(120).points[:, 0] < 1) == 3
    assert both.is_telling and not Scan.from_points(leg).is_telling
    assert Scan.from_points([[3.0, 4.0]]).thinned(9, extra=0.5).points[0] == pytest.approx(
        [3.3, 4.4]
    )


def test_the_coarse_search_finds_both_places_that_fit_a_rectangle(room):
    best = room.map.search.coarse_poses(room.scan(*HERE), 4).tolist()
    for place in (HERE, (4.0, 2.5, 0.4 + np.pi)):
        assert any(is_near(pose, room.pose(*place), 0.3, 0.1) for pose in best)


def test_free_poses_cover_the_room_evenly(room, rng):
    poses = room.map.search.free_poses(20_000, rng)
    assert np.mean(room.grid.occupancy_at(poses[:, :2]) == 0) > 0.9
    assert poses[:, :2].mean(axis=0) == pytest.approx(room.pose(3, 2, 0)[:2], abs=0.15)
