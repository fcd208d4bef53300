"""A second lidar, at a height that the map does not show."""

import numpy as np
import pytest
from pipeline_harness import Run

from pf_localization.simulator.drive import Lidar

LOW = Lidar("/scan_low", "low", (0.3, 0.0, 0.0), rate=12)


def with_a_low_lidar(other_world):
    run = Run(duration=5, lidars=(LOW, Lidar()))
    others = Run(other_world, duration=5, lidars=(LOW,)).on("/scan_low")
    for event, other in zip(run.on("/scan_low"), others, strict=True):
        event.message.ranges = np.minimum(event.message.ranges, other.message.ranges)
    return run


@pytest.mark.parametrize("start", [False, True])
def test_it_hardly_delays_the_first_pose_and_costs_no_accuracy(start):
    alone = Run(duration=5).play(start=start)
    found = next(alone.time_of(result) for result in alone.results if result.estimate.pose)
    run = with_a_low_lidar("twin_rooms").play(start=start)
    run.assert_tracks(found + 0.3)
    assert run.errors(2.0)[:, 0].mean() < alone.errors(2.0)[:, 0].mean() + 0.003
    assert "lidar_left_out:low" in [notice.kind for notice in run.notices]
    assert len(run.results[-1].estimate.points) <= 360


def test_it_is_taken_back_when_it_sees_the_map_again():
    run = Run(duration=9, lidars=(LOW, Lidar()))
    for event in run.on("/scan_low", end=2.0):
        event.message.ranges = np.random.default_rng(0).normal(0.6, 0.01, 360) + event.time / 100
    run.play().assert_tracks(1.0)
    assert len(run.during(1.5)[0].estimate.points) <= 360 < len(run.results[-1].estimate.points)
