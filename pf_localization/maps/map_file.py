"""Maps on disk: a YAML file and an image, read as Nav2's map_server (Jazzy and later) does."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image

from pf_localization.checks import require
from pf_localization.errors import LocalizationError
from pf_localization.maps.grid import FREE, OCCUPIED, UNKNOWN, OccupancyGrid, check_map_size
from pf_localization.paths import user_path
from pf_localization.yaml_file import YamlValue, as_boolean, read_yaml

IMAGE_FORMATS = ("PNG", "PPM", "BMP", "JPEG", "GIF", "TIFF", "TGA")  # PPM covers PGM and PBM
REQUIRED_KEYS = ("image", "resolution", "origin", "negate", "occupied_thresh", "free_thresh")
_GREYS = {FREE: 254, OCCUPIED: 0, UNKNOWN: 205}  # as map_saver writes them
_USUAL_READING = {"mode": "trinary", "negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.196}
_CELLS_PER_BAND = 1 << 20  # the image is converted in bands, so that it is never copied whole


def load_map(path: str | Path) -> OccupancyGrid:
    """Read a map from its YAML file.

    Raises:
        LocalizationError: If either file is unreadable or the map is over the size limit.
    """
    path = user_path(path)
    if path.suffix.lower() in (".pgm", ".png", ".bmp", ".jpg"):
        raise LocalizationError(f"{path} is an image; give the map's YAML file, which names it")
    pairs = read_yaml(path)
    try:
        keys = _checked_keys(pairs)
        resolution = _number("resolution", keys["resolution"])
        if not isinstance(keys["origin"], list) or len(keys["origin"]) != 3:
            raise LocalizationError("origin must be three numbers, [x, y, yaw]")
        x, y, yaw = (_number("origin", value) for value in keys["origin"])
        mode = str(keys.get("mode", "trinary")).lower()
        table = _occupancy_table(mode, keys)
        cells = _read_cells(_find_image(path, keys["image"]), table, use_alpha=mode != "raw")
        return OccupancyGrid(cells, resolution, (x, y, yaw))
    except LocalizationError as error:
        raise LocalizationError(f"{path}: {error}") from None


def files_of_map(path: str | Path) -> tuple[Path, Path]:
    """The YAML file and the image of a map that `load_map` accepts."""
    path = user_path(path)
    return path, _find_image(path, dict(read_yaml(path))["image"])


def save_map(grid: OccupancyGrid, yaml_path: str | Path) -> None:
    """Write a YAML file and, beside it, a PNG that `load_map` and map_server read back exactly."""
    require(grid, OccupancyGrid, "an OccupancyGrid")
    yaml_path = user_path(yaml_path)
    values = grid.cells[::-1].view(np.uint8)  # unknown becomes 255
    image = Image.fromarray(np.ascontiguousarray(values))
    trinary = not any(image.histogram()[FREE + 1 : OCCUPIED])
    if trinary:
        image = image.point([_GREYS.get(value, _GREYS[UNKNOWN]) for value in range(256)])
    _write(image, {**_USUAL_READING, "mode": "trinary" if trinary else "raw"}, grid, yaml_path)


def save_edited_map(
    grid: OccupancyGrid, yaml_path: Path, source: str | Path, corner: tuple[int, int]
) -> None:
    """As `save_map`, but every cell that is as in the map `source` keeps its grey level.

    Args:
        corner: The column and row in `grid` of the source's first cell.
    """
    source, image_path = files_of_map(source)
    keys = dict(read_yaml(source))
    mode = str(keys.get("mode", "trinary")).lower()
    table = _occupancy_table(mode, keys)
    levels = np.arange(256, dtype=np.uint8)
    old = _read_cells(image_path, levels.view(np.int8), use_alpha=False).view(np.uint8)
    grey = np.full(grid.cells.shape, _GREYS[UNKNOWN], np.uint8)
    grey[corner[1] :, corner[0] :][: old.shape[0], : old.shape[1]] = old
    clear = (grid.cells == UNKNOWN) & (mode == "scale")  # in that mode, unknown is transparent
    repaint = (table[grey] != grid.cells) & ~clear
    for value in np.unique(grid.cells[repaint]).tolist():
        choices = np.flatnonzero(table == value)
        if not len(choices):  # such as unknown, between two equal thresholds
            return save_map(grid, yaml_path)
        grey[repaint & (grid.cells == value)] = choices[np.abs(choices - _GREYS[value]).argmin()]
    reading: dict[str, object] = {**_USUAL_READING, "mode": mode}
    if mode != "raw":
        reading |= {key: _number(key, keys[key]) for key in ("occupied_thresh", "free_thresh")}
        reading["negate"] = int(_is_negated(keys))
    image = Image.fromarray(grey[::-1].copy())
    if clear.any():
        image.putalpha(Image.fromarray(~clear[::-1]))
    _write(image, reading, grid, yaml_path)


def _write(
    image: Image.Image, reading: dict[str, object], grid: OccupancyGrid, yaml_path: Path
) -> None:
    image_path = yaml_path.with_suffix(".png")
    description = {
        "image": image_path.name,
        "resolution": float(grid.resolution),
        "origin": [float(value) for value in grid.origin],
        **reading,
    }
    try:
        image.save(image_path)
        yaml_path.write_text(yaml.safe_dump(description, sort_keys=False, default_flow_style=None))
    except OSError as error:
        raise LocalizationError(f"cannot write {yaml_path}: {error.strerror}") from None


def _checked_keys(pairs: tuple[tuple[str, YamlValue], ...]) -> dict[str, YamlValue]:
    keys: dict[str, YamlValue] = {}
    for key, value in pairs:
        if keys.setdefault(key, value) != value:
            raise LocalizationError(f"{key} is given twice, with different values")
    if missing := [key for key in REQUIRED_KEYS if keys.get(key, "") == ""]:
        raise LocalizationError(f"the map's YAML file lacks {', '.join(missing)}")
    return keys


def _number(key: str, text: YamlValue) -> float:
    try:
        value = float(str(text))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise LocalizationError(f"{key} must be a number such as 0.05, not {text!r}")
    return value


def _find_image(yaml_path: Path, name: YamlValue) -> Path:
    """The named image or, as its path is often another computer's, the one beside the YAML."""
    named = yaml_path.parent / str(name)
    beside = yaml_path.parent / PureWindowsPath(str(name)).name  # splits at / and at \
    for candidate in (named, beside):
        try:
            if candidate.is_file():
                return candidate
        except OSError:  # such as another user's home folder
            continue
    raise LocalizationError(f"its image {str(named)!r} does not exist")


