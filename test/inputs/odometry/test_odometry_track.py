"""Which steps of the odometry are motion, and where the base was between its samples."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pf_localization.geometry.se2 import IDENTITY, between, compose, wrap_angle
from pf_localization.inputs.odometry.gate import OdometryGate, Sample
from pf_localization.inputs.odometry.track import HISTORY, MAX_EXTRAPOLATION, Event, OdometryTrack


def driven(samples):
    """The track and its events, with the gate in front as in the pipeline."""
    track = OdometryTrack()
    gate, events = OdometryGate(track), []
    for time, pose in samples:
        events += [track.add(s.time, s.pose) for s in gate.admit(Sample(time, pose, time))]
    events += [track.add(s.time, s.pose) for s in gate.release()]
    return track, [event for event in events if event]


def straight(count, speed=1.0, period=0.02):
    return [(n * period, (5 + speed * n * period, 1.0, 0.0)) for n in range(count)]


def test_interpolation_crosses_the_wrap_and_extrapolation_is_short():
    track, events = driven([(0.0, (1.0, 0.0, 3.0)), (1.0, (2.0, 0.0, -3.0))])
    assert not events
    assert track.at(0.25) == pytest.approx((1.25, 0, 3 + (math.tau - 6) / 4))
    assert track.at(-5) == (1.0, 0.0, 3.0)
    assert track.at(1.1)[0] == pytest.approx(2.1)
    assert track.at(99)[0] == pytest.approx(2 + MAX_EXTRAPOLATION)


def test_a_burst_of_stamps_does_not_inflate_the_extrapolation():
    track, _ = driven([*straight(20), (0.3801, (5.4, 1.0, 0.0))])
    assert track.at(0.48)[0] == pytest.approx(5.5, abs=0.03)


def test_a_long_gap_is_covered_only_if_the_robot_stood_still():
    track, _ = driven([(0.0, (1, 0, 0)), (60.0, (1, 0, 0)), (120.0, (9, 0, 0))])
    covered = [time for time in (-1, -0.1, 30, 60.1, 90, 119.9, 120.1, 121) if track.covers(time)]
    assert covered == [-0.1, 30, 60.1, 119.9, 120.1]


@given(
    period=st.sampled_from([0.005, 0.02, 0.1, 0.5, 60.0]),
    speed=st.floats(-20, 20),
    turn_rate=st.floats(-3, 3),
    at_origin=st.integers(2, 29),
)
def test_steady_motion_is_never_a_reset_even_through_the_origin(
    period, speed, turn_rate, at_origin
):
    turn = turn_rate * min(period, 0.1)
    step, poses = (speed * min(period, 0.5), 0.0, turn), [IDENTITY]
    for _ in range(29):
        poses.append(compose(poses[-1], step))
    samples = [(n * period, between(poses[at_origin], pose)) for n, pose in enumerate(poses)]
    track, events = driven(samples)
    assert not events
    assert track.at(29 * period) == pytest.approx(samples[-1][1])


@given(st.tuples(st.floats(2, 1e6), st.floats(-1e6, 1e6), st.floats(-3, 3)))
def test_any_lasting_jump_is_absorbed(jump):
    samples = straight(40)
    jumped = compose(samples[20][1], jump)
    samples[20:] = [(t, compose(jumped, between(samples[20][1], p))) for t, p in samples[20:]]
    track, events = driven(samples)
    assert events == [Event.RESET]
    assert track.at(0.78) == pytest.approx((5.78, 1, 0), abs=1e-6)
    x, y, yaw = between(track.as_reported(0.78, track.at(0.78)), samples[-1][1])
    assert (x, y, wrap_angle(yaw)) == pytest.approx(IDENTITY, abs=1e-3)


def test_a_fast_step_after_slow_ones_is_motion():
    samples = [(0.0, (1, 0, 0)), (200.0, (4, 0, 0)), (200.3, (8, 1, 1)), (500.0, (8, 1, 1))]
    assert driven([*samples, (501.0, (15, 1, 2))])[1] == []


def test_a_sudden_speed_that_lasts_costs_one_step():
    samples = straight(20, 0.0, 0.1) + [(2 + n / 10, (7.0 + 2 * n, 1.0, 0.0)) for n in range(20)]
    track, events = driven(samples)
    assert events == [Event.RESET]
    assert track.at(3.9)[0] == pytest.approx(samples[-1][1][0] - 2)


def test_late_and_repeated_samples_are_ignored():
    samples = straight(30)
    track, events = driven([*samples[:20], samples[19], samples[5], *samples[20:]])
    assert (track.times, events) == ([time for time, _ in samples], [])


@pytest.mark.parametrize(("speed", "event"), [(0.0, Event.CLOCK_BACK), (1.0, Event.REWOUND)])
def test_time_that_starts_again_drops_the_history(speed, event):
    track, events = driven(straight(200, speed) + straight(10, speed))
    assert (len(track.times), events) == (10, [event])


def test_the_history_is_bounded():
    track, _ = driven(straight(3 * HISTORY))
    assert HISTORY <= len(track.times) <= 2 * HISTORY + 1
    assert track.at(200.01)[0] == pytest.approx(205.01)
