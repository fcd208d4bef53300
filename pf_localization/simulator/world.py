"""What the lidar really sees, beside the map that the localizer is given."""

import math
from dataclasses import replace

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, transform_points
from pf_localization.maps.grid import FREE, OCCUPIED, OCCUPIED_FROM, UNKNOWN, OccupancyGrid
from pf_localization.simulator.floor_plans import Box, FloorPlan, Point
from pf_localization.simulator.free_space import label_regions
from pf_localization.simulator.rays import cast_at_cells, cast_at_segments

RESOLUTION = 0.05  # m per cell, of a floor plan's map
MARGIN = 10.5  # cells around a floor plan; the half puts round coordinates on cell centres


class MapWorld:
    """A world that is exactly its map: occupied cells are solid squares."""

    def __init__(self, grid: OccupancyGrid, moved_furniture: float) -> None:
        if moved_furniture:
            raise LocalizationError("moved_furniture needs a built-in world, not a map")
        self.map = self.obstacles = grid
        self.tour: list[Point] = []
        self._occupied = np.ascontiguousarray(grid.cells >= OCCUPIED_FROM)

    def ranges(self, rays: FloatArray, reach: float) -> FloatArray:
        """Metres to the first surface along each ray. Those beyond `reach` may read inf."""
        grid = self.map
        directions = transform_points((0.0, 0.0, -grid.origin[2]), rays[:, 2:])
        in_cells = np.hstack([grid.to_cells(rays[:, :2]), directions])
        ranges: FloatArray = cast_at_cells(in_cells, self._occupied, reach / grid.resolution)
        return ranges * grid.resolution


class PlanWorld:
    """A world of straight surfaces, which its map only approximates, as a real map does."""

    def __init__(self, plan: FloorPlan, moved_furniture: float, rng: np.random.Generator) -> None:
        today = _with_furniture_moved(plan, moved_furniture, rng)
        self.map = draw_map(plan)
        # The robot keeps off both the old and the new places of what has moved.
        self.obstacles = draw_map(replace(plan, furniture=plan.furniture + today.furniture))
        self.tour = plan.tour
        self._segments = _segments(today)

    def ranges(self, rays: FloatArray, reach: float) -> FloatArray:
        """Metres to the first surface along each ray."""
        return np.asarray(cast_at_segments(rays, self._segments))


def draw_map(plan: FloorPlan) -> OccupancyGrid:
    """A perfect survey: a cell that a surface crosses is occupied, and what none sees unknown."""
    segments = _segments(plan)
    corners = segments[:, :2]
    left, bottom = corners.min(axis=0) - MARGIN * RESOLUTION
    width, height = np.ceil(np.ptp(corners, axis=0) / RESOLUTION + 2 * MARGIN).astype(int)
    origin = (round(float(left), 6), round(float(bottom), 6), 0.0)
    grid = OccupancyGrid(np.full((height, width), UNKNOWN, dtype=np.int8), RESOLUTION, origin)

    surface = np.concatenate(
        [
            np.linspace(start, end, 2 + int(10 * math.dist(start, end) / RESOLUTION))
            for start, end in segments.reshape(-1, 2, 2)
        ]
    )
    # Rounded, so that equal rooms get equal cells where a surface grazes a cell's corner.
    columns, rows = grid.to_cells(surface).round(6).astype(int).T
    crossed = np.zeros((height, width), dtype=bool)
    crossed[rows, columns] = True
    regions = label_regions(~crossed)
    columns, rows = grid.to_cells(np.array(plan.inside, dtype=float)).astype(int).T
    grid.cells[np.isin(regions, regions[rows, columns])] = FREE
    grid.cells[crossed] = OCCUPIED
    return grid


def _corners(box: Box) -> FloatArray:
    unit = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
    return transform_points((box.x, box.y, box.yaw), unit * (box.length, box.width))


def _segments(plan: FloorPlan) -> FloatArray:
    """Every surface, as rows (x0, y0, x1, y1)."""
    polygons = [np.array(outline, dtype=float) for outline in plan.outlines]
    polygons += [_corners(box) for box in plan.fixtures + plan.furniture]
    return np.concatenate([np.hstack([ends, np.roll(ends, -1, axis=0)]) for ends in polygons])


def _with_furniture_moved(plan: FloorPlan, share: float, rng: np.random.Generator) -> FloorPlan:
    furniture = list(plan.furniture)
    for index in rng.permutation(len(furniture))[: round(share * len(furniture))]:
        box = furniture[index]
        distance, direction = rng.uniform(0.3, 0.7), rng.uniform(0, math.tau)
        furniture[index] = box._replace(
            x=box.x + distance * math.cos(direction),
            y=box.y + distance * math.sin(direction),
            yaw=box.yaw + rng.uniform(-0.4, 0.4),
        )
    return replace(plan, furniture=furniture)
