import copy
import csv
import json
import math
import re
import signal
import subprocess
import sys
from pathlib import Path

import bag_forms as forms
import numpy as np
import pytest
from click.testing import CliRunner

from pf_localization.cli.main import main
from pf_localization.errors import LocalizationError
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.replay import outputs, run
from pf_localization.replay.run import replay
from pf_localization.simulator import messages
from pf_localization.simulator.drive import Lidar, Scenario, simulate
from pf_localization.simulator.recording import record

SCENARIO = {"seed": 3, "duration": 8, "odometry_rate": 20}


class Clean:
    """A recorded drive, and its error when replayed as it is."""

    def __init__(self, folder):
        self.folder, self.drive = folder, simulate("office", Scenario(**SCENARIO))
        self.events = list(self.drive)
        record(self.drive, folder)
        self.summary = self.replay(folder / "bag", folder / "out")

    def replay(self, bag, out, **options):
        defaults = {
            "map_file": self.folder / "map.yaml",
            "reference": self.folder / "reference.tum",
            "initial_pose": self.drive.true_pose(0),
            "report": False,
        }
        return replay(bag, out, **(defaults | options))

    def check(self, summary):
        assert summary["errors"]["matched_poses"] >= self.summary["errors"]["matched_poses"] - 1
        assert rmse(summary) == pytest.approx(rmse(self.summary), abs=0.005)

    def command(self, out, *more):
        arguments = [self.folder / "bag", "--map", self.folder / "map.yaml", "--out", out, *more]
        return CliRunner().invoke(main, ["replay", *map(str, arguments)])


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return Clean(tmp_path_factory.mktemp("clean"))


