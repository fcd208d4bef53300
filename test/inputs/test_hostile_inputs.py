"""Any value in any field: nothing raises, nothing non-finite comes out, and tracking resumes.

`Run.play` checks the first two, and that every scan gets its result.
"""

import math

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pipeline_harness import Run, cloud_message

from pf_localization.maps.grid import OccupancyGrid
from pf_localization.simulator import messages

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BAD_FROM, BAD_UNTIL, RESUMED = 1.0, 1.5, 5.0  # s

numbers = st.sampled_from(
    [math.nan, math.inf, -math.inf, 0.0, -1.0, 1e-300, 1e-6, 0.7, 12.0, 1e4, -9e7, 1e38, 1e256]
)
stamps = st.sampled_from([0, -1, -(2**31), 2**31 - 1, 1_699_999_998, 1_700_000_004])
frames = st.sampled_from(["", "/", "map", "odom", "base_link", "base_footprint", "laser", "ü\n"])
sizes = st.sampled_from([0, 1, 2, 7, 2**16, 2**32 - 1])
_VALUES = np.array([math.nan, math.inf, -1, 0, 0.06, 3, 900, 1e38], np.float32)
ranges = st.builds(
    lambda values, count: np.resize(np.array(values), count),
    st.lists(st.sampled_from(list(_VALUES)), min_size=1, max_size=3),
    st.sampled_from([0, 1, 2, 360, 100_000, 100_001]),
)
covariances = st.lists(numbers, min_size=1, max_size=5).map(lambda values: np.resize(values, 36))

HEADER = {"header.stamp.sec": stamps, "header.frame_id": frames}


def placement(position, rotation):
    paths = [f"{position}.{axis}" for axis in "xyz"] + [f"{rotation}.{axis}" for axis in "xyzw"]
    return dict.fromkeys(paths, numbers)


def changes(fields):
    one = st.sampled_from(sorted(fields)).flatmap(lambda f: st.tuples(st.just(f), fields[f]))
    return st.lists(one, min_size=1, max_size=4)


def spoil(message, changed):
    for path, value in changed:
        *parents, name = path.split(".")
        part = message
        for parent in parents:
            part = getattr(part, parent)
        setattr(part, name, value)
    return message


def new_run(**options):
    return Run(duration=6, odometry_rate=20, **options)


SCAN_NUMBERS = "angle_min angle_max angle_increment time_increment scan_time range_min range_max"
SCAN = {**HEADER, **dict.fromkeys(SCAN_NUMBERS.split(), numbers), "ranges": ranges}
POSE = {**HEADER, **placement("pose.pose.position", "pose.pose.orientation")}
TRANSFORM = {
    **HEADER,
    **placement("transform.translation", "transform.rotation"),
    "child_frame_id": frames,
}
MAP = {
    **placement("info.origin.position", "info.origin.orientation"),
    "info.resolution": numbers | st.sampled_from([0.001, 10.0]),
    "info.width": sizes,
    "info.height": sizes,
}
CLOUD = {**HEADER, **dict.fromkeys(["width", "height", "point_step", "row_step"], sizes)}

# Each example is a whole drive, so shrinking a failure would take minutes.
few = settings(max_examples=30, phases=[Phase.generate])


@few
@given(changes(SCAN), st.booleans(), st.sampled_from([0.0, BAD_FROM]))
def test_scans(changed, live, start):
    run = new_run()
    for event in run.on("/scan", start, BAD_UNTIL):
        spoil(event.message, changed)
    run.play(live=live).assert_tracks(RESUMED)


@few
@given(changes(CLOUD) | st.just([]), ranges)
def test_clouds(changed, values):
    run = new_run()
    header = messages.header(run.drive.stamp_ns(BAD_FROM), "laser")
    points = values[: len(values) // 3 * 3].reshape(-1, 3)
    run.add("/cloud", BAD_FROM, spoil(cloud_message(points, header), changed))
    run.play().assert_tracks(RESUMED)


@few
@given(changes({**POSE, "child_frame_id": frames}), st.booleans(), st.integers(1, 3))
def test_odometry(changed, live, every):
    run = new_run(odometry=("/odom",))
    for event in run.on("/odom", BAD_FROM, BAD_UNTIL)[::every]:
        spoil(event.message, changed)
    run.play(live=live).assert_tracks(RESUMED)


@settings(few, max_examples=60)
@given(changes(TRANSFORM), st.booleans(), st.sampled_from(["/tf", "/tf_static"]), st.integers(1, 3))
def test_transforms(changed, live, topic, every):
    run = new_run()
    for event in run.on("/tf", BAD_FROM, BAD_UNTIL)[::every]:
        spoil(event.message.transforms[0], changed)
        event.topic = topic
    run.add("/tf_static", BAD_UNTIL, run.on("/tf_static")[0].message)  # in case it was overwritten
    run.play(live=live).assert_tracks(RESUMED)


@few
@given(changes(TRANSFORM))
def test_mountings(changed):
    run = new_run()
    good = run.on("/tf_static")[0].message
    bad = messages.mountings_message(0, run.drive.scenario.lidars)
    spoil(bad.transforms[0], changed)
    run.add("/tf_static", BAD_FROM, bad)
    run.add("/tf_static", BAD_UNTIL, good)
    run.play().assert_tracks(RESUMED)


@few
@given(changes(POSE) | st.just([]), covariances | st.just(np.zeros(36)), st.booleans())
def test_initial_poses(changed, covariance, start):
    run = new_run()
    run.give_pose(BAD_FROM * start)
    spoil(run.events[-1].message, [*changed, ("pose.covariance", covariance)])
    run.give_pose(BAD_UNTIL)  # a spoilt pose may well be a usable one, in a room that looks alike
    run.play(start=start).assert_tracks(RESUMED)


@few
@given(
    changes(MAP) | st.just([]),
    st.sampled_from([(1, 1), (1, 300), (2, 2), (40, 30)]),
    st.lists(st.sampled_from([100, 0, -1, 127, -128]), min_size=1, max_size=3),
    st.booleans(),
)
def test_maps(changed, shape, values, first):
    run = new_run()
    grid = OccupancyGrid(np.resize(np.array(values, np.int8), shape), 0.05)
    run.add("/map", 0.0 if first else BAD_FROM, spoil(messages.map_message(grid), changed))
    run.add("/map", BAD_UNTIL, messages.map_message(run.map))
    run.map = None if first else run.map
    run.play().assert_tracks(RESUMED)


@pytest.mark.parametrize("topics", ["/scan", "/tf", "/scan /tf"])
@pytest.mark.parametrize("live", [False, True])
def test_time_running_backwards(topics, live):
    run = new_run()
    for event in run.on(topics, BAD_FROM, 3.0):
        event.restamp(-2 * (event.time - BAD_FROM))
    run.play(live=live).assert_tracks(RESUMED)


def test_scans_from_ever_new_frames():
    run = new_run()
    for index, event in enumerate(run.on("/scan", 0.5, 4.5)):
        event.message.header.frame_id = f"laser{index}"
    run.play().assert_tracks(5.6)
    assert run.pipeline.bad_messages["scan"] == 9


def test_held_scans_are_bounded_while_time_stands_still():
    run = Run(duration=70, odometry=())
    for event in run.events:
        event.arrival = 0.0
    assert len(run.play().delays) > 500
