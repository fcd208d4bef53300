import numpy as np
import pytest

from pf_localization.geometry.se2 import is_near
from pf_localization.models import search

HERE = (2.0, 1.5, 0.4)


def test_the_coarse_search_finds_both_places_that_fit_a_rectangle(room):
    best = room.map.search.coarse_poses(room.scan(*HERE), 4).tolist()
    for place in (HERE, (4.0, 2.5, 0.4 + np.pi)):
        assert any(is_near(pose, room.pose(*place), 0.3, 0.1) for pose in best)


def test_free_poses_cover_the_room_evenly(room, rng):
    poses = room.map.search.free_poses(20_000, rng)
    assert np.mean(room.grid.occupancy_at(poses[:, :2]) == 0) > 0.9
    assert poses[:, :2].mean(axis=0) == pytest.approx(room.pose(3, 2, 0)[:2], abs=0.15)


def test_a_map_too_large_to_try_whole_is_pruned_without_losing_the_place(room, monkeypatch):
    monkeypatch.setattr(search, "MAX_BLOCKS", 30)
    best = room.map.search.coarse_poses(room.scan(*HERE), 4).tolist()
    assert any(is_near(pose, room.pose(*HERE), 0.3, 0.1) for pose in best)
