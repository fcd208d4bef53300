import numpy as np
import pytest

from pf_localization.geometry.se2 import between, compose, is_near
from pf_localization.models.matching.scan_matching import ScanMatcher
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters

HERE = (2.0, 1.5, 0.4)
WIDE = np.diag([1.0, 1.0, 1.0])


def test_the_matcher_finds_the_pose_to_a_millimetre_and_the_standoff(room):
    truth, matcher = room.pose(*HERE), ScanMatcher(room.map.field)
    start = compose(truth, (0.12, -0.1, 0.05))
    match = matcher.match(room.scan(*HERE), start, start, WIDE)
    assert is_near(match.pose, truth, 0.001, 0.001)
    assert match.support > 0.98
    centre = room.pose(3.0, 2.0, 0.0)
    short = room.scan(3.0, 2.0, 0.0).thinned(999, extra=-0.03)
    assert 0.02 < matcher.match(short, centre, centre, WIDE).standoff < 0.03


def test_ends_on_a_partitions_far_face_are_pulled_to_its_near_one(room):
    cells = room.grid.cells.copy()
    cells[:, [100, 103]], cells[1:-1, 101:103] = 100, -1  # faces at 5 and 5.15 m
    field = PreparedMap(type(room.grid)(cells, 0.05, room.grid.origin), Parameters()).field
    scan = Scan.from_points(np.column_stack([np.full(50, 2.0), np.linspace(-1, 1, 50)]))
    start = room.pose(3.17, 2.0, 0.0)
    match = ScanMatcher(field).match(scan, start, start, WIDE)
    assert is_near(match.pose, room.pose(3.0, 2.0, 0.0), 0.002, 0.002)


def test_two_parallel_walls_say_nothing_along_them(room):
    truth, scan = room.pose(3.0, 2.0, 0.0), room.scan(3.0, 2.0, 0.0)
    sides = Scan.from_points(scan.points[np.abs(scan.points[:, 0]) < 2])
    start = compose(truth, (0.3, 0.05, 0.0))
    match = ScanMatcher(room.map.field).match(sides, start, start, WIDE)
    assert between(truth, match.pose) == pytest.approx((0.3, 0, 0), abs=0.001)
    weak, strong = np.linalg.eigvalsh(match.information[:2, :2])
    assert weak < 1e-6 * strong


def test_the_covariance_fuses_the_prior_with_the_scans_information(room):
    truth, prior = room.pose(*HERE), np.diag([0.02, 0.03, 0.01]) ** 2
    match = ScanMatcher(room.map.field).match(room.scan(*HERE), truth, truth, prior)
    assert np.linalg.inv(match.covariance) == pytest.approx(
        np.linalg.inv(prior) + match.information
    )
    assert np.all(match.information.diagonal() > 1 / 0.02**2)
