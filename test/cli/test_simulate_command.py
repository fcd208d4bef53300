import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability

from pf_localization.cli.main import main
from pf_localization.maps.map_file import load_map
from pf_localization.simulator.drive import Scenario, simulate
from pf_localization.simulator.recording import record


def run(out, *arguments):
    words = ["simulate", "--out", out, "--duration", 3, *arguments]
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_printed_command_localizes_the_drive(tmp_path):
    out = tmp_path / "my drive's é"
    command = shlex.split(run(out, "--second-lidar", "--sweep-time", 0.1).output.splitlines()[-1])
    assert command[:2] == ["pf-localization", "replay"]
    assert CliRunner().invoke(main, [*command[1:], "--no-report"]).exit_code == 0
    errors = json.loads((out / "replay/summary.json").read_text())["errors"]
    assert errors["matched_poses"] == errors["reference_poses"] == 29
    assert errors["position_m"]["rmse"] < 0.03


def test_the_folder_holds_the_drive_that_the_library_gives(tmp_path):
    assert run(tmp_path, "--world", "warehouse", "--seed", 5, "--people", 2).exit_code == 0
    drive = simulate("warehouse", Scenario(seed=5, duration=3, people=2))
    assert load_map(tmp_path / "map.yaml").fingerprint == drive.map.fingerprint
    with AnyReader([tmp_path / "bag"]) as bag:
        for (connection, time, data), (topic, arrival, sent) in zip(
            bag.messages(), drive, strict=True
        ):
            assert (connection.topic, time) == (topic, drive.stamp_ns(arrival))
            if topic == "/scan":
                assert np.array_equal(bag.deserialize(data, connection.msgtype).ranges, sent.ranges)
        (profile,) = bag.topics["/tf_static"].connections[0].ext.offered_qos_profiles
        assert profile.durability == QosDurability.TRANSIENT_LOCAL
    stamp, x, y, *_, qz, qw = np.loadtxt(tmp_path / "reference.tum")[-1]
    truth = drive.true_pose(stamp - drive.stamp_ns(0) / 1e9)
    assert (x, y, 2 * np.arctan2(qz, qw)) == pytest.approx(truth, abs=1e-5)


def test_a_users_map_is_driven_on(tmp_path):
    run(tmp_path / "first", "--world", "twin_rooms")
    assert (
        run(tmp_path / "second", "--map", tmp_path / "first/map.yaml", "--start", -5, 2).exit_code
        == 0
    )
    assert (
        contents(tmp_path)[tmp_path / "first/map.png"] == (tmp_path / "second/map.png").read_bytes()
    )
    assert 0 < np.loadtxt(tmp_path / "second/reference.tum")[0, 1] < 1


def test_an_earlier_drive_is_replaced_and_other_files_stay(tmp_path):
    run(tmp_path)
    for name in ("notes.txt", "bag/notes.txt"):
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    assert run(tmp_path, "--seed", 1).exit_code == 0
    after = contents(tmp_path)
    assert after.keys() == before.keys()
    assert {path.name for path in after if after[path] != before[path]} == {
        "bag.mcap",
        "metadata.yaml",
        "reference.tum",
    }


@pytest.mark.parametrize(
    ("name", "after_a_drive"),
    [
        ("map.yaml", False),
        ("map.png", True),
        ("reference.tum", True),
        ("bag/metadata.yaml", True),
        ("bag/robot.db3", False),
    ],
)
def test_a_file_of_the_users_is_never_overwritten(tmp_path, name, after_a_drive):
    if after_a_drive:
        run(tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    result = run(tmp_path)
    assert result.exit_code == 1
    assert name.split("/")[0] in result.output
    assert contents(tmp_path) == before


def test_an_interrupted_run_leaves_the_earlier_drive_whole(tmp_path):
    def interrupt(seconds):
        if seconds > 1:
            raise KeyboardInterrupt

    run(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        record(simulate("hall"), tmp_path, interrupt)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--map", "missing.yaml"], "missing.yaml"),
        (["--map", "map.yaml", "--world", "hall"], "not both"),
        (["--duration", "inf"], "duration"),
        (["--duration", "nan"], "duration"),
        (["--people", -1], "people"),
        (["--seed", -1], "seed"),
        (["--field-of-view", 400], "field-of-view"),
        (["--out", __file__], "cannot write"),
    ],
)
def test_bad_input_gets_a_line_that_names_it(tmp_path, arguments, cause):
    result = run(tmp_path / "out", *arguments)
    assert result.exit_code != 0
    assert cause in result.output.splitlines()[-1]
    assert not (tmp_path / "out").exists()
