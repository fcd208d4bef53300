"""Robots whose wheels are absent, late or dead."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pipeline_harness import YEAR, Run

from pf_localization.geometry.se2 import IDENTITY, between, compose
from pf_localization.inputs.pipeline import Pipeline
from pf_localization.localizer.estimate import State
from pf_localization.simulator import messages
from pf_localization.simulator.drive import Lidar

SWEEPING = {"speed": 1.2, "turn_rate": 1.5, "duration": 14, "lidars": (Lidar(sweep_time=0.1),)}


@pytest.mark.parametrize("live", [False, True])
def test_the_scans_alone_give_the_pose_and_no_tf(live):
    run = Run(odometry=()).play(live=live)
    run.assert_tracks()
    assert max(run.delays) < 1.11
    assert max(run.delays[11:]) == 0
    assert not any(r.odometry or r.map_to_odom or r.odom_to_base for r in run.results)
    assert (run.pipeline.odometry_source, run.pipeline.base_frame) == (None, "base_link")
    assert run.told() == ["no_odometry"]
    assert "publish_odometry" in run.pipeline.faults()[0].text
    assert run.statuses[-1][1].state is State.TRACKING
    assert set(run.pipeline.calibration()["odometry"].values()) == {None}


def test_with_no_tf_at_all_the_pose_is_the_lidars():
    run = Run(odometry=(), duration=3)
    run.remove("/tf_static")
    run.truth = lambda time: compose(run.drive.true_pose(time), Lidar().mounting)
    run.play().assert_tracks()
    assert run.pipeline.base_frame == "laser"


def test_skewed_scans_are_straightened_by_their_own_motion():
    run = Run(odometry=(), **SWEEPING).play()
    bent = Run(odometry=(), **SWEEPING)
    for event in bent.on("/scan"):
        event.message.time_increment = 0.0
    assert run.states() == {State.TRACKING}
    assert (run.errors().mean(axis=0) < bent.play(calibrate=False).errors().mean(axis=0) / 3).all()


def test_so_they_are_while_the_encoders_are_dead():
    run = Run(dead_encoders=((3.0, 14.0),), **SWEEPING).play()
    assert run.states() == {State.TRACKING}
    assert (run.errors(5.0).mean(axis=0) < (0.015, 0.01)).all()


@pytest.mark.parametrize("topic", ["/tf", "/odom"])
@pytest.mark.parametrize("clock", [0.0, -YEAR])
def test_late_odometry_is_taken_up_with_no_jump_and_is_missed_when_it_stops(topic, clock):
    run = Run(odometry=(topic,), duration=9)
    run.remove(topic, end=4.0)
    run.remove(topic, 7.0)
    for event in run.on(topic):
        event.restamp(clock)
    run.play(live=True).assert_tracks(end=6.9, dropped=1)
    assert all(result.map_to_odom for result in run.during(4.2, 6.9))
    assert "no_odometry" not in [fault.kind for fault in run.pipeline.faults()]
    assert run.statuses[-1][1] == (
        State.WAITING,
        "the odometry has stopped: check the base's driver",
    )


@pytest.mark.parametrize("spoil", ["zero", "back", "forward", "second lidar"])
def test_the_stamps_may_be_wrong_too(spoil):
    rear = Lidar("/scan_rear", "rear", (-0.3, 0.0, 3.0), rate=7)
    run = Run(odometry=(), duration=6, lidars=(Lidar(), rear)[: 1 + (spoil == "second lidar")])
    for event in run.on("/scan_rear"):
        event.restamp(YEAR)
    for event in run.on("/scan") if spoil == "zero" else ():
        event.restamp(to=0)
    for event in run.on("/scan", 3.0):
        event.restamp({"back": -YEAR, "forward": YEAR}.get(spoil, 0.0))
    run.play().assert_tracks(1.2, dropped=4, within=(0.06, 0.03))
    run.assert_tracks(4.5, 5.8, within=(0.06, 0.03))


@pytest.fixture
def echoing(monkeypatch):
    """What the node publishes comes back to it."""
    process = Pipeline.process

    def process_and_hear(pipeline, now):
        results = process(pipeline, now)
        for result in results:
            if pose := result.odom_to_base:
                pipeline.on_tf(messages.tf_message(result.tf_stamp_ns, pose), now)
                pipeline.on_odometry(messages.odometry_message(result.tf_stamp_ns, pose, 0, 0), now)
        return results

    monkeypatch.setattr(Pipeline, "process", process_and_hear)


def test_the_lidars_own_odometry_is_continuous_and_is_not_taken_for_wheels(echoing):
    run = Run(odometry=(), kidnap_at=6.0).play(publish_odometry=True)
    assert run.pipeline.odometry_source is None
    path = np.array([result.odom_to_base[:2] for result in run.results])
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() < 0.08
    first, last = run.results[0], run.during(end=6.0)[-1]
    driven = between(run.truth(run.time_of(first)), run.truth(run.time_of(last)))
    assert between(first.odom_to_base, last.odom_to_base) == pytest.approx(driven, abs=0.03)
    assert compose(last.map_to_odom, last.odom_to_base) == pytest.approx(last.estimate.pose)
    step = between(run.truth(5.85), run.truth(5.95))
    assert last.velocity == pytest.approx(np.divide(step, 0.1), abs=0.1)


def test_it_gives_way_to_a_drivers(echoing):
    run = Run(duration=5)
    run.remove("/tf", end=3.0)
    run.play(publish_odometry=True).assert_tracks()
    assert all(result.odom_to_base for result in run.during(end=2.9))
    assert not any(result.odom_to_base for result in run.during(3.1))


@pytest.mark.parametrize("noise", [0.0, 0.015])
def test_a_repeated_scan_is_frozen_only_if_it_has_noise(noise):
    lidar = replace(Lidar(mounting=IDENTITY), noise=noise, frozen=((2.0, math.inf),))
    run = Run(odometry=(), parked=True, duration=4, lidars=(lidar,)).play()
    assert ("frozen_lidar" in run.told()) == bool(noise)
    assert run.statuses[-1][1].state is (State.WAITING if noise else State.TRACKING)