def rmse(summary):
    return summary["errors"]["position_m"]["rmse"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_outputs_hold_what_they_promise(clean):
    out = clean.folder / "out"
    assert json.loads((out / "summary.json").read_text()) == clean.summary
    assert clean.summary["format_version"] == 1
    assert clean.summary["frames"] == {"odom": "odom", "base": "base_link"}
    assert rmse(clean.summary) < 0.03
    with (out / "scans.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert ",".join(rows[0]) == (
        "stamp,state,x,y,yaw,var_x,cov_xy,var_y,var_yaw,fit,ess,particles,resampled"
    )
    stamps = [messages.stamp_of(scan) for topic, _, scan in clean.events if topic == "/scan"]
    assert [int(row["stamp"].replace(".", "")) for row in rows] == stamps
    assert {row["resampled"] for row in rows} <= {"0", "1"}
    posed = [[float(row[name]) for name in ("stamp", "x", "y", "yaw")] for row in rows if row["x"]]
    stamp, x, y, *zeros, qz, qw = np.loadtxt(out / "trajectory.tum").T
    np.testing.assert_allclose(np.c_[stamp, x, y, 2 * np.arctan2(qz, qw)], posed, 0, 1e-5)
    assert not np.any(zeros)


@pytest.mark.parametrize("every", [1, 3])
def test_evo_agrees(clean, tmp_path, every):
    files = pytest.importorskip("evo.tools.file_interface")
    from evo.core import metrics, sync

    rows = np.loadtxt(clean.folder / "reference.tum")[::every]
    rows[:, 0] += np.resize([0.004, -0.008, 0.03], len(rows))  # the third matches nothing
    np.savetxt(tmp_path / "reference.tum", rows, fmt="%.9f")
    summary = clean.replay(clean.folder / "bag", tmp_path, reference=tmp_path / "reference.tum")
    paths = tmp_path / "reference.tum", tmp_path / "trajectory.tum"
    pair = sync.associate_trajectories(*map(files.read_tum_trajectory_file, paths))
    assert summary["errors"]["matched_poses"] == pair[0].num_poses
    for key, relation in (("position_m", "translation_part"), ("yaw_rad", "rotation_angle_rad")):
        ape = metrics.APE(metrics.PoseRelation[relation])
        ape.process_data(pair)
        for name in ("rmse", "mean", "median", "max"):
            expected = ape.get_all_statistics()[name]
            assert summary["errors"][key][name] == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("form", forms.FORMS)
def test_every_form_of_bag_gives_the_clean_error(clean, tmp_path, form):
    clean.check(clean.replay(forms.FORMS[form](clean.events, tmp_path), tmp_path / "out"))


def namespaced(events):
    for topic, arrival, message in copy.deepcopy(events):
        for part in getattr(message, "transforms", [message]):
            part.header.frame_id = f"robot1/{part.header.frame_id}"
            if hasattr(part, "child_frame_id"):
                part.child_frame_id = f"robot1/{part.child_frame_id}"
        yield f"/robot1{topic}", arrival, message


def as_cloud(scan):
    types = messages.TYPESTORE.types
    angles = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
    points = np.c_[scan.ranges * np.cos(angles), scan.ranges * np.sin(angles), 0 * angles]
    fields = [types["sensor_msgs/msg/PointField"](n, 4 * i, 7, 1) for i, n in enumerate("xyz")]
    data = points.astype("<f4").view(np.uint8).ravel()
    return types["sensor_msgs/msg/PointCloud2"](
        scan.header, 1, len(points), fields, False, 12, len(data), data, False
    )


REWRITES = {
    "namespaced": namespaced,
    "odometry on TF alone": lambda events: [e for e in events if e[0] != "/odom"],
    "odometry as a topic alone": lambda events: [e for e in events if e[0] != "/tf"],
    "static TF recorded late": lambda events: [("/tf_static", 1.5, events[0][2]), *events[1:]],
    "point cloud": lambda events: [
        ("/points", e[1], as_cloud(e[2])) if e[0] == "/scan" else e for e in events
    ],
}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_every_wiring_gives_the_clean_error(clean, tmp_path, rewrite):
    bag = forms.ros2(REWRITES[rewrite](clean.events), tmp_path)
    clean.check(clean.replay(bag, tmp_path / "out"))


def test_two_lidars_are_both_used(clean, tmp_path):
    lidars = (
        Lidar("/front/scan", "front", (0.2, 0.0, 0.0), beams=180, field_of_view=math.pi),
        Lidar("/rear/scan", "rear", (-0.2, 0.0, math.pi), beams=180, field_of_view=math.pi),
    )
    bag = forms.ros2(simulate("office", Scenario(**SCENARIO, lidars=lidars)), tmp_path)
    summary = clean.replay(bag, tmp_path / "out")
    assert summary["poses"] == 2 * clean.summary["poses"]
    clean.check(summary)


def test_without_a_mounting_the_base_is_assumed_and_that_is_said(clean, tmp_path):
    drive = simulate("office", Scenario(**SCENARIO, lidars=(Lidar(mounting=(0.0, 0.0, 0.0)),)))
    bag = forms.ros2([event for event in drive if "tf" not in event[0]], tmp_path)
    summary = clean.replay(bag, tmp_path / "out")
    clean.check(summary)
    (finding,) = summary["findings"]
    assert "laser" in finding["text"] and "static_transform_publisher" in finding["advice"]


def test_a_bag_with_no_odometry_is_tracked_by_its_scans_and_that_is_said(clean, tmp_path):
    bag = forms.ros2(
        [event for event in clean.events if event[0] not in ("/tf", "/odom")], tmp_path
    )
    summary = clean.replay(bag, tmp_path / "out", report=True)
    assert summary["states"]["tracking"] == clean.summary["scans"] and rmse(summary) < 0.03
    assert summary["odometry_source"] is None
    assert [finding["kind"] for finding in summary["findings"]] == ["no_odometry"]
    assert "<dt>Odometry</dt><dd>none</dd>" in (tmp_path / "out/report.html").read_text()


def test_a_window_keeps_the_static_tf_and_the_last_map_before_it(clean, tmp_path):
    wrong = OccupancyGrid(np.eye(50, dtype=np.int8) * 100, 0.05)
    maps = [("/map", t, messages.map_message(m)) for t, m in ((0, wrong), (3, clean.drive.map))]
    bag = forms.ros2([*maps, *clean.events], tmp_path)
    options = {"map_file": None, "initial_pose": clean.drive.true_pose(4)}
    summary = clean.replay(bag, tmp_path / "out", start=4, duration=2, **options)
    assert (summary["scans"], summary["map"]) == (20, "/map")
    assert summary["poses"] >= 19 and rmse(summary) < 0.03


def test_initialpose_in_the_bag_settles_two_equal_rooms(tmp_path):
    drive = simulate("twin_rooms", Scenario(duration=4, parked=True, odometry_rate=10))
    pose = messages.initial_pose_message(drive.stamp_ns(2), drive.true_pose(2))
    events = [("/map", 0, messages.map_message(drive.map)), ("/initialpose", 2, pose), *drive]
    summary = replay(forms.ros2(events, tmp_path), tmp_path / "out", report=False)
    assert summary["states"]["searching"] >= 18 and summary["states"]["tracking"] >= 18
    assert math.dist(summary["last_pose"][:2], drive.true_pose(4)[:2]) < 0.05


def test_rough_position_fixes_in_the_bag_settle_two_equal_rooms(tmp_path):
    drive = simulate("twin_rooms", Scenario(duration=7, odometry_rate=10))
    events = [("/map", 0, messages.map_message(drive.map)), *drive]
    for time in range(2, 7):
        rough = np.add(drive.true_pose(time), (0.7 * math.sin(time), 0.7 * math.cos(time), 2))
        fix = messages.initial_pose_message(drive.stamp_ns(time), rough)
        fix.pose.covariance[[0, 7, 35]] = 1.0, 1.0, 1e6
        events.append(("/pose_fix", time, fix))
    bag, out = forms.ros2(events, tmp_path), tmp_path / "out"
    assert replay(bag, out, report=False, parameters={"fix_topic": ""})["poses"] == 0
    summary = replay(bag, out, report=False)
    assert summary["last_state"] == "tracking"
    assert math.dist(summary["last_pose"][:2], drive.true_pose(6.9)[:2]) < 0.2


def test_one_seed_gives_one_result(clean, tmp_path):
    def table(*options):
        assert clean.command(tmp_path, "--no-report", *options).exit_code == 0
        return (tmp_path / "scans.csv").read_text()

    assert table() == table("-p", "random_seed:=-1") != table("--seed", 7)
    assert table("--seed", 7) == table("-p", "random_seed:=7")


def test_the_results_record_the_start_pose(clean, tmp_path):
    result = clean.command(tmp_path, "--initial-pose", -50, -50, 0)
    assert json.loads((tmp_path / "summary.json").read_text())["initial_pose"] == [-50, -50, 0]
    assert "x -50.00 m, y -50.00 m" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert result.exit_code == 0


def test_command_takes_negative_poses_and_parameter_files(clean, tmp_path):
    (tmp_path / "nav2.yaml").write_text("amcl: {ros__parameters: {max_beams: 60, alpah1: 0.1}}")
    options = ["--params", tmp_path / "nav2.yaml", "-p", "max_beams:=90", "--no-report"]
    result = clean.command(tmp_path, "--initial-pose", -1, -2.5, -0.1, *options)
    assert result.exit_code == 0
    assert "'alpha1'" in result.output and "Lidar: /scan" in result.output
    assert json.loads((tmp_path / "summary.json").read_text())["parameters"]["max_beams"] == 90


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-p", "max_particle:=5"], "'max_particles'"),
        (["-p", "max_particles:=1000000000"], "max_particles"),
        (["-p", "scan_topic:=lidar"], "/scan"),
        (["--map", "gone.yaml"], "gone.yaml"),
        (["--reference", __file__], "line 1"),
        (["--map", "~maps/x.yaml"], "~/maps/x.yaml"),
        (["--out", "~result"], "~/result"),
        (["--reference", "~truth.tum"], "~/truth.tum"),
        (["-p", "scan_topic:=a\x1b[2Jb"], "a?[2Jb"),
        (["-p", "global_frame_id:=odom"], "two frames must differ"),
        (["--start", 99], "--start"),
        (["--duration", "nan"], "--duration"),
        (["--duration", 0.01], "no readable scan"),
        (["--initial-pose", "nan", 0, 0], "--initial-pose"),
    ],
)
def test_a_failure_is_one_line_and_leaves_earlier_results(clean, options, cause):
    before = contents(clean.folder / "out")
    result = clean.command(clean.folder / "out", *options)
    assert result.exit_code == 1
    assert result.output.count("\n") == 1 and cause in result.output
    assert contents(clean.folder / "out") == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": "1"}, "--start"),
        ({"start": 10**400}, "--start"),
        ({"duration": [1]}, "--duration"),
        ({"seed": 1.5}, "--seed"),
        ({"seed": -1}, "--seed"),
        ({"initial_pose": (1, 2)}, "--initial-pose"),
        ({"initial_pose": np.zeros((3, 3))}, "--initial-pose"),
        ({"initial_pose": "1 2"}, "--initial-pose"),
        ({"parameters": ["max_beams:=9"]}, "dict"),
        ({"reference": 3}, "not a path"),
        ({"map_file": 0}, "not a path"),
    ],
)
def test_the_function_refuses_bad_arguments(clean, tmp_path, options, cause):
    with pytest.raises(LocalizationError, match=cause):
        clean.replay(clean.folder / "bag", tmp_path, **options)


