import numpy as np
import pytest

from pf_localization.maps.distance_field import DistanceField
from pf_localization.maps.grid import FREE, OCCUPIED, UNKNOWN, OccupancyGrid
from pf_localization.maps.unknown_space import with_unknown_space
from pf_localization.models.search import MapSearch


def two_rooms(turn):
    """Walls one cell thick, around two rooms that a hollow partition and a door lie between."""
    rows, columns = np.indices((200, 200)) - 100
    x = np.cos(turn) * columns + np.sin(turn) * rows
    y = np.cos(turn) * rows - np.sin(turn) * columns
    inside = (abs(x) < 60) & (abs(y) < 40) & ((abs(x) > 2.5) | (abs(y) < 9))
    beside = np.logical_or.reduce([np.roll(inside, s, axis) for s in (1, -1) for axis in (0, 1)])
    return np.where(inside, FREE, np.where(beside, OCCUPIED, UNKNOWN)).astype(np.int8)


@pytest.mark.parametrize("turn", [0.0, 0.3, np.pi / 4])
def test_the_outside_and_the_inside_of_walls_are_found_again(turn):
    cells = two_rooms(turn)
    found = with_unknown_space(np.maximum(cells, FREE), 0.05)
    assert np.array_equal(found == OCCUPIED, cells == OCCUPIED)
    assert np.mean(found[cells == UNKNOWN] == UNKNOWN) > 0.999
    assert np.mean(found[cells == FREE] == FREE) > 0.98  # all but the tips of the corners


def test_a_map_that_has_its_unknown_cells_is_left_alone():
    cells = two_rooms(0.3)
    cells[:20] = FREE
    assert np.array_equal(with_unknown_space(cells, 0.05), cells)


def test_an_open_yard_is_still_searched_and_the_map_is_not_changed():
    cells = np.zeros((200, 200), np.int8)
    cells[20:180, 20] = cells[20, 20:180] = OCCUPIED
    grid = OccupancyGrid(cells.copy(), 0.05)
    poses = MapSearch(DistanceField(grid)).free_poses(1000, np.random.default_rng(0))
    assert np.mean((poses[:, :2] > 5).all(axis=1)) > 0.2
    assert np.array_equal(grid.cells, cells)
