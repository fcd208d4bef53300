import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pf_localization.errors import LocalizationError
from pf_localization.localizer.estimate import Memory
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.node.saved_pose import PoseSaver, read_memory, saved_pose_path, write_memory
from pf_localization.parameters import Parameters

MEMORY = Memory((1.0, -2.0, 0.5), np.array([[1.25, 0.5], [-3.0, 2.0]]), "abc")
GOOD = {"format_version": 1, "map_fingerprint": "abc", "pose": [1, 2, 3], "points": [[1, 2]]}
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
)


def test_a_saved_pose_comes_back(tmp_path):
    path = tmp_path / "new folder" / "pose.json"
    assert read_memory(path) is None
    write_memory(MEMORY, path)
    memory = read_memory(path)
    assert (memory.pose, memory.map_fingerprint) == (MEMORY.pose, "abc")
    assert np.array_equal(memory.points, MEMORY.points)
    assert list(path.parent.iterdir()) == [path]


def test_writers_that_share_a_path_leave_it_whole(tmp_path):
    path = tmp_path / "pose.json"

    def write_and_read(count):
        for _ in range(30):
            write_memory(Memory(MEMORY.pose, np.ones((count, 2)), "abc"), path)
            assert len(read_memory(path).points) in (10, 3000)

    with ThreadPoolExecutor(2) as writers:
        list(writers.map(write_and_read, (10, 3000)))
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_of_version_1_still_serves_and_still_knows_its_map():
    memory = read_memory(Path(__file__).with_name("saved_pose_v1.json"))  # never write it anew
    grid = OccupancyGrid(np.array([[0, 100, -1], [0, 0, 100]], np.int8), 0.05, (-1.0, 2.0, 0.0))
    assert (memory.pose, memory.map_fingerprint) == (MEMORY.pose, grid.fingerprint)
    assert np.array_equal(memory.points, MEMORY.points)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\0" * 100,
        b"timestamp: 1.0\nframe_id: map\nx: 1.0\n",
        json.dumps(GOOD | {"format_version": 2}).encode(),
        json.dumps(GOOD | {"pose": [float("nan"), 0, 0]}).encode(),
    ],
)
def test_a_damaged_or_foreign_file_is_refused_by_name(tmp_path, content):
    (tmp_path / "pose.json").write_bytes(content)
    with pytest.raises(LocalizationError, match=r"pose\.json"):
        read_memory(tmp_path / "pose.json")


@given(key=st.sampled_from(sorted(GOOD)), value=JSON)
def test_any_content_is_usable_or_refused(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "any_pose.json"
    path.write_text(json.dumps(GOOD | {key: value}))
    try:
        memory = read_memory(path)
    except LocalizationError:
        return
    assert np.isfinite([*memory.pose, *memory.points.ravel()]).all()
    assert memory.points.shape[1:] == (2,)


def test_each_namespace_has_its_own_file(monkeypatch):
    monkeypatch.setenv("ROS_HOME", "/ros")
    paths = {saved_pose_path(Parameters(), name) for name in ("/", "/a", "/a/b", "/a_b")}
    assert len(paths) == 4
    assert all(path.is_relative_to("/ros") for path in paths)
    assert saved_pose_path(Parameters(saved_pose_filepath="/x/pose"), "/a") == Path("/x/pose")


def saved_x(path, rate, poses_by_time, warn=print):
    """The x in the file after each tick."""
    settings = Parameters(saved_pose_filepath=str(path), save_pose_rate=rate)
    seen = []
    saver = PoseSaver("/", warn)
    for now, x in poses_by_time.items():
        memory = None if x is None else Memory((x, 0.0, 0.0), MEMORY.points, "abc")
        saver.tick(lambda memory=memory: memory, settings, now)
        saver.wait()
        seen.append(read_memory(path).pose[0] if path.is_file() else None)
    return seen


def test_it_saves_at_its_rate_only_while_tracking_and_seldom_while_parked(tmp_path):
    ticks = {0: None, 1: 1.0, 2: 2.0, 3: 3.0, 6: None, 8: 3.001, 70: 3.002}
    assert saved_x(tmp_path / "pose", 0.5, ticks) == [None, 1, 1, 3, 3, 3, 3.002]
    assert saved_x(tmp_path / "never", 0.0, {0: 1.0, 99: 2.0}) == [None, None]


def test_a_failed_write_is_one_log_line(tmp_path):
    (tmp_path / "file").touch()
    warnings = []
    saved_x(tmp_path / "file" / "pose", 1.0, {0: 1.0, 2: 2.0, 4: 3.0}, warnings.append)
    assert len(warnings) == 1
    assert "file/pose" in warnings[0]
