"""Frames, mountings and publishers, as robots really have them."""

import numpy as np
import pytest
from pipeline_harness import Run

from pf_localization.geometry.se2 import IDENTITY, compose, invert
from pf_localization.localizer.estimate import State
from pf_localization.simulator import messages
from pf_localization.simulator.drive import Lidar

STOCK_NAV2 = {"odom_frame_id": "odom", "base_frame_id": "base_footprint"}


def rename(run, names, topics="/tf /tf_static /odom /scan"):
    for event in run.on(topics):
        for part in getattr(event.message, "transforms", [event.message]):
            part.header.frame_id = names(part.header.frame_id)
            if hasattr(part, "child_frame_id"):
                part.child_frame_id = names(part.child_frame_id)


def link(parent, child, pose=IDENTITY, stamp_ns=0):
    return messages.tf_message(stamp_ns, pose, parent, child)


@pytest.mark.parametrize("odometry", [("/tf",), ("/odom",), ("/tf", "/odom")])
def test_either_source_of_odometry_is_enough(odometry):
    run = Run(odometry=odometry).play()
    run.assert_tracks()
    assert run.pipeline.odometry_source == ("tf" if "/tf" in odometry else "topic")
    assert (run.pipeline.odom_frame, run.pipeline.base_frame) == ("odom", "base_link")
    assert run.told() == []
    last = run.results[-1]
    assert compose(last.map_to_odom, last.odometry) == pytest.approx(last.estimate.pose)


@pytest.mark.parametrize("odometry", [("/tf",), ("/odom",)])
@pytest.mark.parametrize(
    "parameters",
    [{}, STOCK_NAV2, {"odom_frame_id": "robot1/odom", "base_frame_id": "robot1/base_link"}],
)
def test_namespaced_frames(odometry, parameters):
    run = Run(odometry=odometry, duration=3)
    rename(run, "robot1/{}".format)
    run.play(**parameters).assert_tracks()
    assert (run.pipeline.odom_frame, run.pipeline.base_frame) == ("robot1/odom", "robot1/base_link")


def test_another_robot_on_the_same_tf_is_not_taken_for_ours():
    run = Run()
    rename(run, "robot2/{}".format)
    for event in run.on("/tf"):
        stamp = run.drive.stamp_ns(event.time)
        run.add(
            "/tf", event.time, link("robot1/odom", "robot1/base_link", (event.time, 0, 0), stamp)
        )
    run.events = [e for e in run.events if e.time > 2 or e.headers[0].frame_id != "robot2/odom"]
    run.play(start=False, **STOCK_NAV2)
    assert not any(result.odometry for result in run.during(0, 1.8))
    assert run.pipeline.odom_frame == "robot2/odom"
    run.assert_tracks(5)


def test_leading_slashes_are_ignored():
    run = Run(duration=3)
    rename(run, "/{}".format, "/tf /tf_static")
    run.give_pose(0.0)
    run.play(start=False, global_frame_id="/map", base_frame_id="/base_link").assert_tracks()
    assert run.told() == []


@pytest.mark.parametrize("parameters", [{}, STOCK_NAV2, {"base_frame_id": "base_link"}])
@pytest.mark.parametrize("odometry", [("/tf",), ("/odom",)])
@pytest.mark.parametrize(
    ("moved", "fixed"),
    [
        ("base_link", None),
        ("base_link", ("base_link", "base_footprint")),
        ("base_link", ("base_footprint", "base_link")),  # two parents
        ("base_footprint", ("base_footprint", "base_link")),
        ("base_footprint", None),  # nothing joins it to the lidar's base_link
    ],
)
def test_base_link_and_base_footprint_in_any_arrangement(moved, fixed, odometry, parameters):
    run = Run(odometry=odometry, duration=2.5)
    rename(run, lambda frame: moved if frame == "base_link" else frame, "/tf /odom")
    if fixed:
        run.add("/tf_static", 0.01, link(*fixed))
    run.play(**parameters).assert_tracks()
    assert "no_mounting" not in run.told()


def test_the_pose_is_that_of_the_configured_base():
    run = Run(duration=3)
    run.add("/tf_static", -1.0, link("base_link", "axle", (-0.4, 0.1, 0.5)))
    run.truth = lambda time: compose(run.drive.true_pose(time), (-0.4, 0.1, 0.5))
    run.play(base_frame_id="axle").assert_tracks()


