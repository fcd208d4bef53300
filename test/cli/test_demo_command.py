import os
import re
import signal
import subprocess
import sys

import pytest
from PIL import Image

pytest.importorskip("rclpy", reason="the demo needs ROS 2")

DEMO = [sys.executable, "-c", "from pf_localization.cli.main import main; main()", "demo"]


def run(folder, *arguments):
    environment = os.environ | {"ROS_HOME": str(folder / "users_ros_home")}
    return subprocess.run(
        [*DEMO, *arguments],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=400,
    )


def test_the_real_node_finds_and_tracks_the_robot_and_only_a_picture_is_left(tmp_path):
    result = run(tmp_path, "--duration", "4")
    assert result.returncode == 0, result.stderr
    assert 0 < float(re.search(r"RMSE (\S+) m", result.stdout)[1]) < 0.03
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "demo.png"]
    with Image.open(tmp_path / "out/demo.png") as picture:
        assert len(picture.getcolors(10**6)) > 100


def test_it_fails_where_the_robot_cannot_be_found_and_passes_once_told_where_it_is(tmp_path):
    twins = ["--world", "twin_rooms", "--duration", "2"]
    result = run(tmp_path, *twins)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("Error: the localizer published no pose")
    assert run(tmp_path, *twins, "--give-initial-pose").returncode == 0


def test_an_unknown_parameter_is_refused_before_anything_starts(tmp_path):
    result = run(tmp_path, "-p", "max_partcles:=5")
    assert (result.returncode, result.stdout) == (1, "")
    assert "max_particles" in result.stderr


def test_sigterm_takes_the_node_along(tmp_path):
    with subprocess.Popen(DEMO, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as demo:
        next(line for line in demo.stderr if "tracking" in line)
        demo.send_signal(signal.SIGTERM)
        _, rest = demo.communicate(timeout=30)  # the pipe closes only once the node has ended too
    assert demo.returncode == 1
    assert "Traceback" not in rest
