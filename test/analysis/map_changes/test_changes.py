import math

import numpy as np
import pytest
from rooms import CRATE, SCREEN, room, sightings_of

from pf_localization.analysis.map_changes.changes import find_glass, find_map_changes, share_gone
from pf_localization.analysis.map_changes.sightings import TO_FIND
from pf_localization.localizer.estimate import State
from pf_localization.simulator.drive import Lidar
from pf_localization.simulator.ray_casting import cast_at_circles
from pf_localization.simulator.world import MapWorld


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


def test_people_who_brush_along_the_walls_for_minutes_change_nothing():
    world = room(CRATE, SCREEN)
    sightings = sightings_of(world, world, detail=TO_FIND, people=14, duration=150)
    assert find_map_changes(sightings) == []


def test_only_tracked_scans_count():
    assert find_map_changes(sightings_of(room(CRATE), room(SCREEN), State.LOST)) == []


def test_another_building_contradicts_most_walls_and_a_changed_room_few():
    cubicles = room(np.s_[20:140:20, 20:220], np.s_[20:140, 20:220:20])
    assert share_gone(sightings_of(room(), cubicles, duration=10)) > 0.5
    assert 0 < share_gone(sightings_of(room(CRATE), room(SCREEN), duration=10)) < 0.1


TROLLEY = tuple((x, y, 0.04) for x in np.arange(-0.4, 1.2, 0.05) for y in (-0.35, 0.35))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "lidar",
    [Lidar(attachments=TROLLEY), Lidar(pitch=0.1), Lidar(false_returns=0.05, missing_returns=0.2)],
    ids=["load", "floor", "dust"],
)
def test_what_travels_with_the_robot_changes_nothing(lidar, seed):
    world = room(CRATE, SCREEN)
    assert find_map_changes(sightings_of(world, world, lidars=(lidar,), seed=seed)) == []


class WithSomeoneStanding(MapWorld):
    def ranges(self, rays, reach):
        to_person = cast_at_circles(rays, np.array([[6.0, 7.0]]), 0.2)
        return np.minimum(super().ranges(rays, reach), to_person)


@pytest.mark.parametrize(("seconds", "changes"), [(20, 0), (60, 1)])
def test_something_of_a_persons_size_must_stand_for_long(seconds, changes):
    sightings = sightings_of(WithSomeoneStanding(room(), 0), room(), duration=seconds)
    assert len(find_map_changes(sightings)) == changes


@pytest.mark.parametrize("people", [0, 6])
def test_glass_has_not_gone(people):
    world = MapWorld(room(), 0)
    world.obstacles, world.glass = room(SCREEN), np.array([[8.0, 5.55, 9.5, 5.55]])
    assert find_map_changes(sightings_of(world, room(SCREEN), people=people)) == []


@pytest.mark.parametrize("is_glass", [True, False])
def test_glass_is_told_from_a_wall_that_has_gone(is_glass):
    wall, world = np.s_[110:112, 140:200], MapWorld(room(), 0)
    if is_glass:
        world.obstacles, world.glass = room(wall), np.array([[7.0, 5.55, 10.0, 5.55]])
    panes = find_glass(sightings_of(world, room(wall)))
    assert len(panes) == is_glass
    assert all(math.dist(pane.centres.mean(axis=0), (8.5, 5.55)) < 0.7 for pane in panes)