def test_a_misspelt_base_frame_is_named():
    run = Run(duration=2).play(base_frame_id="base_lnk")
    assert run.states() == {State.WAITING}
    assert "base_lnk" in run.statuses[-1][1].reason


def test_a_missing_mounting_is_assumed_until_it_comes():
    run = Run(lidars=(Lidar(mounting=IDENTITY),))
    run.on("/tf_static")[0].arrival = 4.0
    run.play().assert_tracks()
    assert run.told() == ["no_mounting"]


def test_tf_odometry_that_starts_after_the_topic_takes_over():
    run = Run(odometry=("/tf", "/odom"))
    run.reset_odometry(3.0)  # a filter that starts late has an origin of its own
    run.remove("/tf", end=3.0)
    run.play().assert_tracks()
    assert run.pipeline.odometry_source == "tf"
    last = run.results[-1]
    on_tf = compose(invert(run.reported[3.0]), run.reported[7.94])
    assert compose(last.map_to_odom, on_tf) == pytest.approx(run.truth(7.94), abs=0.03)


def test_tf_odometry_on_an_earlier_clock_takes_over_too():
    run = Run(odometry=("/tf", "/odom"))
    run.remove("/tf", end=3.0)
    for event in run.on("/tf"):
        event.restamp(-1000)
    run.play().assert_tracks(dropped=2, within=(0.04, 0.02))


@pytest.mark.parametrize(
    ("parent", "offset", "clock"),
    [
        ("odom", (0.2, 0.1, 0.0), 0),
        ("odom", (0.0, 0.0, 0.3), 0),
        ("odom", (5.0, -3.0, 1.0), 0),
        ("odom", IDENTITY, -1e6),
        ("odom", IDENTITY, 1e6),
        ("world", (5.0, -3.0, 1.0), 0),
    ],
)
def test_of_two_publishers_of_odometry_one_is_followed(parent, offset, clock):
    run = Run()
    for event in run.on("/tf", 2.0):
        stamp = run.drive.stamp_ns(event.time + 0.01 + clock)
        pose = compose(offset, run.reported[event.time])
        run.add("/tf", event.time + 0.01, link(parent, "base_link", pose, stamp))
    run.play().assert_tracks()
    assert run.told() == ["odometry_flicker" if parent == "odom" else "two_parents"]
    corrections = np.array([result.map_to_odom[:2] for result in run.results])
    assert np.abs(np.diff(corrections, axis=0)).max() < 0.06


def test_another_localizers_transform_is_recorded_and_not_used():
    run = Run(duration=3)
    for time in np.arange(0.1, 3, 0.1):
        run.add("/tf", time, link("map", "odom", (40.0, 2.0, 1.0), 5))
    run.play().assert_tracks()
    assert run.pipeline.recorded_map_to_odom == pytest.approx((40.0, 2.0, 1.0))


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(("topic", "rate"), [("/scan", 10), ("/scan", 7), ("/scan_rear", 25)])
def test_two_lidars_are_both_used(topic, rate, live):
    front = Lidar(mounting=(0.3, 0.1, 0.4), field_of_view=3.0, beams=200)
    rear = Lidar(topic, "rear", (-0.3, -0.1, 3.0), True, rate, beams=90, field_of_view=2.0)
    run = Run(lidars=(front, rear), duration=5).play(live=live)
    run.assert_tracks(0.3)
    assert all(250 < len(result.estimate.points) <= 290 for result in run.during(0.3))
    if not live:
        stamps = [result.stamp_ns for result in run.results]
        assert stamps == sorted(stamps)


def test_one_of_two_lidars_may_have_its_own_clock_or_stop():
    rear = Lidar("/scan_rear", "rear", (-0.3, 0.0, 3.0), rate=7)
    run = Run(lidars=(Lidar(), rear))
    for event in run.on("/scan_rear"):
        event.restamp(-1e6)
    run.remove("/scan", 6.0)
    run.play().assert_tracks()
    assert max(run.delays[30:]) < 0.4
    assert run.statuses[-1][1].state is State.TRACKING
