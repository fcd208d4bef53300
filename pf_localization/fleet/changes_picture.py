"""What an update changed, as changes.png and in a few lines."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from pf_localization.analysis.findings import counted
from pf_localization.analysis.map_changes.changes import MapChange
from pf_localization.analysis.map_changes.redrawing import RedrawnMap
from pf_localization.maps.grid import OCCUPIED_FROM, UNKNOWN, OccupancyGrid

MIN_SIDE, MAX_SIDE = 1000, 4000  # pixels
MARGIN, KEY_HEIGHT, KEY_WIDTH = 10, 24, 110  # cells, pixels, and pixels for each entry
# When the picture is reduced, the later of two shades wins.
SHADES = {
    "unknown": "e4e8ee",
    "floor": "ffffff",
    "protected": "fbeec1",
    "new floor": "cdeedd",
    "unchanged": "2b3442",
    "cleared": "4d94ff",
    "drawn": "e02d3c",
}
_INDEX = {name: np.uint8(index) for index, name in enumerate(SHADES)}
_KEY = ("unchanged", "drawn", "cleared", "new floor", "protected")


def save_changes_picture(redrawn: RedrawnMap, keep: OccupancyGrid | None, path: Path) -> None:
    """The known part of the new map, turned as its image is, with a key beneath."""
    grid = redrawn.grid
    rows, columns = (np.flatnonzero(grid.cells.max(axis=axis) > UNKNOWN) for axis in (1, 0))
    window = tuple(slice(max(at[0] - MARGIN, 0), at[-1] + MARGIN + 1) for at in (rows, columns))
    shades = _shades(redrawn.before.cells[window], grid.cells[window])
    step = math.ceil(max(shades.shape) / MAX_SIDE)
    for axis in (0, 1):
        shades = np.maximum.reduceat(shades, np.arange(0, shades.shape[axis], step), axis=axis)
    if keep is not None:
        across = window[1].start + step * np.arange(shades.shape[1])
        for index, row in enumerate(shades):
            cells = np.column_stack([across, np.full_like(across, window[0].start + step * index)])
            protected = keep.occupancy_at(grid.to_map(cells + 0.5)) >= OCCUPIED_FROM
            row[protected] = np.maximum(row[protected], _INDEX["protected"])
    zoom = math.ceil(MIN_SIDE / max(shades.shape))
    shades = shades[::-1].repeat(zoom, axis=0).repeat(zoom, axis=1)

    height, width = shades.shape
    size = (max(width, KEY_WIDTH * len(_KEY)), height + KEY_HEIGHT)
    picture = Image.new("P", size, int(_INDEX["floor"]))
    picture.putpalette(bytes.fromhex("".join(SHADES.values())))
    picture.paste(Image.frombytes("P", (width, height), shades.tobytes()))
    picture = picture.convert("RGB")
    pen = ImageDraw.Draw(picture)
    for index, name in enumerate(_KEY if keep else _KEY[:-1]):
        left, top = 8 + KEY_WIDTH * index, height + 6
        pen.rectangle((left, top, left + 12, top + 12), fill=f"#{SHADES[name]}")
        pen.text((left + 18, top), name, fill="black")
    picture.save(path)


def describe_changes(redrawn: RedrawnMap) -> list[str]:
    grid, changes = redrawn.grid, redrawn.changes
    lines = [
        f"{title}: {counted(len(alike), 'place')}, the largest at {_where(alike[0])}."
        for title, alike in (
            ("Drawn", [change for change in changes if change.kind != "gone"]),
            ("Cleared", [change for change in changes if change.kind == "gone"]),
            ("Held back by the mask", redrawn.kept),
        )
        if alike
    ]
    added = np.count_nonzero((redrawn.before.cells == UNKNOWN) & (grid.cells != UNKNOWN))
    if (area := added * grid.resolution**2) >= 0.01:
        height, width = (side * grid.resolution for side in grid.cells.shape)
        lines.append(f"Newly mapped: {area:.2f} m². The map spans {width:.1f} by {height:.1f} m.")
    return lines or ["No change was seen."]


def _shades(before: NDArray[np.int8], after: NDArray[np.int8]) -> NDArray[np.uint8]:
    was_wall, is_wall = before >= OCCUPIED_FROM, after >= OCCUPIED_FROM
    cases = {
        "unchanged": is_wall & was_wall,
        "drawn": is_wall,
        "cleared": was_wall,
        "unknown": after == UNKNOWN,
        "new floor": before == UNKNOWN,
    }
    return np.select(list(cases.values()), [_INDEX[name] for name in cases], _INDEX["floor"])


def _where(change: MapChange) -> str:
    x, y = change.centres.mean(axis=0)
    return f"({x:.1f}, {y:.1f})"
