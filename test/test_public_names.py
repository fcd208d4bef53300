"""Whatever a public name is given, it works or raises LocalizationError."""

import math
import subprocess
import sys
from contextlib import suppress
from dataclasses import fields
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import pf_localization
from pf_localization import (
    LocalizationError,
    Localizer,
    OccupancyGrid,
    Parameters,
    Scan,
    State,
    load_map,
)
from pf_localization.models.motion.mixture import Motion
from pf_localization.replay.bag import Bag
from pf_localization.replay.run import replay
from pf_localization.simulator.drive import Lidar, Scenario, simulate
from pf_localization.simulator.recording import record
from pf_localization.smc import resampling, sampling, steps
from pf_localization.smc.particles import Particles

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, on NaN and overflow

ROOT = Path(__file__).parents[1]
HERE, ORIGIN, SIGMAS = (1.0, 1.0, 0.0), (0.0, 0.0, 0.0), (0.1, 0.1, 0.1)
RNG, WEIGHTS = np.random.default_rng(0), np.array([0.2, 0.3, 0.5])
CELLS = np.full((42, 62), 100, dtype=np.int8)
CELLS[1:21, 1:61] = CELLS[1:41, 1:21] = 0
ROOM = OccupancyGrid(CELLS, 0.1)


@cache
def room_scan():
    angles = np.linspace(0, math.tau, 180, endpoint=False)
    rays = np.arange(0, 6, 0.01)[:, None, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    blocked = ROOM.occupancy_at(rays.reshape(-1, 2) + HERE[:2]).reshape(-1, 180) == 100
    return Scan.from_points(rays[blocked.argmax(axis=0), np.arange(180)])


def assert_sound(estimate):
    assert (estimate.pose is None) == (estimate.covariance is None)
    assert estimate.pose or estimate.state is not State.TRACKING
    if estimate.pose:
        assert np.isfinite(estimate.pose).all() and np.isfinite(estimate.covariance).all()
        assert estimate.covariance.diagonal().min() > 0
    assert estimate.fit is None or 0 <= estimate.fit <= 1
    assert not estimate.particles or estimate.particles.weights.sum() == pytest.approx(1)
    assert 0 <= sum(estimate.candidate_weights) <= 1 + 1e-9


def started(grid=ROOM, parameters=None, executor=None, **models):
    localizer = Localizer(grid, parameters, executor, **models)
    localizer.set_pose(HERE)
    for time in (0.0, 0.6):
        assert_sound(localizer.update(room_scan(), ORIGIN, time))
    return localizer


SEEDED = Parameters(random_seed=0)


def command(name, **arguments):
    """A call to a localizer that is tracking. It must take the next scan, whatever came of that."""
    localizer = started(parameters=SEEDED)
    try:
        getattr(localizer, name)(**arguments)
    finally:
        try:
            assert_sound(localizer.update(room_scan(), ORIGIN, 1.2))
        except LocalizationError as error:
            pytest.fail(f"a good scan was refused: {error}")


def with_sensor_returning(value):
    sensor = SimpleNamespace(log_likelihood=lambda poses, scan: value)
    started(parameters=SEEDED, sensor_model=sensor)


def with_motion_returning(value):
    started(parameters=SEEDED, motion_model=SimpleNamespace(predict=lambda step, seconds: value))


def with_motion_of(share, step, sigmas):
    with_motion_returning(Motion.of([(share, step, sigmas)]))


def returning(call, **values):
    """Call it with functions that return these values."""
    call(**{name: lambda _, value=value: value for name, value in values.items()})


BELIEF = Particles.uniform(WEIGHTS)
SIS = {"belief": BELIEF, "propose": lambda x: (x, 0.0), "log_likelihood": np.negative}
ACCEPT = {"propose": RNG.random, "acceptance": np.sqrt, "count": 3, "rng": RNG, "max_rounds": 99}
IMPORTANCE = {"propose": RNG.random, "log_target": np.sqrt, "log_proposal": np.square, "count": 3}
DRAW = {"weights": WEIGHTS, "count": 5, "rng": RNG}
POSE = {"pose": HERE, "covariance": np.eye(3)}
RANGES = {"ranges": WEIGHTS, "angle_min": 0, "angle_increment": 1, "range_min": 0, "range_max": 9}

# Each name, with good arguments. The tests spoil one at a time.
CALLS = {
    "Localizer": (
        started,
        {"grid": ROOM, "parameters": SEEDED}
        | dict.fromkeys(["executor", "sensor_model", "motion_model"]),
    ),
    "update": (partial(command, "update"), {"scan": room_scan(), "odometry": ORIGIN, "time": 0.7}),
    "set_pose": (partial(command, "set_pose"), POSE),
    "add_fix": (partial(command, "add_fix"), POSE),
    "sensor_model": (with_sensor_returning, {"value": np.zeros(SEEDED.min_particles)}),
    "motion_model": (with_motion_returning, {"value": Motion.of([(1, ORIGIN, SIGMAS)])}),
    "Motion": (
        lambda components: with_motion_returning(Motion(components)),
        {"components": Motion.of([(1, ORIGIN, SIGMAS)]).components},
    ),
    "Motion.of": (Motion.of, {"components": [(1, ORIGIN, SIGMAS)]}),
    "Motion.of a way": (with_motion_of, {"share": 1, "step": ORIGIN, "sigmas": SIGMAS}),
    "Scan": (lambda beams: command("update", scan=Scan(beams), time=0.7), {"beams": np.eye(4)}),
    "Scan.from_points": (Scan.from_points, {"points": np.eye(2), "lidar": (0, 0)}),
    "Scan.from_ranges": (Scan.from_ranges, RANGES | {"mounting": HERE}),
    "OccupancyGrid": (
        lambda **arguments: started(OccupancyGrid(**arguments), SEEDED),
        {"cells": CELLS, "resolution": 0.1, "origin": ORIGIN},
    ),
    "occupancy_at": (ROOM.occupancy_at, {"map_points": np.eye(2)}),
    "load_map": (load_map, {"path": ROOT / "gazebo" / "map.yaml"}),
    "Parameters": (Parameters, {"max_beams": 9, "z_hit": 1, "calibrate": True, "map_topic": "m"}),
    "Parameters.updated": (SEEDED.updated, {"values": {"initial_pose.x": 1}}),
    "Scenario": (Scenario, {each.name: each.default for each in fields(Scenario)}),
    "Lidar": (Lidar, {each.name: each.default for each in fields(Lidar)}),
    "simulate": (simulate, {"world": ROOM, "scenario": Scenario(duration=1)}),
    "Particles.uniform": (Particles.uniform, {"states": WEIGHTS}),
    "Particles.normalized": (Particles.normalized, {"states": WEIGHTS, "log_weights": WEIGHTS}),
    "expectation": (BELIEF.expectation, {"values": WEIGHTS}),
    "inverse_cdf": (sampling.inverse_cdf, {"weights": WEIGHTS, "pointers": WEIGHTS}),
    "sample_directly": (sampling.sample_directly, DRAW),
    **{name: (resampler, DRAW) for name, resampler in resampling.RESAMPLERS.items()},
    "kld_sample_size": (resampling.kld_sample_size, {"bins": 9, "error": 0.1, "confidence": 0.9}),
    "accept_reject": (sampling.accept_reject, ACCEPT),
    "accept_reject's functions": (
        partial(returning, partial(sampling.accept_reject, **ACCEPT)),
        {"propose": WEIGHTS, "acceptance": WEIGHTS},
    ),
    "importance_sample": (sampling.importance_sample, IMPORTANCE),
    "importance_sample's functions": (
        partial(returning, partial(sampling.importance_sample, **IMPORTANCE)),
        {"propose": WEIGHTS, "log_target": WEIGHTS, "log_proposal": WEIGHTS},
    ),
    "sis_step": (steps.sis_step, SIS),
    "sis_step's functions": (
        partial(returning, partial(steps.sis_step, **SIS)),
        {"propose": (WEIGHTS, 0.0), "log_likelihood": WEIGHTS},
    ),
    "sir_step": (
        steps.sir_step,
        SIS | {"rng": RNG, "threshold": 2, "resampler": resampling.residual, "count": 3},
    ),
}

NAN, INF = math.nan, math.inf
WRONG = [None, "x", b"1", object(), {}, {1: 2}, [], True, 1j, [[1], [1, 2]], np.array(list("abc"))]
WRONG += [-1, 0, 0.5, NAN, INF, 1e300, 10**400, np.array(1.0), np.zeros((1, 1), np.int8)]
WRONG += [(NAN, 0, 0), (INF, 0, 0), (1e8, 1e8, 1e8), (1e-200,) * 3, (-1, -1, -1)]
WRONG += [np.zeros(shape) for shape in [2, 7, (3, 1), (0, 3), (2, 4), (1, 13), (2, 2, 2)]]
WRONG += [np.full(shape, value) for shape in [(3, 3), (2, 4), (1, 13)] for value in (NAN, 1, 1e300)]

numbers = st.floats() | st.floats(-10, 10)


def like(good):
    """Any numbers in the shape of a good argument, or in any shape."""
    shape = np.asarray(good, object).shape
    shapes = st.just(shape if math.prod(shape) < 99 else ()) | array_shapes(
        min_dims=0, min_side=0, max_side=4
    )
    return arrays(np.float64, shapes, elements=numbers).map(lambda array: array[()])


def spoil_each(call, good):
    call(**good)
    for argument in good:
        for value in WRONG:
            with suppress(LocalizationError):
                call(**good | {argument: value})


@pytest.mark.parametrize("name", CALLS)
def test_an_argument_of_the_wrong_kind_is_taken_or_refused(name):
    spoil_each(*CALLS[name])


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=25)
@given(st.data())
def test_any_numbers_are_taken_or_refused(name, data):
    call, good = CALLS[name]
    argument = data.draw(st.sampled_from(list(good)))
    value = data.draw(like(good[argument]))
    with suppress(LocalizationError):
        call(**good | {argument: value})


