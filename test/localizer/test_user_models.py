from types import SimpleNamespace

import numpy as np
import pytest

from pf_localization import Localizer, Parameters, Scan
from pf_localization.geometry.se2 import compose
from pf_localization.models.motion.mixture import Motion


@pytest.mark.parametrize("proposal", ["scan_matched", "motion"])
def test_with_the_lidar_covered_the_pose_moves_as_the_users_motion_model_says(office, proposal):
    def doubled(step, seconds):
        return Motion.of([(3, (2 * step[0], 0, 0), (0.1 * step[0], 0, 0))])

    grid, (first, *_) = office
    parameters = Parameters(random_seed=0, proposal=proposal)
    localizer = Localizer(grid, parameters, motion_model=SimpleNamespace(predict=doubled))
    localizer.set_pose(first.truth)
    start = localizer.update(first.scan, (0, 0, 0), 0).pose
    for step in range(1, 11):
        estimate = localizer.update(Scan.from_points([]), (0.02 * step, 0, 0), step / 10)
    assert estimate.pose == pytest.approx(compose(start, (0.4, 0, 0)), abs=0.04)


def test_a_sensor_model_that_writes_into_its_poses_leaves_the_particles_alone(office):
    def careless(poses, scan):
        poses[:] = np.nan
        return np.zeros(len(poses))

    grid, steps = office
    sensor = SimpleNamespace(log_likelihood=careless)
    localizer = Localizer(grid, Parameters(random_seed=0), sensor_model=sensor)
    localizer.set_pose(steps[0].truth)
    for step in steps[:10]:
        estimate = localizer.update(step.scan, step.odometry, step.time)
    assert np.isfinite(estimate.particles.states).all()
