"""Start poses, maps that change, and surroundings that mislead."""

import math
from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np
import pytest
from pipeline_harness import Run

from pf_localization.geometry.se2 import IDENTITY, compose, invert, is_near
from pf_localization.inputs import map_keeper
from pf_localization.localizer.estimate import State
from pf_localization.maps.grid import FREE, UNKNOWN, OccupancyGrid
from pf_localization.simulator import messages
from pf_localization.simulator.drive import Lidar
from pf_localization.simulator.floor_plans import Box, FloorPlan
from pf_localization.simulator.world import draw_map


def send_map(run, time, grid):
    run.add("/map", time, messages.map_message(grid))


def moved(run, shift):
    """The same building in another map frame, and the truth in that frame."""
    grid = replace(run.map, origin=compose(shift, run.map.origin))
    return grid, lambda time: compose(shift, run.drive.true_pose(time))


# In the twin rooms only a given pose can say where the robot is.


def test_a_pose_sent_before_the_map_is_carried_along_until_it_comes():
    run = Run("twin_rooms")
    send_map(run, 4.0, run.map)
    run.map = None
    run.give_pose(0.5)
    run.play(start=False).assert_tracks(4.0)
    assert set(run.pipeline.dropped) == {"no map"}


def test_a_pose_sent_before_anything_else():
    run = Run("twin_rooms", duration=2)
    run.give_pose(-30.0, run.truth(0))
    run.play(start=False).assert_tracks()


def test_a_pose_holds_at_its_stamp():
    run = Run("twin_rooms")
    message = messages.initial_pose_message(run.drive.stamp_ns(2.0), run.truth(2.0))
    run.add("/initialpose", 6.0, message)
    run.play(start=False).assert_tracks(6.0)


def test_a_pose_in_another_frame_is_refused():
    run = Run("twin_rooms", duration=2)
    run.give_pose(0.0)
    run.events[-1].message.header.frame_id = "odom"
    assert run.play(start=False).states() == {State.SEARCHING}
    assert "'odom'" in run.notices[0].text


def test_set_initial_pose_with_odometry_starting_5_s_later():
    run = Run("twin_rooms", parked=True)
    run.report(lambda pose: compose((8.0, -3.0, 2.0), pose))
    run.remove("/tf", end=5.0)
    x, y, yaw = run.truth(0)
    run.play(False, set_initial_pose=True, initial_pose_x=x, initial_pose_y=y, initial_pose_yaw=yaw)
    run.assert_tracks()
    assert not any(result.map_to_odom for result in run.during(0, 4.8))
    assert all(result.map_to_odom for result in run.during(5.0))


@pytest.mark.parametrize("period", [0.1, 1.0, 3.5])
@pytest.mark.parametrize("start", [False, True])
def test_basic_navigators_repeated_origin_does_not_mislead(period, start):
    run = Run()
    for time in np.arange(0.3, 8, period):
        run.give_pose(time, IDENTITY)
    run.play(start=start).assert_tracks(0 if start else 3)
    assert run.errors().max() < 0.05


@pytest.mark.parametrize("world", ["office", "twin_rooms"])
def test_the_origin_is_favoured_where_the_robot_is_there_but_settles_no_twins(world):
    run = Run(world, duration=3)
    run.map, run.truth = moved(run, invert(run.truth(0)))
    for time in np.arange(0.0, 3, 0.5):
        run.give_pose(time, IDENTITY)
    first = run.play(start=False).results[0].estimate
    assert is_near(first.pose or first.candidates[0], IDENTITY, 0.1, 0.1)
    assert run.states(1.0) == {State.TRACKING if world == "office" else State.SEARCHING}


def test_a_restart_in_the_same_spot_recalls_the_pose():
    memory = Run("twin_rooms", parked=True, duration=1).play().pipeline.memory()
    run = Run("twin_rooms", parked=True, duration=2)
    run.add("call", -1.0, lambda pipeline: pipeline.recall(memory))
    run.play(start=False).assert_tracks(1.0)


@pytest.mark.parametrize("start", [False, True])
def test_a_map_origin_with_a_yaw(start):
    run = Run()
    grid, run.truth = moved(run, (5.0, -2.0, 3.14))
    run.map = None
    send_map(run, -1.0, grid)
    run.play(start=start).assert_tracks(0 if start else 3)
    assert run.told() == ["map_yaw"]


def test_a_larger_map_of_the_same_place_keeps_the_pose():
    run = Run("twin_rooms")
    cells = np.pad(run.map.cells, ((40, 7), (20, 90)), constant_values=UNKNOWN)
    send_map(run, 6.0, OccupancyGrid(cells, 0.05, compose(run.map.origin, (-1.0, -2.0, 0.0))))
    run.play().assert_tracks()
    assert run.pipeline.grid.cells.shape == cells.shape


@pytest.mark.parametrize("first_map_only", [False, True])
def test_a_map_that_the_pose_does_not_fit_starts_a_search(first_map_only):
    run = Run(duration=10)
    grid, truth = moved(run, (3.0, 2.0, 0.0))
    send_map(run, 6.0, replace(grid, cells=grid.cells[:-3]))
    run.play(first_map_only=first_map_only)
    if not first_map_only:
        run.truth = truth
    run.assert_tracks(6.0 if first_map_only else 9.0)
    assert run.errors(6.0).max() < 0.05


