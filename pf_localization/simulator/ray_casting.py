"""Exact ray casting. A ray is a row (x, y, unit dx, unit dy); one that hits nothing reads inf."""

import math

import numpy as np
from numpy.typing import NDArray

from pf_localization.geometry.se2 import FloatArray
from pf_localization.kernels import kernel


@kernel
def cast_at_segments(rays: FloatArray, segments: FloatArray, reach: float = np.inf) -> FloatArray:
    """The distance along each ray to the nearest of the segments, rows (x0, y0, x1, y1).

    Those beyond `reach` may read inf.
    """
    x, y, dx, dy = rays[:, 0].copy(), rays[:, 1].copy(), rays[:, 2].copy(), rays[:, 3].copy()
    west, east, south, north = x.min() - reach, x.max() + reach, y.min() - reach, y.max() + reach
    ranges = np.full(len(rays), np.inf)
    for index in range(len(segments)):
        ax, ay = segments[index, 0], segments[index, 1]
        bx, by = segments[index, 2], segments[index, 3]
        if max(ax, bx) < west or min(ax, bx) > east or max(ay, by) < south or min(ay, by) > north:
            continue
        for ray in range(len(ranges)):  # innermost and without a branch, so that it vectorises
            x0, y0, x1, y1 = ax - x[ray], ay - y[ray], bx - x[ray], by - y[ray]
            left0, left1 = dx[ray] * y0 - dy[ray] * x0, dx[ray] * y1 - dy[ray] * x1  # of the ray
            distance = (x0 * y1 - y0 * x1) / (left1 - left0)
            nearer = ((left0 > 0) != (left1 > 0)) & (distance >= 0) & (distance < ranges[ray])
            ranges[ray] = distance if nearer else ranges[ray]
    return ranges


@kernel
def cast_at_cells(rays: FloatArray, occupied: NDArray[np.bool_], reach: float) -> FloatArray:
    """The distance to the face of the first occupied cell, all in cell units.

    It visits every cell that a ray crosses (Amanatides and Woo, 1987).
    """
    height, width = occupied.shape
    ranges = np.empty(len(rays))
    for ray in range(len(rays)):
        x, y, dx, dy = rays[ray, 0], rays[ray, 1], rays[ray, 2], rays[ray, 3]
        column, row = math.floor(x), math.floor(y)
        per_column, per_row = 1 / max(abs(dx), 1e-30), 1 / max(abs(dy), 1e-30)
        to_column = (column + 1 - x if dx >= 0 else x - column) * per_column
        to_row = (row + 1 - y if dy >= 0 else y - row) * per_row
        distance = 0.0
        ranges[ray] = np.inf
        while distance <= reach and 0 <= column < width and 0 <= row < height:
            if occupied[row, column]:
                ranges[ray] = distance
                break
            if to_column < to_row:
                distance = to_column
                to_column += per_column
                column += 1 if dx >= 0 else -1
            else:
                distance = to_row
                to_row += per_row
                row += 1 if dy >= 0 else -1
    return ranges


@kernel
def cast_at_circles(rays: FloatArray, centres: FloatArray, radius: float) -> FloatArray:
    """The distance along each ray to the nearest of the circles around (N, 2) centres."""
    ranges = np.full(len(rays), np.inf)
    for ray in range(len(rays)):
        x, y, dx, dy = rays[ray, 0], rays[ray, 1], rays[ray, 2], rays[ray, 3]
        for index in range(len(centres)):
            to_x, to_y = centres[index, 0] - x, centres[index, 1] - y
            half_chord_squared = radius**2 - (dx * to_y - dy * to_x) ** 2
            if half_chord_squared >= 0:
                distance = dx * to_x + dy * to_y - math.sqrt(half_chord_squared)
                if 0 <= distance < ranges[ray]:
                    ranges[ray] = distance
    return ranges