def _occupancy_table(mode: str, keys: dict[str, YamlValue]) -> NDArray[np.int8]:
    """The cell value for each of the 256 grey levels."""
    if mode not in ("trinary", "scale", "raw"):
        raise LocalizationError(f"mode must be trinary, scale or raw, not {mode!r}")
    grey = np.arange(256, dtype=np.float32)  # as map_server, so that ties fall the same way
    if mode == "raw":
        return np.where(grey <= OCCUPIED, grey, UNKNOWN).astype(np.int8)

    free, occupied = (_number(key, keys[key]) for key in ("free_thresh", "occupied_thresh"))
    if not 0 <= free <= occupied <= 1:
        raise LocalizationError(
            f"free_thresh ({free}) and occupied_thresh ({occupied}) must lie from 0 to 1,"
            " with free_thresh the lower"
        )
    occupancy = grey / 255 if _is_negated(keys) else 1 - grey / 255
    table = np.full(256, UNKNOWN, dtype=np.int8)
    if mode == "scale" and free < occupied:
        table[:] = np.floor(np.clip((occupancy - free) / (occupied - free), 0, 1) * 100 + 0.5)
    table[occupancy >= np.float32(occupied)] = OCCUPIED
    table[occupancy <= np.float32(free)] = FREE
    return table


def _is_negated(keys: dict[str, YamlValue]) -> bool:
    negate = as_boolean(str(keys["negate"]))
    return _number("negate", keys["negate"]) != 0 if negate is None else negate


@contextmanager
def _without_pillow_size_guard() -> Iterator[None]:
    """Pillow refuses images well within our own limit, which `check_map_size` enforces."""
    guard, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = guard


def _read_cells(path: Path, table: NDArray[np.int8], use_alpha: bool) -> NDArray[np.int8]:
    lookup = table.view(np.uint8).tolist()
    try:
        with _without_pillow_size_guard(), Image.open(path, formats=IMAGE_FORMATS) as image:
            width, height = image.size
            check_map_size(width, height)
            image.load()
            cells = np.empty((height, width), dtype=np.int8)
            rows_from_top = cells[::-1]
            step = max(1, _CELLS_PER_BAND // width)
            for top in range(0, height, step):
                band = image.crop((0, top, width, min(top + step, height)))
                grey, transparent = _grey_and_transparency(band)
                rows = rows_from_top[top : top + step]
                rows[:] = np.asarray(grey.point(lookup)).view(np.int8)
                if use_alpha and transparent is not None:
                    rows[transparent] = UNKNOWN
    except LocalizationError:
        raise
    except (OSError, ValueError, SyntaxError, EOFError, struct.error) as error:
        raise LocalizationError(f"cannot read its image {path}: {error}") from None
    return cells


def _grey_and_transparency(image: Image.Image) -> tuple[Image.Image, NDArray[np.bool_] | None]:
    """Any kind of image as 8-bit grey, and which of its pixels are not fully opaque."""
    clear_colour = image.info.get("transparency")
    if image.mode.startswith("I") or image.mode == "F":  # Pillow would clip these, not scale them
        deep = np.asarray(image)
        scaled = np.nan_to_num(deep * (255.0 if image.mode == "F" else 255 / 65535))
        grey = Image.fromarray(np.clip(scaled + 0.5, 0, 255).astype(np.uint8))
        return grey, None if clear_colour is None else deep == clear_colour
    if image.mode in ("RGBA", "LA", "PA") or clear_colour is not None:
        image = image.convert("RGBA")
        return image.convert("L"), np.asarray(image.getchannel("A")) < 255
    return image.convert("L"), None
