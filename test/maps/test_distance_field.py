import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pf_localization.maps.distance_field import BORDER, FAR, DistanceField
from pf_localization.maps.grid import OccupancyGrid


@given(
    st.integers(1, 40), st.integers(1, 40), st.sampled_from([0.003, 0.1, 0.9]), st.integers(0, 99)
)
def test_distances_are_exact_to_the_nearest_surface_cell(height, width, density, seed):
    occupied = np.random.default_rng(seed).random((height, width)) < density
    field = DistanceField(OccupancyGrid((100 * occupied).astype(np.int8), 0.05))
    blocks = np.lib.stride_tricks.sliding_window_view(np.pad(occupied, 1, mode="edge"), (3, 3))
    walls = np.argwhere(occupied & ~blocks.all(axis=(2, 3))) + BORDER
    rows, columns = np.indices(field.squared.shape)[..., None]
    squared = (rows - walls[:, 0]) ** 2 + (columns - walls[:, 1]) ** 2
    assert np.array_equal(field.squared, squared.min(axis=2, initial=FAR))


def test_a_very_fine_map_is_pooled_and_keeps_its_thin_walls():
    cells = np.zeros((41, 41), np.int8)
    cells[:, 21] = 100
    field = DistanceField(OccupancyGrid(cells, 0.005))
    assert field.resolution == pytest.approx(0.02)
    assert np.flatnonzero(field.squared[BORDER + 3] == 0).tolist() == [BORDER + 5]
