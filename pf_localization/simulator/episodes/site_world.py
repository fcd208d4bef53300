"""A site as a world to drive in: today's surfaces, the old map, and a tour past the changes."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pf_localization.geometry.se2 import FloatArray, Pose, compose
from pf_localization.maps.grid import FREE, OCCUPIED, UNKNOWN, OccupancyGrid
from pf_localization.simulator.episodes.staleness import Site
from pf_localization.simulator.floor_plans import Box, FloorPlan, Point
from pf_localization.simulator.free_space import PLANNING_RESOLUTION, FreeSpace
from pf_localization.simulator.ray_casting import cast_at_segments
from pf_localization.simulator.world import World, draw_map, points_along, segments_of


class SiteWorld(World):
    """The map is turned against the building, so that its cells do not line up with the walls."""

    def __init__(self, site: Site, rng: Generator) -> None:
        self._scale = site.drawn_scale or 1.0
        self._yaw = 0.0 if site.drawn_scale else rng.normal(0, 0.1)
        self.map = self._survey(site, rng)

        today = site.today.plan()
        self._segments = segments_of(today)
        self.glass = np.reshape(site.glass, (-1, 4))
        panes = [Box((x0 + x1) / 2, y, x1 - x0, 0.02) for x0, y, x1, _ in site.glass]
        solid = replace(today, fixtures=today.fixtures + panes)
        self.obstacles = draw_map(solid, PLANNING_RESOLUTION)
        self.tour = self._plan_tour(site, rng)

    def ranges(self, rays: FloatArray, reach: float) -> FloatArray:
        return np.asarray(cast_at_segments(rays, self._segments, reach))

    def on_map(self, pose: Pose) -> Pose:
        x, y, yaw = pose
        return compose((0.0, 0.0, self._yaw), (self._scale * x, self._scale * y, yaw))

    def _point_on_map(self, point: Point) -> Point:
        return self.on_map((*point, 0.0))[:2]

    def _box_on_map(self, box: Box) -> Box:
        x, y, yaw = self.on_map((box.x, box.y, box.yaw))
        return Box(x, y, self._scale * box.length, self._scale * box.width, yaw)

    def _survey(self, site: Site, rng: Generator) -> OccupancyGrid:
        true = site.mapped.plan()
        plan = FloorPlan(
            [[self._point_on_map(corner) for corner in outline] for outline in true.outlines],
            [self._point_on_map(point) for point in true.inside],
            [self._box_on_map(box) for box in true.fixtures + true.furniture],
        )
        grid = draw_map(plan)
        _keep_what_was_seen(grid, None if site.drawn_scale else segments_of(plan), rng)
        if math.isfinite(site.mapped_until):
            rows, columns = np.ogrid[: grid.cells.shape[0], : grid.cells.shape[1]]
            x = grid.origin[0] + grid.resolution * columns
            y = grid.origin[1] + grid.resolution * rows
            along = (x * math.cos(self._yaw) + y * math.sin(self._yaw)) / self._scale
            grid.cells[along > site.mapped_until] = UNKNOWN
        return grid

    def _plan_tour(self, site: Site, rng: Generator) -> list[Point]:
        """From a mapped place a few metres off to the focus, and on to two mapped places."""
        places = FreeSpace(self.obstacles, (0.5, site.today.way)).random_places(200, rng)
        on_map = np.array([self._point_on_map((x, y)) for x, y in places.tolist()])
        places = places[self.map.occupancy_at(on_map) == FREE]
        if math.isfinite(site.mapped_until):  # straight in and out again, while the drive lasts
            start = np.array([max(site.mapped_until - rng.uniform(2, 4), 1.0), site.today.way])
            stops = [start, np.array(site.focus), start - [0.5, 0]]
        else:
            distances = np.linalg.norm(places - site.focus, axis=1)
            misses = np.abs(distances - rng.uniform(*site.approach))
            stops = [places[misses.argmin()], np.array(site.focus)]
        for choices in np.array_split(places[:6], 2):
            stops.append(choices[np.linalg.norm(choices - stops[-1], axis=1).argmax()])
        return [(float(x), float(y)) for x, y in stops]


def _keep_what_was_seen(grid: OccupancyGrid, surfaces: FloatArray | None, rng: Generator) -> None:
    """Erase walls that face no free cell. With `surfaces`, draw the rest as roughly as SLAM does.

    Such walls wander by a centimetre or two, vary in thickness and have holes, and a few specks
    lie on the floor.
    """
    cells = grid.cells
    seen = cells == FREE
    for axis in (0, 1, 0, 1):
        seen = seen | np.roll(seen, 1, axis) | np.roll(seen, -1, axis)
    if surfaces is not None:
        points = points_along(surfaces, grid.resolution, per_cell=2.5)
        waves = points @ rng.normal(0, 0.6, (2, 2)) + rng.uniform(0, math.tau, 2)
        points += rng.uniform(0.003, 0.02) * np.sin(waves)
        points += rng.normal(0, rng.uniform(0.005, 0.02), points.shape)
        specks = rng.random((rng.integers(40), 2)) * cells.shape[::-1]
        hits = np.concatenate([grid.to_cells(points[rng.random(len(points)) < 0.85]), specks])
        cells[cells == OCCUPIED] = UNKNOWN
        cells[hits[:, 1].astype(int), hits[:, 0].astype(int)] = OCCUPIED
    cells[~seen] = UNKNOWN
