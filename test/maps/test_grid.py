import math

import numpy as np
import pytest

from pf_localization.errors import LocalizationError
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.maps.map_file import load_map, save_map

CELLS = np.array([[0, 100], [-1, 0]], np.int8)


@pytest.mark.parametrize(
    "call",
    [
        lambda: OccupancyGrid(CELLS.tolist(), 0.05),
        lambda: OccupancyGrid(CELLS.astype(float), 0.05),
        lambda: OccupancyGrid(CELLS, None),
        lambda: OccupancyGrid(CELLS, "fine"),
        lambda: OccupancyGrid(CELLS, (0.05, 0.05)),
        lambda: OccupancyGrid(CELLS, 0.05, (0.0, 0.0)),
        lambda: OccupancyGrid(CELLS, 0.05, (0.0, math.nan, 0.0)),
        lambda: OccupancyGrid(CELLS, 0.05).occupancy_at(np.zeros((4, 3))),
        lambda: OccupancyGrid(CELLS, 0.05).to_map("here"),
        lambda: load_map(None),
        lambda: save_map(CELLS, "map.yaml"),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(LocalizationError):
        call()


def test_lists_and_whole_numbers_serve():
    grid = OccupancyGrid(CELLS, np.int64(1), [0, 0, 0])
    assert grid.fingerprint == OccupancyGrid(CELLS, 1.0).fingerprint
    assert grid.occupancy_at([(1.5, 0.5), (0.5, 0.5), (math.nan, 0.5)]).tolist() == [100, 0, -1]