def test_the_function_takes_numpy_numbers_and_a_seed(clean, tmp_path):
    options = {"start": np.int64(4), "duration": np.float32(1), "seed": np.int64(7)}
    pose = np.array(clean.drive.true_pose(4), np.float32)
    summary = clean.replay(clean.folder / "bag", tmp_path, initial_pose=pose, **options)
    assert json.loads((tmp_path / "summary.json").read_text()) == summary
    assert (summary["start_s"], summary["scans"]) == (4, 10)
    assert summary["parameters"] == {"random_seed": 7}


def test_the_manuals_example_runs(clean, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/replay.md").read_text()
    (tmp_path / "drive").symlink_to(clean.folder)
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names := {})
    assert names["summary"]["last_state"] == "tracking"
    assert capsys.readouterr().out.count("\n") == clean.summary["scans"]


def test_a_map_too_large_for_the_memory_is_one_line(clean, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "load_usable_map", lambda *_: np.empty(2**60, np.int8))
    output = clean.command(tmp_path).output
    assert output.count("\n") == 1 and "map.yaml: the map is too large for the memory" in output


def test_a_reference_saved_as_utf16_is_read_or_named(clean, tmp_path):
    text, path = (clean.folder / "reference.tum").read_text(), tmp_path / "reference.tum"
    path.write_text(text, "utf-16", newline="\r\n")
    assert rmse(clean.replay(clean.folder / "bag", tmp_path, reference=path)) == rmse(clean.summary)
    path.write_text(text, "utf-16-le")
    with pytest.raises(LocalizationError, match="UTF-16"):
        clean.replay(clean.folder / "bag", tmp_path, reference=path)


