import math

import numpy as np
import pytest

from benchmarks.integrity import Outcome, grade, report
from pf_localization.localizer.estimate import Estimate, State


@pytest.mark.parametrize(
    ("pose", "sigma", "misleading", "available"),
    [
        ((0.29, 0, 0), 0.01, False, True),
        ((0.31, 0, 0), 0.01, True, False),
        ((0.37, 0, 0), 0.1, False, False),  # the 99.9% ellipse ends at 3.72 σ
        ((0.38, 0, 0), 0.1, True, False),
        ((0, 0, 0.18), 0.01, True, True),
        ((0, 0, 0.18), 0.1, False, True),
        ((0, 0, math.tau - 0.1), 0.01, False, True),
        ((math.nan, 0, 0), 0.1, True, False),
    ],
)
def test_a_scan_misleads_if_it_is_far_off_and_overconfident(pose, sigma, misleading, available):
    graded = grade(Estimate(State.TRACKING, pose, sigma**2 * np.eye(3)), (0, 0, 0))
    assert (graded.misleading, graded.available) == (misleading, available)


def test_only_tracking_counts_and_on_a_wrong_map_it_always_misleads():
    assert not any(grade(Estimate(State.LOST, (9, 0, 0), np.eye(3)), (0, 0, 0)))
    assert grade(Estimate(State.TRACKING, (0, 0, 0), np.eye(3)), None).misleading


def test_the_report_sums_scans_and_names_the_worst_seeds():
    misled = Outcome(7, "ward: doors", ("ward",), 100, 100, 20, 80, 80, 4.0, 3.0)
    stopped = Outcome(8, "hall: crowd", ("hall",), 300, 240, 0, 240, 226, 0.1, None)
    lines = [" ".join(line.split()) for line in report([misled, stopped])]
    assert "| all | 2 | 1 | 20 ( 5.00%) | 80.0% | 90.0% |" in lines
    assert "- seed 7: 20 scans from 3.0 s, up to 4.00 m. ward: doors" in lines
    assert "- seed 8: 80.0% available, 80.0% tracking. hall: crowd" in lines
