"""Given poses and streams of position fixes."""

import math

import numpy as np
import pytest
from library_runs import Run, assert_never_wrong, localizer_for

from pf_localization.geometry.se2 import compose

NO_HEADING = 1e6


def with_fixes(localizer, steps, outlier):
    """One fix a second, good to a metre, with no heading. One in ten is at `outlier(step)`."""
    rng, runs = np.random.default_rng(0), []
    for second, first in enumerate(range(0, len(steps), 10)):
        x, y = (outlier(steps[first]) if second % 10 == 1 else steps[first].truth)[:2]
        fix = (x + rng.normal(), y + rng.normal(), 0.0)
        localizer.add_fix(fix, np.diag([1.0, 1.0, NO_HEADING]))
        runs.append(Run(localizer, steps[first : first + 10]))
    return np.concatenate([run.errors for run in runs])


def test_a_rough_click_snaps_and_a_wrong_pose_ends_in_the_right_one(office):
    grid, steps = office
    clicked = localizer_for(grid)
    clicked.set_pose(compose(steps[0].truth, (0.6, -0.5, 0.35)), np.diag([0.25, 0.25, 0.068]))
    assert Run(clicked, steps[:1]).errors[0] < 0.02
    for wrong in ((0.0, 0.0, 0.0), steps[300].truth, (1e5, 0.0, 1.0)):
        run = Run(localizer_for(grid, wrong), steps[:30])
        assert_never_wrong(run)
        assert run.errors[-1] < 0.01


def test_a_wrong_pose_does_not_displace_a_healthy_track(office):
    grid, steps = office
    localizer = localizer_for(grid, steps[0].truth)
    for index, step in enumerate(steps[:30]):
        assert Run(localizer, [step]).errors[0] < 0.01
        localizer.set_pose(steps[300].truth if index % 2 else (0.0, 0.0, 0.0))
    assert localizer.poses_refused == 29  # the last has not met a scan


def test_a_pose_with_no_heading_settles_the_room_and_the_scan_the_rest(twins):
    grid, steps = twins
    x, y, yaw = steps[0].truth
    localizer = localizer_for(grid)
    localizer.set_pose((x + 1.0, y - 0.8, yaw + math.pi), np.diag([1.5**2, 1.5**2, NO_HEADING]))
    run = Run(localizer, steps[:40])
    assert_never_wrong(run)
    assert run.errors[-1] < 0.01


def test_a_pose_that_covers_both_identical_rooms_settles_nothing(twins):
    grid, steps = twins
    localizer = localizer_for(grid)
    localizer.set_pose(steps[0].truth, np.diag([15.0**2, 15.0**2, NO_HEADING]))
    assert not Run(localizer, steps[:60]).tracking.any()


def test_rough_fixes_settle_identical_rooms_within_five_seconds(twins):
    grid, steps = twins
    undecided = Run(localizer_for(grid), steps[:11]).estimates[-1].candidates[:2]
    twin = max(undecided, key=lambda pose: math.dist(pose[:2], steps[10].truth[:2]))
    errors = with_fixes(localizer_for(grid), steps, lambda step: twin)
    assert not np.any(errors > 0.3) and np.all(errors[50:] < 0.02)


@pytest.mark.parametrize("offset", [3.0, 14.0])
def test_rough_fixes_never_disturb_a_good_track(twins, offset):
    grid, steps = twins
    localizer = localizer_for(grid, steps[0].truth)
    errors = with_fixes(localizer, steps, lambda step: (step.truth[0] + offset, step.truth[1]))
    assert np.all(errors < 0.015)
