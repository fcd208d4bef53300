import math

import numpy as np
import pytest

from pf_localization.analysis.map_changes.changes import find_map_changes
from pf_localization.analysis.map_changes.sightings import Sightings
from pf_localization.inputs.pipeline import Result
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.scan import Scan
from pf_localization.simulator.drive import Scenario, simulate

CRATE, SCREEN = np.s_[30:50, 60:80], np.s_[110:112, 160:190]  # around (3.5, 2) and (8.75, 5.55)


def room(*things):
    cells = np.full((160, 240), 100, dtype=np.int8)
    cells[2:-2, 2:-2] = 0
    for thing in things:
        cells[thing] = 100
    return OccupancyGrid(cells, 0.05)


def sightings_of(world, grid, state=State.TRACKING, **options):
    drive = simulate(world, Scenario(duration=40, odometry_rate=1, **options))
    sightings = Sightings(grid)
    for topic, time, message in drive:
        if topic == "/scan":
            angles = message.angle_min + message.angle_increment * np.arange(len(message.ranges))
            points = np.c_[np.cos(angles), np.sin(angles)] * message.ranges[:, None]
            scan = Scan.from_points(np.add(points, (0.15, 0)), (0.15, 0))
            sightings.add(Result(0, 0, time, Estimate(state, drive.true_pose(time)), scan=scan))
    return sightings


@pytest.mark.parametrize("people", [0, 6])
def test_what_has_come_is_told_from_what_has_gone(people):
    changes = find_map_changes(sightings_of(room(CRATE), room(SCREEN), people=people))
    assert {change.kind for change in changes} == {"new", "gone"}
    for change in changes:
        expected = (3.5, 2.0) if change.kind == "new" else (8.75, 5.55)
        assert math.dist(change.centres.mean(axis=0), expected) < 0.7


@pytest.mark.parametrize("seed", range(3))
def test_a_crowd_changes_nothing(seed):
    world = room(CRATE, SCREEN)
    assert find_map_changes(sightings_of(world, world, people=14, seed=seed)) == []


def test_only_tracked_scans_count():
    assert find_map_changes(sightings_of(room(CRATE), room(SCREEN), State.LOST)) == []