def sized(most):
    return st.floats(-most, most) | st.floats(-3, 3)


poses = st.sampled_from([ORIGIN, HERE]) | st.tuples(sized(1e8), sized(1e8), sized(1e8))
scans = st.one_of(
    st.builds(room_scan),
    st.integers(0, 4).map(lambda count: Scan(room_scan().beams[:count])),
    arrays(np.float64, st.tuples(st.integers(0, 30), st.just(4)), elements=sized(1999)).map(Scan),
    st.floats(0, 350).map(lambda factor: Scan(room_scan().beams * factor)),
)
covariances = st.none() | arrays(np.float64, (3, 3), elements=sized(1e300))
calls = st.one_of(
    st.tuples(st.just("update"), st.builds(room_scan), st.none() | poses, sized(9e14)),
    st.tuples(st.just("update"), scans, st.none() | poses, sized(9e14)),
    st.tuples(st.sampled_from(["set_pose", "add_fix"]), poses, covariances),
    st.tuples(st.just("search_globally")),
)
tiny_maps = st.builds(
    OccupancyGrid,
    arrays(np.int8, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([-1, 0, 100])),
    st.sampled_from([0.001, 0.05, 10]),
    st.sampled_from([ORIGIN, (-9e7, 9e7, 2.0)]),
)
SETTINGS = [{}, {"global_search": False}, {"proposal": "motion", "laser_model_type": "beam"}]


