"""A map as a PNG for the page: cropped, reduced, and turned to the map frame's axes."""

import base64
import math
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from pf_localization.maps.grid import FREE_BELOW, OCCUPIED_FROM, UNKNOWN, OccupancyGrid

MAX_SIDE = 2_400  # pixels
MIN_WALL = 0.03  # m; a thinner line fades away in a view of a whole room
# Unknown (the page's own background), free, uncertain, occupied. Reducing keeps the highest.
_PALETTE = bytes.fromhex("e4e8ee ffffff b8c0cc 2b3442")


def map_picture(grid: OccupancyGrid) -> dict[str, Any]:
    """The picture as a data URL, with its left and top edges, pixel size, width and height in m."""
    cells = grid.cells
    rows = np.flatnonzero(cells.max(axis=1) > UNKNOWN)
    columns = np.flatnonzero(cells.max(axis=0) > UNKNOWN)
    bottom, top = (rows[0], rows[-1] + 1) if len(rows) else (0, 1)
    left, right = (columns[0], columns[-1] + 1) if len(columns) else (0, 1)
    corners = grid.to_map(np.array([[x, y] for x in (left, right) for y in (bottom, top)], float))
    (west, south), (east, north) = corners.min(axis=0), corners.max(axis=0)

    step = math.ceil(max(east - west, north - south) / grid.resolution / MAX_SIDE)
    reduced = cells[bottom:top, left:right]
    for axis in (0, 1):
        reduced = np.maximum.reduceat(reduced, np.arange(0, reduced.shape[axis], step), axis=axis)
    shades = sum((reduced >= low).astype(np.uint8) for low in (0, FREE_BELOW, OCCUPIED_FROM))

    pixel = grid.resolution * step
    size = [math.ceil(length / pixel - 1e-6) for length in (east - west, north - south)]
    # Where the picture's top left corner, and a pixel's step right and down, lie in `shades`.
    probes = np.array([[west, north], [west + pixel, north], [west, north - pixel]])
    start, across, down = (grid.to_cells(probes) - (left, bottom)) / step
    affine = np.column_stack([across - start, down - start, start]).ravel().tolist()
    image = Image.fromarray(np.asarray(shades)).transform(
        (size[0], size[1]), Image.Transform.AFFINE, affine
    )
    if spread := min(round((MIN_WALL / pixel - 1) / 2), 2):
        image = image.filter(ImageFilter.MaxFilter(2 * spread + 1))
    image.putpalette(_PALETTE)
    image.save(png := BytesIO(), "PNG")
    return {
        "source": "data:image/png;base64," + base64.b64encode(png.getvalue()).decode(),
        "x": float(west),
        "y": float(north),
        "pixel": pixel,
        "sizex": size[0] * pixel,
        "sizey": size[1] * pixel,
    }
