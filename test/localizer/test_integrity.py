"""No misleading scan, on sites where things have moved."""

import pytest

from benchmarks.accuracy import score
from benchmarks.integrity import run_episode
from pf_localization.simulator.episodes.draw import draw_episode

STALE = ["look_alike_aisles", "ward_doors", "unmapped_wing", "shifted_rack", "floor_plan"]


@pytest.mark.parametrize("drive", [*STALE, "glass_front"])
def test_recorded_troubles(shared_data, drive):
    result = score(shared_data / "troubles" / drive)
    assert result.misleading == 0 and result.available >= 0.97 and result.inside >= 0.85
    assert drive != "shifted_rack" or result.rmse < 0.03


def test_random_episodes_from_the_true_start():
    outcomes = [run_episode(draw_episode(seed)) for seed in range(4, 12)]
    assert sum(each.misleading for each in outcomes) == 0
    assert sum(each.available for each in outcomes) > 0.98 * sum(each.scans for each in outcomes)


@pytest.mark.parametrize("seed", [0, 1])
def test_on_another_buildings_map_there_is_no_pose(seed):
    assert run_episode(draw_episode(seed, wrong_map=True), true_start=False).tracking == 0
