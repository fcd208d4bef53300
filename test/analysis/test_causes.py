"""Whole replays, whose findings must name what was done to them."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest

from pf_localization.maps.grid import OccupancyGrid
from pf_localization.maps.map_file import save_map
from pf_localization.replay.reference import read_tum
from pf_localization.replay.run import replay
from pf_localization.simulator.drive import Scenario, simulate
from pf_localization.simulator.recording import record


@pytest.fixture
def findings_of(tmp_path):
    def run(world, grid=None, from_the_start=True, **scenario):
        drive = simulate(world, Scenario(odometry_rate=20, **scenario))
        record(drive, tmp_path)
        save_map(grid or drive.map, tmp_path / "given.yaml")
        start = drive.true_pose(0) if from_the_start else None
        options = {"map_file": tmp_path / "given.yaml", "initial_pose": start, "report": False}
        found = replay(tmp_path / "bag", tmp_path / "out", **options)["findings"]
        return [finding for finding in found if finding["severity"] != "note"]

    return run


def room(*things):
    cells = np.full((160, 240), 100, dtype=np.int8)
    cells[2:-2, 2:-2] = 0
    for thing in (np.s_[:25, 200:], np.s_[120:, :15], *things):
        cells[thing] = 100
    return OccupancyGrid(cells, 0.05)


def test_another_buildings_map_and_two_equal_rooms_are_two_causes(findings_of):
    (wrong,) = findings_of("office", room(), from_the_start=False, duration=8)
    (alike,) = findings_of("twin_rooms", from_the_start=False, duration=4, parked=True)
    assert wrong["kind"] == "wrong_map" and "another building" in wrong["text"]
    assert (alike["kind"], alike["title"]) == ("searching", "Several places look alike")


def test_a_crowd_raises_no_alarm(findings_of):
    assert findings_of("office", duration=30, people=14) == []


def test_a_new_obstacle_is_listed_apart_from_what_has_gone(findings_of):
    found = findings_of(room(np.s_[30:50, 60:80]), room(np.s_[110:112, 160:190]), duration=40)
    places = {each["title"]: (each["x"], each["y"]) for each in found}
    assert math.dist(places.pop("Something stands that the map lacks"), (3.5, 2.0)) < 0.7
    assert math.dist(places.pop("Something on the map has gone"), (8.75, 5.55)) < 0.7
    assert places == {}


def test_a_turned_origin_gets_its_remedy(findings_of):
    (finding,) = findings_of(replace(room(), origin=(0.0, 0.0, 0.5)), duration=2)
    assert finding["kind"] == "map_yaw" and "yaw to 0" in finding["advice"]


def test_a_map_drawn_too_large_gets_its_scale(findings_of):
    drive = simulate("office", Scenario(duration=1))
    grid, (x, y, _) = drive.map, drive.true_pose(0)
    origin = (x + 1.02 * (grid.origin[0] - x), y + 1.02 * (grid.origin[1] - y), 0.0)
    stretched = replace(grid, resolution=1.02 * grid.resolution, origin=origin)
    first = findings_of("office", stretched, duration=90)[0]
    assert first["kind"] == "map_scale"
    assert float(re.search(r"by (1\.\d+)", first["advice"])[1]) == pytest.approx(1.02, abs=0.007)


FIRST_FINDINGS = {
    "troubles/look_alike_aisles": "map_changed",
    "troubles/ward_doors": "map_changed",
    "troubles/unmapped_wing": "off_map",
    "troubles/shifted_rack": "map_changed",
    "troubles/floor_plan": "map_scale",
    "troubles/glass_front": "glass",
    "troubles/spinning_wheels": "slip",
    "troubles/no_odometry": "no_odometry",
    "troubles/frozen_lidar": "frozen_lidar",
    "troubles/nose_down": "floor_in_view",
    "troubles/crooked_mount": "mounting",
    "troubles/backwards_mount": "mounting",
    "troubles/mirrored_mount": "mounting",
    "troubles/late_clock": "clock_offset",
    "troubles/stamped_at_end": "clock_offset",
    "troubles/sweep_from_middle": "sweep_timing",
    "troubles/porto_agv": "clock_offset",
    "drives/sim_restocked": "map_changed",
    "drives/sim_office": None,
    "drives/sim_crowd": None,
    "drives/sim_racer": None,
}


@pytest.mark.parametrize(("name", "kind"), FIRST_FINDINGS.items())
def test_the_first_finding_names_a_recordings_known_trouble(shared_data, tmp_path, name, kind):
    (bag,), (map_file,) = ((shared_data / name).glob(pattern) for pattern in ("*bag", "*.yaml"))
    start = read_tum(shared_data / name / "reference.tum")[0, 1:]
    found = replay(bag, tmp_path, map_file=map_file, initial_pose=start, report=False)["findings"]
    assert next((each["kind"] for each in found if each["severity"] != "note"), None) == kind
