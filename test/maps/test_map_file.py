import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pf_localization.errors import LocalizationError
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.maps.map_file import load_map, save_edited_map, save_map

YAML = """\
image: floor.png
resolution: 0.05
origin: [-1.0, 2.0, 0.5]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
"""
GREYS = np.array([[0, 205, 254], [255, 100, 50]], dtype=np.uint8)
CELLS = [[0, -1, 100], [100, -1, 0]]  # the image's rows, from the bottom


def write(folder, text=YAML, image=None, name="floor.png", **options):
    (image or Image.fromarray(GREYS)).save(folder / name, **options)
    (folder / "map.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / "map.yaml"


@pytest.mark.parametrize(
    "text",
    [
        YAML,
        "\ufeff" + YAML.replace("\n", "\r\n"),
        YAML.encode("utf-16"),
        "---\n" + YAML.replace(": ", ":\t"),
        YAML.replace("0.05", "5e-2").replace("negate: 0", "negate: false\nmode: Trinary"),
        YAML.replace("floor.png", "/home/someone/maps/floor.png"),
        YAML.replace("floor.png", r"C:\maps\floor.png"),
    ],
)
def test_ways_of_typing_one_map(tmp_path, text):
    grid = load_map(write(tmp_path, text))
    assert grid.cells.tolist() == CELLS
    assert (grid.resolution, grid.origin) == (0.05, (-1.0, 2.0, 0.5))


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("étage 2.pgm", Image.fromarray(GREYS)),
        ("deep.png", Image.fromarray(GREYS.astype(np.uint16) * 257)),
        ("deep.pgm", Image.fromarray(GREYS.astype(np.int32) * 257)),
        ("palette.png", Image.fromarray(GREYS).convert("RGB").quantize(6)),
        ("colour.bmp", Image.fromarray(GREYS).convert("RGB")),
        ("opaque.png", Image.fromarray(GREYS).convert("RGBA")),
    ],
)
def test_kinds_of_image(tmp_path, name, image):
    path = write(tmp_path, YAML.replace("floor.png", name), image, name)
    assert load_map(path).cells.tolist() == CELLS


def test_pgm_with_few_levels(tmp_path):
    path = write(tmp_path)
    (tmp_path / "floor.png").write_text("P2\n# by hand\n3 1\n15\n0 8 15\n")
    assert load_map(path).cells.tolist() == [[100, -1, 0]]


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        (YAML.replace("negate: 0", "negate: 1"), [[100, -1, -1], [0, 100, 100]]),
        (YAML.replace("0.196", "0.25"), [[0, -1, 100], [100, 0, 0]]),
        (YAML + "mode: scale", [[0, 91, 100], [100, 0, 0]]),  # (155 / 255 - 0.196) / 0.454
        (YAML + "mode: raw", [[-1, 100, 50], [0, -1, -1]]),
        (YAML.replace("0.65", "1").replace("0.196", "0"), [[0, -1, -1], [100, -1, -1]]),
    ],
)
def test_modes_and_thresholds(tmp_path, text, cells):
    assert load_map(write(tmp_path, text)).cells.tolist() == cells


def test_any_transparency_is_unknown_except_in_raw_mode(tmp_path):
    alpha = np.array([[254, 255, 0], [255, 255, 255]], dtype=np.uint8)
    image = Image.fromarray(np.dstack([GREYS, alpha]))
    assert load_map(write(tmp_path, YAML, image)).cells[1].tolist() == [-1, -1, -1]
    assert load_map(write(tmp_path, YAML + "mode: raw", image)).cells[1, 0] == 0
    assert load_map(write(tmp_path, transparency=0)).cells[1].tolist() == [-1, -1, 0]


