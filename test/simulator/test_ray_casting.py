import math

import numpy as np
import pytest

from pf_localization.simulator.ray_casting import cast_at_cells, cast_at_circles, cast_at_segments


def rays_from(x, y, angles):
    angles = np.asarray(angles, dtype=float)
    return np.column_stack(
        [np.full_like(angles, x), np.full_like(angles, y), np.cos(angles), np.sin(angles)]
    )


def square(x, y, side):
    corners = np.array([[x, y], [x + side, y], [x + side, y + side], [x, y + side]], dtype=float)
    return np.hstack([corners, np.roll(corners, -1, axis=0)])


def test_from_the_centre_of_a_square_every_ray_meets_it_even_at_the_corners():
    angles = np.arange(360) * math.tau / 360
    expected = 2 / np.maximum(abs(np.cos(angles)), abs(np.sin(angles)))
    assert cast_at_segments(rays_from(2, 2, angles), square(0, 0, 4)) == pytest.approx(expected)


def test_a_segment_behind_or_beside_a_ray_is_missed():
    ranges = cast_at_segments(rays_from(0, 0, [0, math.pi, 1]), np.array([[3.0, -1, 3, 1]]))
    assert ranges.tolist() == [3, math.inf, math.inf]


def test_cells_read_as_the_squares_that_they_are():
    rng = np.random.default_rng(0)
    occupied = rng.random((30, 40)) < 0.03
    occupied[15, 20] = False
    squares = np.concatenate([square(column, row, 1) for row, column in np.argwhere(occupied)])
    rays = rays_from(20.3, 15.6, [0, math.pi / 2, math.pi, *rng.uniform(0, math.tau, 500)])
    expected = cast_at_segments(rays, squares)
    assert 100 < np.isfinite(expected).sum() < 500
    assert cast_at_cells(rays, occupied, 100.0) == pytest.approx(expected)
    assert cast_at_cells(rays, occupied, 8.0) == pytest.approx(
        np.where(expected <= 8, expected, np.inf)
    )


def test_no_ray_slips_between_cells_that_touch_at_a_corner():
    rays = rays_from(7.5, 2.5, [3 * math.pi / 4, 2.3, 2.4])
    assert np.isfinite(cast_at_cells(rays, np.eye(10, dtype=bool), 100.0)).all()


def test_the_nearer_circle_hides_the_farther():
    centres = np.array([[5.0, 0.0], [2.0, 0.3], [0.0, -3.0]])
    ranges = cast_at_circles(rays_from(0, 0, [0, math.pi / 2, -math.pi / 2]), centres, 0.5)
    assert ranges == pytest.approx([1.6, math.inf, 2.5])
