import base64
import math
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from pf_localization.analysis.drive_analysis import DriveAnalysis
from pf_localization.inputs.pipeline import Pipeline, Result
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.parameters import Parameters
from pf_localization.report.map_picture import MAX_SIDE, map_picture
from pf_localization.report.recording import Recording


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


@pytest.mark.parametrize(("resolution", "pixels"), [(0.01, 3), (0.05, 1)])
def test_a_fine_maps_walls_are_drawn_thick_enough_to_see(resolution, pixels):
    cells = np.zeros((40, 40), dtype=np.int8)
    cells[:, 20] = 100
    source = map_picture(OccupancyGrid(cells, resolution))["source"]
    image = Image.open(BytesIO(base64.b64decode(source.partition(",")[2])))
    wall = np.flatnonzero(np.asarray(image.convert("L"))[10] < 100)
    assert (len(wall), wall.mean()) == (pixels, 20)


def test_the_path_breaks_where_the_pose_jumps_and_not_where_only_the_local_map_restarts():
    pipeline = Pipeline(Parameters())
    recording = Recording(pipeline, analysis := DriveAnalysis(pipeline, 0.0))
    for scan, (x, run) in enumerate([(0.0, 0), (0.1, 1), (0.2, 1), (7.0, 2), (7.1, 2)]):
        motion = SimpleNamespace(run=run, pose=(x, 0.0, 0.0))
        result = Result(0, 0, scan / 10, Estimate(State.TRACKING, motion.pose, scan_motion=motion))
        recording.add(result, None, analysis.add(result))
    assert [sample.run for sample in recording.samples()] == [0, 0, 0, 1, 1]
