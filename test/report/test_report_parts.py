import base64
import math
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from pf_localization.analysis.drive_analysis import DriveAnalysis
from pf_localization.inputs.pipeline import Pipeline, Result
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.parameters import Parameters
from pf_localization.report.map_changes import find_map_changes
from pf_localization.report.map_picture import MAX_SIDE, map_picture
from pf_localization.report.recording import Recording
from pf_localization.simulator.drive import Scenario, simulate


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
    pipeline = Pipeline(Parameters())
    recording = Recording(pipeline, DriveAnalysis(pipeline, 0.0))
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
