"""What the lidar really sees, beside the map that the localizer is given."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import FloatArray, Pose, transform_points
from pf_localization.maps.grid import FREE, OCCUPIED, OCCUPIED_FROM, UNKNOWN, OccupancyGrid
from pf_localization.simulator.floor_plans import FloorPlan, Point
from pf_localization.simulator.free_space import label_regions
from pf_localization.simulator.ray_casting import cast_at_cells, cast_at_segments

RESOLUTION = 0.05  # m per cell, of a floor plan's map
MARGIN = 10.5  # cells around a floor plan; the half puts round coordinates on cell centres
NOISE_MARGIN = 1.0  # m; range noise may bring a surface this far out of reach into it


class World(ABC):
    """Where a drive takes place. The world's frame is the map's, unless `on_map` says otherwise."""

    map: OccupancyGrid  # what the localizer is given
    obstacles: OccupancyGrid  # what the robot drives around
    tour: Sequence[Point] = ()  # the robot's stops; random if there are none
    glass: FloatArray = np.empty((0, 4))  # segments that most beams pass

    @abstractmethod
    def ranges(self, rays: FloatArray, reach: float) -> FloatArray:
        """Metres to the first surface along each ray. Those beyond `reach` may read inf."""

    def on_map(self, pose: Pose) -> Pose:
        """Where the map shows a pose of the world."""
        return pose


class MapWorld(World):
    """A world that is exactly its map: occupied cells are solid squares."""

    def __init__(self, grid: OccupancyGrid, moved_furniture: float) -> None:
        if moved_furniture:
            raise LocalizationError("moved_furniture needs a built-in world, not a map")
        self.map = self.obstacles = grid
        self._occupied = np.ascontiguousarray(grid.cells >= OCCUPIED_FROM)

    def ranges(self, rays: FloatArray, reach: float) -> FloatArray:
        grid = self.map
        directions = transform_points((0.0, 0.0, -grid.origin[2]), rays[:, 2:])
        in_cells = np.hstack([grid.to_cells(rays[:, :2]), directions])
        ranges: FloatArray = cast_at_cells(in_cells, self._occupied, reach / grid.resolution)
        return ranges * grid.resolution


class PlanWorld(World):
    """A world of straight surfaces, which its map only approximates, as a real map does."""

    def __init__(self, plan: FloorPlan, moved_furniture: float, rng: np.random.Generator) -> None:
        today = _with_furniture_moved(plan, moved_furniture, rng)
        self.map = draw_map(plan)
        # The robot keeps off both the old and the new places of what has moved.
        self.obstacles = draw_map(replace(plan, furniture=plan.furniture + today.furniture))
        self.tour = plan.tour
        self._segments = segments_of(today)

    def ranges(self, rays: FloatArray, reach: float) -> FloatArray:
        return np.asarray(cast_at_segments(rays, self._segments, reach + NOISE_MARGIN))


def draw_map(plan: FloorPlan, resolution: float = RESOLUTION) -> OccupancyGrid:
    """A perfect survey: a cell that a surface crosses is occupied, and what none sees unknown."""
    segments = segments_of(plan)
    corners = segments[:, :2]
    left, bottom = corners.min(axis=0) - MARGIN * resolution
    width, height = np.ceil(np.ptp(corners, axis=0) / resolution + 2 * MARGIN).astype(int)
    origin = (round(float(left), 6), round(float(bottom), 6), 0.0)
    grid = OccupancyGrid(np.full((height, width), UNKNOWN, dtype=np.int8), resolution, origin)

    surface = points_along(segments, resolution, per_cell=10)
    # Rounded, so that equal rooms get equal cells where a surface grazes a cell's corner.
    columns, rows = grid.to_cells(surface).round(6).astype(int).T
    crossed = np.zeros((height, width), dtype=bool)
    crossed[rows, columns] = True
    regions = label_regions(~crossed)
    columns, rows = grid.to_cells(np.array(plan.inside, dtype=float)).astype(int).T
    seen = np.zeros(regions.max() + 1, dtype=bool)
    seen[regions[rows, columns]] = True
    grid.cells[seen[regions]] = FREE
    grid.cells[crossed] = OCCUPIED
    return grid


def segments_of(plan: FloorPlan) -> FloatArray:
    """Every surface, as rows (x0, y0, x1, y1)."""
    x, y, length, width, yaw = np.reshape(plan.fixtures + plan.furniture, (-1, 5)).T[:, :, None]
    along, across = length * [-0.5, 0.5, 0.5, -0.5], width * [-0.5, -0.5, 0.5, 0.5]
    cos, sin = np.cos(yaw), np.sin(yaw)
    boxes = np.stack([along * cos - across * sin + x, along * sin + across * cos + y], axis=-1)
    polygons = [*(np.array([outline], dtype=float) for outline in plan.outlines), boxes]
    sides = (np.concatenate([ends, np.roll(ends, -1, axis=1)], axis=2) for ends in polygons)
    return np.concatenate([side.reshape(-1, 4) for side in sides])


def points_along(segments: FloatArray, resolution: float, per_cell: float) -> FloatArray:
    """(N, 2) points, evenly spaced from end to end of each segment."""
    starts, spans = segments[:, :2], segments[:, 2:] - segments[:, :2]
    counts = 2 + (per_cell * np.hypot(*spans.T) / resolution).astype(int)
    index = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    steps = np.repeat(spans / (counts - 1)[:, None], counts, axis=0)
    return np.asarray(np.repeat(starts, counts, axis=0) + index[:, None] * steps)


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