def test_what_a_killed_run_left_is_cleared_but_not_a_running_ones_folder(tmp_path):
    script = (
        "import os, pathlib, sys; from pf_localization.replay.outputs import staged\n"
        "with staged(pathlib.Path(sys.argv[1])): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -signal.SIGKILL
    (abandoned,) = tmp_path.iterdir()
    with outputs.staged(tmp_path) as running, outputs.staged(tmp_path):
        assert running.exists() and not abandoned.exists()
    assert list(tmp_path.iterdir()) == []


def test_two_odometry_topics_and_none_on_tf_fail_and_leave_no_folder(clean, tmp_path):
    events = [("/tf", 0.0, clean.events[0][2]), *(e for e in clean.events if e[0] == "/scan")]
    events += [(name, *e[1:]) for e in clean.events if e[0] == "/odom" for name in ("/a", "/b")]
    with pytest.raises(LocalizationError, match=r"/a and /b.*odom_topic"):
        clean.replay(forms.ros2(events, tmp_path), tmp_path / "new/out")
    assert not (tmp_path / "new").exists()


def test_new_results_remove_a_stale_report_and_keep_other_files(clean, tmp_path):
    for name in ("report.html", "scans.csv", "notes.txt"):
        (tmp_path / name).write_text("earlier")
    clean.replay(clean.folder / "bag", tmp_path)
    files = contents(tmp_path)
    assert set(files) == {"notes.txt", "scans.csv", "summary.json", "trajectory.tum"}
    assert [name for name in files if files[name] == b"earlier"] == ["notes.txt"]


def test_an_interruption_while_swapping_brings_the_earlier_results_back(clean, monkeypatch):
    before, replace = contents(clean.folder / "out"), Path.replace

    def interrupted(source, target):
        if source.name == "summary.json" and target.parent.name == "out":
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        clean.replay(clean.folder / "bag", clean.folder / "out", duration=1)
    assert contents(clean.folder / "out") == before


@pytest.mark.parametrize(
    ("bag", "end"),
    [
        ("waterloo_tb4/point2", (-0.29, -1.51)),
        # Not the listed (14.8, 15.5), from which the last scan shows a corner across a doorway.
        ("birmingham_lgfloor_ros1/lgfloor2.bag", (15.2, 15.8)),
        ("okazaki/target_before.bag", (3.5, 3.9)),
        # Past the map's edge. An unmapped door frame that it nears puts the end at x = -0.5.
        ("okazaki/target_after.bag", (-0.5, 9.6)),
        ("olin_tb4/macfirst_floor_take_2", (8.15, -14.71)),
    ],
)
def test_real_bags_need_no_options(shared_data, tmp_path, bag, end):
    path = shared_data / "bags" / bag
    map_file = next(path.parent.glob("*.yaml"))
    summary = replay(path, tmp_path, map_file=map_file, report=False, seed=0)
    assert summary["last_state"] == "tracking"
    assert math.dist(summary["last_pose"][:2], end) < 0.3


@pytest.mark.parametrize(
    ("bag", "start", "end"),
    [
        ("birmingham_p3dx_ros1/trace0.bag", (19.7, 2.4, 0.92), (20.0, 3.1)),
        ("mit_racecar/local_eval_8", (-54.7, 2.05, 2.15), (-55.0, 16.6)),
    ],
)
def test_real_bags_on_outdated_maps_are_tracked_from_a_start(
    shared_data, tmp_path, bag, start, end
):
    path = shared_data / "bags" / bag
    options = {"map_file": next(path.parent.glob("*.yaml")), "report": False, "seed": 0}
    summary = replay(path, tmp_path / "given", initial_pose=start, **options)
    assert summary["states"]["lost"] == 0 and math.dist(summary["last_pose"][:2], end) < 0.3
    unaided = replay(path, tmp_path / "unaided", **options)
    assert not unaided["states"]["tracking"] or math.dist(unaided["last_pose"][:2], end) < 0.3