@settings(max_examples=100)
@given(
    st.just(ROOM) | tiny_maps, st.sampled_from(SETTINGS), st.lists(calls, min_size=3, max_size=12)
)
def test_no_run_of_calls_that_are_each_valid_fails(grid, values, run):
    """With empty and one-beam scans, leaps of any size, and time that runs backwards."""
    if values == SETTINGS[1]:  # its particles need free space, as a test below shows
        grid = ROOM
    localizer = started(grid, SEEDED.updated(values))
    for name, *arguments in run:
        if estimate := getattr(localizer, name)(*arguments):
            assert_sound(estimate)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Scan(np.full((3, 4), NAN)), "must be finite"),
        (lambda: Scan(np.ones((3, 2))), r"shape \(N, 4\)"),
        (
            lambda: command("update", scan=room_scan(), odometry=[0] * 7, time=1),
            "must be 3 numbers",
        ),
        (lambda: command("update", scan=room_scan(), odometry=(0, NAN, 0), time=1), "not usable"),
        (lambda: command("update", scan=room_scan()), "the scan's time"),
        (lambda: command("set_pose", pose=(1, 1)), "must be 3 numbers"),
        (lambda: command("add_fix", pose=HERE, covariance=np.eye(6)), "3 by 3"),
        (lambda: OccupancyGrid(np.zeros((0, 5), np.int8), 0.05), "empty"),
        (lambda: Particles.normalized(np.zeros(3), np.zeros(5)), "must be 3 numbers"),
        (lambda: steps.sis_step(BELIEF, SIS["propose"], np.vstack), "must be 3 numbers"),
        (lambda: sampling.accept_reject(**ACCEPT | {"acceptance": np.negative}), "0 to 1"),
        (lambda: with_sensor_returning(np.full(SEEDED.min_particles, NAN)), "sensor model"),
        (lambda: with_motion_of(1, (NAN, 0, 0), SIGMAS), "usable size"),
        (lambda: with_motion_of(0, ORIGIN, SIGMAS), "shares above 0"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_cause(call, words):
    with pytest.raises(LocalizationError, match=words):
        call()


def test_recording_reading_and_replaying_take_or_refuse_any_argument(tmp_path, monkeypatch):
    def read(path, **arguments):
        with Bag(path) as bag:
            assert all(topic == "/scan" for topic, _, _ in bag.messages(**arguments))

    monkeypatch.chdir(tmp_path)
    drive = simulate(ROOM, Scenario(duration=0.3))
    options = {"map_file": "drive/map.yaml", "seed": np.int64(1), "start": np.int64(0)}
    options |= dict.fromkeys(["parameters", "initial_pose", "reference", "duration", "finished"])
    spoil_each(record, {"drive": drive, "folder": "drive", "progress": abs})
    spoil_each(read, {"path": "drive/bag", "topics": ["/scan"], "start_ns": 0, "stop_ns": 2**62})
    spoil_each(replay, {"bag": "drive/bag", "out": "result", "report": False} | options)


def test_a_bare_filter_names_a_map_without_free_space():
    solid = OccupancyGrid(np.full((1, 1), 100, np.int8), 0.05)
    with pytest.raises(LocalizationError, match="no free space"):
        Localizer(solid, Parameters(global_search=False)).update(room_scan(), time=0)


@pytest.mark.parametrize(
    ("odometry", "time"), [((5e5, 4e6, 1), 1.2), (None, 1.7e9), (ORIGIN, -1.7e9)]
)
def test_after_a_leap_of_the_odometry_or_the_clock_the_robot_is_where_it_was(odometry, time):
    localizer = started(parameters=SEEDED)
    localizer.update(Scan.from_points([]), odometry, time)
    for step in range(1, 20):
        estimate = localizer.update(room_scan(), odometry, time + step / 10)
    assert estimate.state is State.TRACKING and estimate.pose == pytest.approx(HERE, abs=0.06)


@pytest.mark.parametrize("leaping", ["clock", "odometry"])
def test_leaps_while_the_lidar_is_covered_leave_a_covariance_that_can_be_inverted(leaping):
    localizer = started(parameters=SEEDED)
    for step in range(1, 6):
        given = (None, 1.7e9 * step) if leaping == "clock" else ((1e7 * step, 4e6, 1), step)
        assert_sound(estimate := localizer.update(Scan.from_points([]), *given))
        assert estimate.pose is None or np.linalg.cond(estimate.covariance) < 1e10
    assert_sound(localizer.update(room_scan(), *given))


def test_a_scan_cannot_be_spoiled_after_its_check():
    scan = Scan(beams := np.ones((3, 4)))
    beams[:] = NAN
    with pytest.raises(ValueError, match="read-only"):
        scan.points[0] = NAN
    assert np.isfinite(scan.beams).all()


@given(arrays(np.float64, 8, elements=st.floats(0, 0.99)))
def test_pointers_may_come_in_any_order(pointers):
    expected = np.searchsorted([0.25, 0.5, 1.0], pointers, side="right")
    assert sampling.inverse_cdf([1, 1, 2], pointers).tolist() == expected.tolist()


def test_the_package_offers_its_names_and_loads_them_only_on_use():
    assert all(getattr(pf_localization, name).__name__ == name for name in pf_localization.__all__)
    assert set(pf_localization.__all__) <= set(dir(pf_localization))
    code = "import sys, pf_localization; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
