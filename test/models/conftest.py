import math

import numpy as np
import pytest

from pf_localization.geometry.se2 import compose, transform_points
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters


class Room:
    """6 by 4 m between the centres of its wall cells, on a map with a turned origin."""

    def __init__(self):
        cells = np.zeros((81, 121), np.int8)
        cells[[0, -1]] = cells[:, [0, -1]] = 100
        self.grid = OccupancyGrid(cells, 0.05, (10.0, -4.0, 2.2))
        self.map = PreparedMap(self.grid, Parameters())

    def pose(self, x, y, yaw):
        """The map pose of a place that is measured from the room's corner."""
        return compose(self.grid.origin, (x + 0.025, y + 0.025, yaw))

    def scan(self, x, y, yaw, beams=181, scale=1.0):
        angles = np.linspace(0.013, math.tau, beams, endpoint=False)
        cos, sin = np.cos(angles + yaw), np.sin(angles + yaw)
        ranges = np.minimum(np.where(cos > 0, 6 - x, -x) / cos, np.where(sin > 0, 4 - y, -y) / sin)
        return Scan.from_points((scale * ranges * [np.cos(angles), np.sin(angles)]).T)

    def wall_distances(self, pose, scan):
        """From the centre of each end's cell to the nearest wall cell's, by brute force."""
        ends = np.floor(self.grid.to_cells(transform_points(pose, scan.points)))
        walls = np.argwhere(self.grid.cells == 100)[:, ::-1]
        return 0.05 * np.linalg.norm(ends[:, None] - walls, axis=2).min(axis=1)


@pytest.fixture(scope="session")
def room():
    return Room()


@pytest.fixture
def rng():
    return np.random.default_rng(0)
