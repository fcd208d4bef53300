"""Localizes the robot of world.sdf in real, headless Gazebo, and scores it: python gazebo/check.py

It needs `gz` (or Fortress's `ign`) on the PATH, and no ros_gz. The node gets no initial pose.
"""

import os
import shutil
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import click
import numpy as np
from relay import Relay
from wander import wander

from pf_localization.bringup.gazebo import LIDAR_FRAME, isolate_gazebo, lidar_mounting
from pf_localization.bringup.sandbox import running, sandbox
from pf_localization.bringup.simulator_node import Broadcaster
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import Pose
from pf_localization.simulator.messages import mountings_message
from pf_localization.simulator.scenario import Lidar
from pf_localization.simulator.score import Score

WORLD = Path(__file__).resolve().with_name("world.sdf")
MOST_RMSE = 0.03  # m
LEAST_DISTANCE = 3.0  # m; a robot that hardly moved proves little
SCAN_TIMEOUT = 90.0  # s; Gazebo's first start compiles shaders
SERVERS = {"gz": "sim", "ign": "gazebo"}  # each command-line tool, and its verb for the simulator


def drive(tool: str, duration: float) -> Score:
    """Let the robot wander for `duration` simulated seconds."""
    parameters = {"map_file": str(WORLD.with_name("map.yaml")), "use_sim_time": True}
    with sandbox(parameters) as session, ExitStack() as undo:
        isolate_gazebo(os.environ)
        os.environ.setdefault("LIBGL_ALWAYS_SOFTWARE", "1")
        lidar = Lidar(frame=LIDAR_FRAME, mounting=lidar_mounting(WORLD)[0])
        Broadcaster(session.node).publish("/tf_static", mountings_message(0, (lidar,)))
        wander(session.node)
        relay = Relay(session.node, tool, undo)
        server = [tool, SERVERS[tool], "-s", "-r", str(WORLD)]
        if not os.environ.get("DISPLAY"):  # not every build of Fortress can render without one
            server.append("--headless-rendering")
        gazebo = undo.enter_context(running(server))
        stamps, heard = relay.scan_stamps, time.monotonic()
        while not stamps or stamps[-1] - stamps[0] < duration * 1e9:
            count = len(stamps)
            session.spin(0.5)
            if len(stamps) > count:
                heard = time.monotonic()
            if gazebo.poll() is not None or time.monotonic() - heard > SCAN_TIMEOUT:
                raise LocalizationError("Gazebo sends no scans; its own messages above may say why")
        scored = list(stamps)
        session.spin(0.5)  # for the last poses, and the truth around them
    return Score.of(session.poses, _interpolated(relay.truth, scored))


def _interpolated(poses: dict[int, Pose], stamps: list[int]) -> dict[int, Pose]:
    known = sorted(poses)
    x, y, yaw = np.array([poses[stamp] for stamp in known]).T
    columns = (np.interp(stamps, known, values) for values in (x, y, np.unwrap(yaw)))
    return dict(zip(stamps, zip(*columns, strict=True), strict=True))


@click.command(help=__doc__)
@click.option("--duration", type=click.FloatRange(20, 3600), default=60.0, help="Simulated s.")
@click.option(
    "--unshare/--no-unshare",
    default=True,
    help="Run in a network namespace of its own. Without one, everything still uses loopback only.",
)
def main(duration: float, unshare: bool) -> None:
    tool = next((name for name in SERVERS if shutil.which(name)), None)
    if tool is None:
        raise click.ClickException("Gazebo is not installed: neither gz nor ign is on the PATH")
    if unshare:
        script = 'ip link set lo up multicast on && exec "$@"'
        again = [sys.executable, *sys.argv, "--no-unshare"]
        os.execvp(
            "unshare", ["unshare", "--map-root-user", "--net", "sh", "-c", script, "-", *again]
        )
    try:
        score = drive(tool, duration)
        distance = np.linalg.norm(np.diff(score.true[:, :2], axis=0), axis=1).sum()
        click.echo(f"The robot drove {distance:.1f} m in Gazebo.\n{score.describe()}")
        score.check(MOST_RMSE)
        if distance < LEAST_DISTANCE:
            raise LocalizationError("the robot hardly moved")
    except LocalizationError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
