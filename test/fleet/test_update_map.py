import re
import shutil
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from pf_localization.cli.main import main
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.maps.map_file import load_map, save_map


def run(*arguments):
    return CliRunner().invoke(main, ["update-map", *map(str, arguments)], catch_exceptions=False)


def has_crate(map_file, y):
    """Whether its face to the robot's way is drawn."""
    face = y + (0.2 if y < 5.8 else -0.2)
    points = np.array(
        [(x, face + dy) for x in np.arange(4.6, 5.4, 0.05) for dy in (-0.05, 0, 0.05)]
    )
    drawn = (load_map(map_file).occupancy_at(points).reshape(-1, 3) == 100).any(axis=1)
    assert drawn.all() or not drawn.any()
    return drawn.all()


def test_the_newer_bag_wins_in_any_order_and_a_broken_one_fails_alone(site, tmp_path):
    bags = [site / "tuesday/bag", site / "broken.bag", site / "monday/bag"]
    result = run(*bags, "--map", site / "map.yaml", "--out", tmp_path, "--jobs", 1)
    assert result.exit_code == 1
    place = re.search(r"Used 2 bags.\nDrawn: 1 place, the largest at \((.*), (.*)\)", result.output)
    assert tuple(map(float, place.groups())) == pytest.approx((5, 6.6), abs=0.3)
    assert "broken.bag changed nothing" in result.output
    assert has_crate(tmp_path / "map.yaml", 6.6)
    assert not has_crate(tmp_path / "map.yaml", 5.1)
    assert {path.name for path in tmp_path.iterdir()} == {"changes.png", "map.png", "map.yaml"}
    assert (0xE0, 0x2D, 0x3C) in dict(
        map(reversed, Image.open(tmp_path / "changes.png").getcolors())
    )


def test_a_cluster_gives_the_same_map_as_no_dask(site, tmp_path, monkeypatch):
    arguments = [site / "monday/bag", site / "tuesday/bag", "--map", site / "map.yaml"]
    assert run(*arguments, "--out", tmp_path / "spread", "--jobs", 2).exit_code == 0
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert run(*arguments, "--out", tmp_path / "here").exit_code == 0
    assert (tmp_path / "here/map.png").read_bytes() == (tmp_path / "spread/map.png").read_bytes()
    assert "pip install '.[fleet]'" in run(*arguments, "--out", tmp_path, "--jobs", 2).output


def test_a_mask_holds_a_change_back(site, tmp_path):
    mask = OccupancyGrid(np.full((2, 2), 100, np.int8), 1.0, (4.0, 4.0, 0.0))
    save_map(mask, tmp_path / "keep.yaml")
    options = ["--map", site / "map.yaml", "--out", tmp_path, "--keep", tmp_path / "keep.yaml"]
    assert "Held back by the mask: 1 place" in run(site / "monday/bag", *options).output
    assert not has_crate(tmp_path / "map.yaml", 5.1)


@pytest.mark.parametrize("start", [[], ["--initial-pose", 3, 5.8, 0]])
def test_a_bag_of_another_building_changes_nothing(site, tmp_path, start):
    result = run(site / "elsewhere/bag", "--map", site / "map.yaml", "--out", tmp_path, *start)
    assert result.exit_code == 1
    assert "another building" in result.output
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["map.yaml", "office.yaml"])
def test_it_never_overwrites_its_input(site, tmp_path, name):
    shutil.copy(site / "map.yaml", tmp_path / name)
    shutil.copy(site / "map.png", tmp_path)
    (tmp_path / "link").symlink_to(tmp_path)
    result = run(site / "monday/bag", "--map", tmp_path / name, "--out", tmp_path / "link")
    assert result.exit_code == 1
    assert "would overwrite" in result.output
    assert (tmp_path / "map.png").read_bytes() == (site / "map.png").read_bytes()