@pytest.mark.parametrize("pose_time", [3.0, 6.9, 7.1, 11.0])
def test_a_lift_takes_the_pose_for_the_next_floor(pose_time):
    run = Run(parked=True, duration=13, odometry_rate=20)
    angles = np.linspace(-math.pi, math.pi, 360, endpoint=False) + 1e-6
    cabin = np.minimum(0.7 / abs(np.cos(angles)), 0.6 / abs(np.sin(angles)))
    for event in run.on("/scan", 2.0):
        event.message.ranges = cabin.astype(np.float32)
    send_map(run, 7.0, Run("twin_rooms", duration=1).map)
    run.give_pose(pose_time, (12.0, 3.0, 1.0))
    run.truth = lambda time: (12.0, 3.0, 1.0) if time > 2 else run.drive.true_pose(0)
    run.play().assert_tracks(max(pose_time, 7.0), within=(0.1, 0.05))


def test_the_same_map_every_second_rebuilds_nothing(monkeypatch):
    once = Run().play()
    built, prepare = [], map_keeper.PreparedMap.__init__
    monkeypatch.setattr(
        map_keeper.PreparedMap, "__init__", lambda *a: built.append(a) or prepare(*a)
    )
    run = Run()
    for second in range(8):
        send_map(run, second, run.map)
    run.play()
    assert len(built) == 1
    assert [r.estimate.pose for r in run.results] == [r.estimate.pose for r in once.results]


class BusyExecutor(Executor):
    """Does nothing until `finish`, and everything at once from then on."""

    def __init__(self):
        self.jobs, self.busy = [], True

    def submit(self, work):
        self.jobs.append((future := Future(), work))
        if not self.busy:
            self.finish()
        return future

    def finish(self, _=None):
        self.busy = False
        while self.jobs:
            future, work = self.jobs.pop()
            future.set_result(work())


def test_a_huge_map_is_prepared_without_holding_up_the_caller():
    run, executor = Run(duration=4), BusyExecutor()
    height, width = run.map.cells.shape
    room = ((0, 4000 - height), (0, 12000 - width))  # 600 by 200 m
    run.map = replace(run.map, cells=np.pad(run.map.cells, room, constant_values=UNKNOWN))
    run.give_pose(0.0)
    run.add("call", 2.0, executor.finish)
    run.play(start=False, live=True, executor=executor).assert_tracks(2.0)
    assert {status.reason for time, status in run.statuses if 0.1 < time < 2} == {
        "preparing the map"
    }


def test_a_map_whose_outside_reads_as_free():
    run = Run()
    cells = np.pad(run.map.cells, 200, constant_values=UNKNOWN)
    cells[cells == UNKNOWN] = FREE
    run.map = OccupancyGrid(cells, 0.05, compose(run.map.origin, (-10.0, -10.0, 0.0)))
    run.play(start=False).assert_tracks(3.0)
    assert run.errors().max() < 0.05


def test_unknown_cells_that_read_as_free_cost_no_accuracy():
    run = Run()
    run.map = replace(run.map, cells=np.maximum(run.map.cells, FREE))
    assert run.play().errors()[:, 0].mean() < Run().play().errors()[:, 0].mean() + 0.0005


def test_identical_parallel_corridors():
    outlines = [[(0, y), (20, y), (20, y + 2), (0, y + 2)] for y in (0, 2.4, 4.8)]
    pillars = [Box(x, y + 0.1, 0.3, 0.2) for x in (4, 9, 15) for y in (0, 2.4, 4.8)]
    grid = draw_map(FloorPlan(outlines, [(1, 1), (1, 3.4), (1, 5.8)], pillars))
    run = Run(grid, start=(3.0, 3.4), duration=20, speed=1.2).play()
    run.assert_tracks(within=(0.06, 0.01))


def test_people_hiding_half_the_scan():
    Run(people=14, duration=20).play().assert_tracks(within=(0.05, 0.015))


@pytest.mark.parametrize("parked", [False, True])
def test_a_robot_carried_elsewhere_says_so_and_recovers(parked):
    run = Run(kidnap_at=4.0, duration=8, parked=parked).play()
    run.assert_tracks(end=4.0)
    assert State.LOST in run.states(4.0, 4.2)
    run.assert_tracks(5.0)
    assert run.errors().max() < 0.05


def test_two_equally_good_places_give_no_pose():
    run = Run("twin_rooms", duration=15).play(start=False)
    assert run.states() == {State.SEARCHING}
    assert not any(result.estimate.pose or result.map_to_odom for result in run.results)
    x, y, yaw = run.truth(run.time_of(run.results[-1]))
    for place in ((x % 10, y, yaw), (x % 10 + 10, y, yaw)):
        assert any(is_near(place, c, 0.2, 0.1) for c in run.results[-1].estimate.candidates)
    assert "several places" in run.statuses[-1][1].reason


def test_motion_tells_two_equally_good_places_apart():
    """Two equal corridors, of which one has a pillar out of the lidar's first sight."""
    outlines = [[(0, y), (14, y), (14, y + 2), (1, y + 2)] for y in (0, 4)]
    boxes = [Box(2.5, y + 0.2, 0.6, 0.4) for y in (0, 4)] + [Box(10, 1.7, 3.0, 0.6)]
    plan = FloorPlan(outlines, [(2, 1), (2, 5)], boxes, tour=[(2, 1), (13, 0.8)])
    run = Run(plan, duration=14, speed=1.0, lidars=(Lidar(max_range=4.0),)).play(start=False)
    assert run.states(0, 3) == {State.SEARCHING}
    assert run.results[0].estimate.candidate_weights[0] < 0.55
    assert run.states(8) == {State.TRACKING}
    assert run.errors().max() < 0.3
