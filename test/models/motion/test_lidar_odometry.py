"""Motion and breaks, from scans of a room."""

import math

import numpy as np
import pytest

from pf_localization.geometry.se2 import between
from pf_localization.models.motion.breaks import CLEAR_BREAK, SUSPECTED_BREAK
from pf_localization.models.motion.lidar_odometry import LidarOdometry
from pf_localization.models.motion.wheels import WheelModel
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters

PATH = [(1.0 + 0.06 * i, 1.5 + 0.5 * math.sin(i / 20), 0.02 * i) for i in range(50)]


def drive(room, wheels):
    odometry = LidarOdometry(WheelModel(Parameters()))
    motions = [odometry.update(room.scan(*p), wheels(p), i / 10) for i, p in enumerate(PATH)]
    return odometry, motions


@pytest.mark.parametrize(
    ("wheels", "slipping"),
    [(lambda p: p, False), (lambda p: None, False), (lambda p: (0.0, 0.0, p[2]), True)],
    ids=["true", "none", "turns only"],
)
def test_the_scans_give_the_path_whatever_the_wheels_say(room, wheels, slipping):
    _, motions = drive(room, wheels)
    expected = between(PATH[10], PATH[-1])
    assert between(motions[10].pose, motions[-1].pose) == pytest.approx(expected, abs=0.03)
    assert motions[-1].slipping == slipping
    assert max(motion.log_break for motion in motions[10:]) < SUSPECTED_BREAK


def test_a_carry_is_a_break_and_a_hand_over_the_lidar_is_not(room):
    odometry, _ = drive(room, lambda p: p)
    covered = Scan.from_points(room.scan(*PATH[-1]).points / 40)
    assert odometry.update(covered, PATH[-1], 5.0).log_break < SUSPECTED_BREAK
    assert odometry.update(room.scan(*PATH[-1]), PATH[-1], 5.1).log_break < SUSPECTED_BREAK
    assert odometry.update(room.scan(1.0, 3.0, np.pi / 2), PATH[-1], 5.2).log_break > CLEAR_BREAK
