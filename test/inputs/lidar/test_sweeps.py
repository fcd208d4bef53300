"""Scans and clouds as beams: the kernels against the plain formulas."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pipeline_harness import cloud_message

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import transform_points
from pf_localization.inputs.lidar.sweeps import CLOUD_BEAMS, read_laser_scan, read_point_cloud
from pf_localization.limits import MAX_BEAMS
from pf_localization.models.timed_scan import TimedScan
from pf_localization.parameters import Parameters
from pf_localization.simulator import messages
from pf_localization.simulator.drive import Lidar

HEADER, LEVEL, STILL = messages.header(0, "laser"), np.eye(3, 4), np.zeros((2, 3))


def any_mounting(rng):
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    return np.column_stack([rotation, rng.uniform(-1, 1, 3)])


def scan_of(sweep, mounting=LEVEL, path=STILL):
    return TimedScan(sweep.returns(mounting), tuple(mounting[:2, 3])).deskewed(path)


def scan_message(ranges, first=0.0, increment=0.01):
    return messages.scan_message(0, Lidar(), np.array([first, first + increment]), np.array(ranges))


@given(st.integers(0, 999), st.integers(1, 300), st.integers(2, 6))
def test_beams_are_placed_as_the_formula_says(seed, count, poses):
    rng = np.random.default_rng(seed)
    first, increment = rng.uniform(-6, 6), rng.uniform(-0.02, 0.02)
    message = scan_message(rng.uniform(-1, 14, count), first, increment)
    mounting, path = any_mounting(rng), rng.uniform(-0.3, 0.3, (poses, 3))
    expected = []
    for beam, reach in enumerate(message.ranges.tolist()):
        if 0.05 < reach < 12 * 0.999:
            angle, along = first + beam * increment, beam / max(count - 1, 1) * (poses - 1)
            end = mounting @ (reach * math.cos(angle), reach * math.sin(angle), 0, 1)
            if mounting[2, 3] >= 0.05 and end[2] < 0.2 * mounting[2, 3]:  # on the floor
                continue
            base = [np.interp(along, range(poses), column) for column in path.T]
            expected.append(transform_points(base, np.array([end[:2], mounting[:2, 3]])))
    beams = scan_of(read_laser_scan(message, Parameters()), mounting, path).beams
    np.testing.assert_allclose(beams, np.reshape(expected, (-1, 4)), atol=1e-4)


@pytest.mark.parametrize(
    ("limits", "parameters", "kept"),
    [
        ((0.5, 10.0), {}, [1, 5]),
        ((0.0, 0.0), {}, [0.2, 1, 5, 10, 30]),
        ((math.nan, math.inf), {}, [0.2, 1, 5, 10, 30]),
        ((0.5, 10.0), {"laser_min_range": 2.0, "laser_max_range": 100.0}, [5]),
        ((0.1, 40.0), {"laser_min_range": -1.0, "laser_max_range": 4.0}, [0.2, 1]),
    ],
)
def test_the_tightest_range_limits_that_are_set_count(limits, parameters, kept):
    message = scan_message([0, 0.002, 0.2, 1, 5, 10, 30, math.inf])
    message.range_min, message.range_max = limits
    scan = scan_of(read_laser_scan(message, Parameters(**parameters)))
    assert np.hypot(*scan.points.T) == pytest.approx(kept, abs=1e-4)


def test_a_missing_increment_follows_from_the_last_angle():
    message = scan_message([1, 1, 1])
    message.angle_increment, message.angle_max = 0.0, math.pi
    scan = scan_of(read_laser_scan(message, Parameters()))
    np.testing.assert_allclose(scan.points, [(1, 0), (0, 1), (-1, 0)], atol=1e-4)


@pytest.mark.parametrize(
    ("count", "increment", "cause"),
    [(0, 0.01, "0 beams"), (MAX_BEAMS + 1, 1e-5, "beams"), (360, 1.0, "angles")],
)
def test_scans_that_make_no_sweep_are_refused(count, increment, cause):
    with pytest.raises(LocalizationError, match=cause):
        read_laser_scan(scan_message(np.ones(count), increment=increment), Parameters())


@given(st.integers(0, 999), st.sampled_from(["<f4", ">f4", "<f8"]), st.sampled_from([1, 4]))
def test_a_cloud_gives_the_nearest_point_of_the_band_in_each_direction(seed, kind, rows):
    rng = np.random.default_rng(seed)
    points, mounting = rng.uniform(-3, 3, (2000, 3)).astype(np.float32), any_mounting(rng)
    points[::50] = math.nan
    message = cloud_message(points, HEADER, kind, rows, padding=seed % 7)
    parameters = Parameters(cloud_min_height=0.1, cloud_max_height=1.5)
    nearest = {}
    for x, y, z in sorted(
        points[np.isfinite(points[:, 0])] @ mounting[:, :3].T, key=lambda p: -math.hypot(*p[:2])
    ):
        if 0.1 <= z + mounting[2, 3] <= 1.5 and math.hypot(x, y) > 0.01:
            nearest[int((math.atan2(y, x) + math.pi) / math.tau * CLOUD_BEAMS)] = (x, y)
    expected = np.array([nearest[beam] for beam in sorted(nearest)]) + mounting[:2, 3]
    scan = scan_of(read_point_cloud(message, parameters), mounting)
    np.testing.assert_allclose(scan.points, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [("width", 11, "too short"), ("height", 10**7, "points, over"), ("fields", [], "x, y and z")],
)
def test_broken_clouds_are_refused(field, value, cause):
    message = cloud_message(np.ones((10, 3)), HEADER)
    setattr(message, field, value)
    with pytest.raises(LocalizationError, match=cause):
        read_point_cloud(message, Parameters())