@pytest.mark.parametrize("values", [(-1, 0, 100), range(-1, 101)])
def test_saved_map_reads_back(tmp_path, values):
    cells = np.random.default_rng(0).choice(values, (1100, 1001)).astype(np.int8)  # two bands
    grid = OccupancyGrid(cells, 0.03, (1.5, -2.0, 3.14))
    save_map(grid, tmp_path / "saved.yaml")
    assert load_map(tmp_path / "saved.yaml").fingerprint == grid.fingerprint


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (YAML.replace("resolution: 0.05\n", ""), "lacks resolution"),
        (YAML.replace("0.05", "0,05"), "resolution must be a number"),
        (YAML.replace("0.05", "0"), "resolution must be"),
        (YAML.replace(", 0.5]", "]"), "origin must be three"),
        (YAML.replace("0.5]", ".nan]"), "origin must be a number"),
        (YAML.replace("0.65", "65"), "occupied_thresh"),
        (YAML + "resolution: 0.1", "resolution is given twice"),
        (YAML + "mode: binary", "mode must be"),
        (YAML.replace("floor.png", "gone.png"), "gone.png"),
        (YAML.replace("floor.png", "map.yaml"), "cannot read its image"),
        ("origin: [1,", "not valid YAML"),
        ("a: &a [*a]", "nested too deeply"),
        ("", "no 'key: value'"),
    ],
)
def test_bad_map_names_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(LocalizationError, match=f"map.yaml.*{cause}"):
        load_map(write(tmp_path, text))


@pytest.mark.parametrize(("side", "cause"), [(30_000, "over the limit"), (20_000, "truncated")])
def test_size_limit_is_ours_and_comes_before_decoding(tmp_path, side, cause):
    path = write(tmp_path)
    png = bytearray((tmp_path / "floor.png").read_bytes())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "floor.png").write_bytes(png)
    with pytest.raises(LocalizationError, match=cause):
        load_map(path)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    name=st.sampled_from(["map.yaml", "floor.png"]),
    kind=st.sampled_from(["PNG", "PPM", "BMP"]),
    position=st.integers(0, 110),
    garbage=st.binary(max_size=4),
    cut=st.booleans(),
)
def test_garbled_files_load_or_are_refused_in_one_line(
    tmp_path_factory, name, kind, position, garbage, cut
):
    path = write(tmp_path_factory.mktemp("garbled"), format=kind)
    data = (path.parent / name).read_bytes()
    rest = b"" if cut else data[position + len(garbage) :]
    (path.parent / name).write_bytes(data[:position] + garbage + rest)
    try:
        assert set(np.unique(load_map(path).cells)) <= {-1, 0, 100}
    except LocalizationError as error:
        assert "\n" not in str(error)


def test_every_shared_map_loads(shared_data):
    grids = {path.parent.name: load_map(path) for path in shared_data.glob("maps/*/*.yaml")}
    assert len(grids) == len(list((shared_data / "maps").iterdir()))
    assert grids["nav2_testmap"].fingerprint == grids["nav2_testmap_bmp"].fingerprint
    assert np.mean(grids["nav2_tb3_sandbox"].cells == -1) == pytest.approx(0.94, abs=0.01)
    assert np.mean(grids["f1tenth_berlin_1bit"].cells == 100) == pytest.approx(0.70, abs=0.01)
    assert set(np.unique(grids["fetch_limit_raw"].cells)) == {-1, 3, 84}


@pytest.mark.parametrize(
    "text",
    [
        YAML,
        YAML.replace("0.196", "0.25"),
        YAML.replace("negate: 0", "negate: 1"),
        YAML + "mode: scale\n",
        YAML + "mode: raw\n",
    ],
)
@pytest.mark.parametrize("border", [0, 1])
def test_an_edited_map_reads_back_and_keeps_its_other_greys(tmp_path, text, border):
    source = write(tmp_path, text)
    cells = np.pad(load_map(source).cells, border, constant_values=-1)
    cells[border, border] = 100 if cells[border, border] <= 0 else 0
    save_edited_map(OccupancyGrid(cells, 0.05), tmp_path / "new.yaml", source, (border, border))
    assert load_map(tmp_path / "new.yaml").cells.tolist() == cells.tolist()
    greys = np.asarray(Image.open(tmp_path / "new.png").convert("L"))[border:, border:][:2, :3]
    assert (greys != GREYS).tolist() == [[False] * 3, [True, False, False]]
