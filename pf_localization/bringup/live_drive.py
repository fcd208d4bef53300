"""The demo: the real node in its own process, over DDS, against the simulator."""

import math
from collections.abc import Mapping
from typing import Any

from tqdm import tqdm

from pf_localization.bringup.sandbox import sandbox
from pf_localization.bringup.simulator_node import SimulatedRobot
from pf_localization.geometry.se2 import FloatArray
from pf_localization.simulator.drive import Drive
from pf_localization.simulator.messages import stamp_of
from pf_localization.simulator.score import Score

LAST_POSE_WAIT = 0.3  # s after the drive's end


def localize_live(
    drive: Drive, parameters: Mapping[str, Any], give_initial_pose: bool
) -> tuple[Score, FloatArray]:
    """Play the drive in real time. Returns the score, and the last particles as (N, 3)."""
    with sandbox(parameters) as session:
        robot = SimulatedRobot(session.node, drive, give_initial_pose)
        seconds = range(1, math.ceil(drive.scenario.duration) + 1)
        for second in tqdm(seconds, "Driving", unit="s", leave=False, disable=None):
            session.spin(second - robot.elapsed)
        session.spin(LAST_POSE_WAIT)
    scan_topics = {lidar.topic for lidar in drive.scenario.lidars}
    stamps = [stamp_of(message) for topic, _, message in drive if topic in scan_topics]
    truth = {stamp: drive.true_pose_at_stamp(stamp) for stamp in stamps}
    return Score.of(session.poses, truth), session.particles
