import os
import signal
import subprocess

import pytest

pytest.importorskip("launch_testing", reason="the launch tests need a full ROS 2: colcon test")


@pytest.mark.parametrize(
    "arguments",
    [
        ["bag.launch.py", "bag:=nowhere"],
        ["simulator.launch.py", "seed:=nowhere"],
        ["simulator.launch.py", "params_file:=nowhere"],
    ],
)
def test_a_mistyped_argument_is_named_and_leaves_no_process_behind(tmp_path, arguments):
    log = tmp_path / "log"
    with log.open("w") as file:
        command = ["ros2", "launch", "pf_localization", *arguments]
        launch = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True)
    launch.wait(60)
    with pytest.raises(ProcessLookupError):
        os.killpg(launch.pid, signal.SIGKILL)
    assert "nowhere" in log.read_text()
