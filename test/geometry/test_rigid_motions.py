"""Against homogeneous matrices."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from pf_localization.geometry import se2, se2_kernels, se3
from pf_localization.kernels import exp

METRES = st.floats(-1e3, 1e3)
POSES = st.tuples(METRES, METRES, st.floats(-20, 20))


@st.composite
def transforms(draw):
    quaternion = np.random.default_rng(draw(st.integers(0, 10**6))).standard_normal(4)
    return (draw(METRES), draw(METRES), draw(METRES), *quaternion / np.linalg.norm(quaternion))


def planar(pose):
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return np.array([[cos, -sin, pose[0]], [sin, cos, pose[1]], [0, 0, 1]])


def spatial(transform):
    """By Rodrigues' formula."""
    *position, x, y, z, w = transform
    cross, matrix = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), np.eye(4)
    matrix[:3, :3] += 2 * w * cross + 2 * cross @ cross
    matrix[:3, 3] = position
    return matrix


def close(expected, tolerance=1e-6):
    return pytest.approx(expected, abs=tolerance)


@given(POSES, POSES)
def test_planar_algebra(a, b):
    assert planar(se2.compose(a, b)) == close(planar(a) @ planar(b))
    assert planar(se2.between(a, b)) == close(np.linalg.inv(planar(a)) @ planar(b))
    assert planar(se2.invert(a)) == close(np.linalg.inv(planar(a)))
    assert se2.transform_points(a, np.array([b[:2]]))[0] == close(se2.compose(a, b)[:2])
    assert abs(se2.compose(a, b)[2]) <= math.pi


def test_angles_meet_across_pi():
    assert abs(se2.interpolate((0, 0, 3.0), (2, 0, -3.0), 0.5)[2]) == close(math.pi)
    assert se2.is_near((0, 0, 3.1), (0, 0, -3.1), 0.1, 0.1)


@njit
def in_a_kernel(a, b, x):
    return se2_kernels.compose(a, b), se2_kernels.between(a, b), exp(x)


@given(POSES, POSES, st.floats(-40, 0))
def test_the_kernels_series_match_the_library(a, b, x):
    composed, step, exponential = in_a_kernel(a, b, x)
    assert planar(composed) == close(planar(se2.compose(a, b)), 1e-3)  # 1 mm in 2 km
    assert planar(step) == close(planar(se2.between(a, b)), 1e-3)
    assert exponential == pytest.approx(math.exp(x), rel=1e-6, abs=0)


@given(transforms(), transforms())
def test_spatial_algebra(a, b):
    assert spatial(se3.compose(a, b)) == close(spatial(a) @ spatial(b))
    assert spatial(se3.invert(a)) == close(np.linalg.inv(spatial(a)))
    assert se3.to_matrix(a) == close(spatial(a)[:3])
    assert spatial(se3.interpolate(a, b, 1.0)) == close(spatial(b))


@given(POSES)
def test_a_level_transform_projects_to_its_pose(pose):
    transform = (*pose[:2], 0.7, *se2.yaw_to_quaternion(pose[2]))
    assert planar(se3.to_plane(transform)) == close(planar(pose))
