import base64
import math
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pf_localization.inputs.pipeline import Pipeline, Result
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.parameters import Parameters
from pf_localization.report.events import Events
from pf_localization.report.findings import list_findings
from pf_localization.report.map_changes import find_map_changes
from pf_localization.report.map_picture import MAX_SIDE, map_picture
from pf_localization.report.recording import Recording
from pf_localization.report.thinned import Thinned
from pf_localization.simulator.drive import Scenario, simulate


@given(st.lists(st.integers(), min_size=1, max_size=200), st.integers(2, 12))
def test_thinning_keeps_the_worst_of_each_stretch(values, capacity):
    thinned = Thinned(capacity, max)
    for value in values:
        thinned.add(value)
    stride = thinned.stride
    assert thinned.items == [max(values[i : i + stride]) for i in range(0, len(values), stride)]
    assert len(thinned.items) <= capacity


@pytest.mark.parametrize("yaw", [0.0, 0.7, 3.14])
@pytest.mark.parametrize("width", [200, 3 * MAX_SIDE])
def test_the_picture_puts_a_wall_where_the_map_has_it(yaw, width):
    cells = np.full((90, width), -1, dtype=np.int8)
    cells[10:80, 20:-5] = 0
    cells[60:62, 50:52] = 100
    grid = OccupancyGrid(cells, 0.05, (3.0, -4.0, yaw))
    picture = map_picture(grid)
    image = Image.open(BytesIO(base64.b64decode(picture["source"].partition(",")[2])))
    assert max(image.size) <= MAX_SIDE
    row, column = np.argwhere(np.asarray(image.convert("L")) < 100).mean(axis=0) + 0.5
    pixel = picture["sizex"] / image.width
    shown = picture["x"] + column * pixel, picture["y"] - row * pixel
    assert math.dist(shown, grid.to_map(np.array([[51.0, 61.0]]))[0]) <= pixel


def test_map_changes_are_found_where_the_map_was_altered():
    room = np.full((160, 240), 100, dtype=np.int8)
    room[2:-2, 2:-2] = 0
    world, stale = room.copy(), room.copy()
    world[30:50, 60:80] = 100  # a crate around (3.5, 2.0) that the map lacks
    stale[110:112, 160:190] = 100  # a screen around (8.75, 5.55) that is gone
    drive = simulate(OccupancyGrid(world, 0.05), Scenario(duration=40, odometry_rate=1))
    recording = Recording(Pipeline(Parameters()), 0.0)
    for topic, time, scan in drive:
        if topic == "/scan":
            angles = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
            points = np.c_[np.cos(angles), np.sin(angles)] * scan.ranges[:, None] + (0.15, 0)
            points = points[np.isfinite(scan.ranges)]
            estimate = Estimate(State.TRACKING, drive.true_pose(time), points=points)
            recording.add(Result(0, 0, time, estimate), None)

    assert find_map_changes(OccupancyGrid(world, 0.05), recording.frames()) == []
    changes = find_map_changes(OccupancyGrid(stale, 0.05), recording.frames())
    assert {change.kind for change in changes} == {"new", "gone"}
    for change in changes:
        expected = (3.5, 2.0) if change.kind == "new" else (8.75, 5.55)
        assert math.dist(change.centres.mean(axis=0), expected) < 0.7


def test_jumps_pauses_poor_fits_and_drops_get_their_time_and_place():
    events = Events()
    for index in (*range(100), *range(150, 300)):  # 10 Hz and 1 m/s, with a pause
        time = index / 10
        pose = (time, 2.0 * (time >= 20), 0.0)
        fit = 0.3 if index in (5, 6) or index > 270 else 0.9
        result = Result(0, 0, time, Estimate(State.TRACKING, pose, fit=fit), (time, 0.0, 0.0))
        if index == 250:
            result = Result(0, 0, time, Estimate(State.WAITING), dropped="no odometry")
        events.add(time, 0, result)
    summary = {"duration_s": 30, "scans": 250, "dropped": {"no odometry": 1}}
    found = list_findings(events, [], [], summary | {"warnings": [], "notices": []})
    assert [
        (item.title, item.time, item.place[0]) for item in found if "Odo" not in item.title
    ] == [
        ("No scan for 5.1 s", 9.9, 9.9),
        ("Jump of 2.00 m and 0°", 20.0, 20.0),
        ("Poor fit for 2.8 s", 27.1, 27.0),
        ("1 scan dropped", 25.0, 24.9),
    ]
