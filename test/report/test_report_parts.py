import base64
import math
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from pf_localization.maps.grid import OccupancyGrid
from pf_localization.report.map_picture import MAX_SIDE, map_picture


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
