"""Simulated drives, fed straight to the Localizer."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pf_localization.geometry.se2 import compose, invert, transform_points
from pf_localization.localizer.localizer import Localizer
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters
from pf_localization.simulator.drive import Scenario, simulate
from pf_localization.simulator.messages import planar, stamp_of


@dataclass
class Step:
    scan: Scan
    odometry: tuple
    time: float
    truth: tuple


def record(world="office", **options):
    """The map, and a Step for each scan."""
    drive = simulate(world, Scenario(**{"duration": 20, **options}))
    odometry, scans = [], []
    for topic, _, message in drive:
        if topic == "/odom":
            odometry.append((stamp_of(message) / 1e9, *planar(message.pose.pose)))
        elif topic == "/scan":
            scans.append(message)
    times, x, y, yaw = np.array(odometry).T
    path, mounting, steps = (x, y, np.unwrap(yaw)), drive.scenario.lidars[0].mounting, []
    for message in scans[:-1]:
        time, hit = stamp_of(message) / 1e9, np.isfinite(message.ranges)
        angles = message.angle_min + message.angle_increment * np.flatnonzero(hit)
        ends = (message.ranges[hit] * [np.cos(angles), np.sin(angles)]).T
        scan = Scan.from_points(transform_points(mounting, ends), mounting[:2])
        pose = tuple(float(np.interp(time, times, part)) for part in path)
        steps.append(Step(scan, pose, time, drive.true_pose_at_stamp(stamp_of(message))))
    return drive.map, steps


def localizer_for(grid, start=None, executor=None, **parameters):
    localizer = Localizer(grid, Parameters(random_seed=0, **parameters), executor)
    if start:
        localizer.set_pose(start)
    return localizer


class Run:
    def __init__(self, localizer, steps):
        self.estimates = [localizer.update(s.scan, s.odometry, s.time) for s in steps]
        self.states = np.array([estimate.state.value for estimate in self.estimates])
        self.errors = np.array(
            [
                math.dist(estimate.pose[:2], step.truth[:2]) if estimate.pose else math.nan
                for estimate, step in zip(self.estimates, steps, strict=True)
            ]
        )
        self.tracking = self.states == "tracking"
        self.rmse = math.sqrt(np.mean(self.errors**2))  # NaN unless every scan has a pose


def assert_never_wrong(run):
    assert np.all(run.errors[run.tracking] < 0.3)


def spliced(last, steps):
    """`steps` as if they came right after `last`, with odometry that shows nothing."""
    offset, delay = (
        compose(last.odometry, invert(steps[0].odometry)),
        last.time + 0.1 - steps[0].time,
    )
    return [replace(s, odometry=compose(offset, s.odometry), time=s.time + delay) for s in steps]


def track(grid, steps, **parameters):
    return Run(localizer_for(grid, steps[0].truth, **parameters), steps)
