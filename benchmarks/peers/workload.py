"""The inputs on which every filter is timed.

    drive = load_drive(folder)                   # bag/, map.yaml and reference.tum
    work = Workload.of(drive, particles=2000, beams=60, scattered=False)
    for update in work.updates:                  # once to warm up, then once timed
        states = work.cloud(update)              # not timed
        ...                                      # timed: move by update.step, weigh by
                                                 # update.points, resample, estimate

The figure is the median. Every update starts from a given cloud, so that all filters do the same
work whether or not they would have kept track.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pf_localization.geometry.se2 import (
    IDENTITY,
    FloatArray,
    Pose,
    between,
    compose,
    invert,
    transform_points,
)
from pf_localization.maps.grid import FREE, OccupancyGrid
from pf_localization.maps.map_file import load_map
from pf_localization.replay.bag import Bag
from pf_localization.replay.reference import MAX_STAMP_DIFFERENCE, read_tum
from pf_localization.simulator.messages import planar, stamp_of

SIZES = ((500, 120), (2_000, 60), (2_000, 360), (20_000, 180), (200_000, 60))  # particles, beams
BEAM_MODEL_SIZE = (2_000, 60)
CONVERGED_SPREAD = (0.1, 0.1, 0.05)  # standard deviations of x m, y m and yaw rad
PARTICLE_BEAMS_PER_WORKLOAD = 3e7  # sets how many updates are timed, within these limits:
FEWEST_UPDATES, MOST_UPDATES = 5, 50


class Scan(NamedTuple):
    """One scan of a drive, with its returns only."""

    step: Pose  # odometry since the scan before, in the base frame
    angles: FloatArray  # rad, in the lidar's frame
    ranges: FloatArray  # m
    pose: Pose | None  # the base's true pose, where the reference has one


class Drive(NamedTuple):
    """A drive with one upright lidar on /scan, its mounting on /tf_static, and /odom."""

    grid: OccupancyGrid
    mounting: Pose
    scans: list[Scan]


class Update(NamedTuple):
    """The inputs of one filter update."""

    start: Pose  # the base before the step
    step: Pose
    pose: Pose  # the base after it, truly
    angles: FloatArray  # (beams,) evenly spaced, in the lidar's frame
    ranges: FloatArray  # (beams,)
    points: FloatArray  # (beams, 2) the same returns, in the base frame


def load_drive(folder: Path) -> Drive:
    """Read a folder such as `pf-localization simulate` writes."""
    received: dict[str, list[Any]] = {"/scan": [], "/odom": [], "/tf_static": []}
    with Bag(folder / "bag") as bag:
        for topic, _, message in bag.messages(received):
            received[topic].append(message)

    odometry = np.array([(stamp_of(m) / 1e9, *planar(m.pose.pose)) for m in received["/odom"]])
    odometry[:, 3] = np.unwrap(odometry[:, 3])
    stamps = np.array([stamp_of(message) / 1e9 for message in received["/scan"]])
    at_scans = np.column_stack([np.interp(stamps, odometry[:, 0], v) for v in odometry.T[1:]])
    reference = read_tum(folder / "reference.tum")
    scans = []
    for index, message in enumerate(received["/scan"]):
        hits = np.flatnonzero(
            (message.ranges > message.range_min) & (message.ranges < message.range_max)
        )
        stamp, *pose = reference[np.abs(reference[:, 0] - stamps[index]).argmin()].tolist()
        scans.append(
            Scan(
                between(tuple(at_scans[max(index - 1, 0)]), tuple(at_scans[index])),
                message.angle_min + message.angle_increment * hits,
                message.ranges[hits].astype(float),
                tuple(pose) if abs(stamp - stamps[index]) < MAX_STAMP_DIFFERENCE else None,
            )
        )
    mounting = _mounting(received["/tf_static"][0], received["/scan"][0].header.frame_id)
    return Drive(load_map(folder / "map.yaml"), mounting, scans)


def _mounting(static: Any, frame: str) -> Pose:
    """The pose of `frame` in the root of a TFMessage's level transforms."""
    for link in static.transforms:
        if link.child_frame_id == frame:
            shift, turn = link.transform.translation, link.transform.rotation
            pose = (shift.x, shift.y, 2 * math.atan2(turn.z, turn.w))
            return compose(_mounting(static, link.header.frame_id), pose)
    return IDENTITY


def tiled(grid: OccupancyGrid, side: int) -> OccupancyGrid:
    """The map repeated to `side` × `side` cells, for timing the preparation of a large one."""
    repeats = [-(-side // size) for size in grid.cells.shape]
    cells = np.ascontiguousarray(np.tile(grid.cells, repeats)[:side, :side])
    return OccupancyGrid(cells, grid.resolution, grid.origin)


@dataclass(frozen=True)
class Workload:
    """Updates from all along a drive, at a fixed number of particles and beams."""

    grid: OccupancyGrid
    mounting: Pose
    updates: list[Update]
    scattered: bool
    particles: FloatArray  # (N, 3) poses if scattered, or else offsets from each update's start

    @classmethod
    def of(cls, drive: Drive, particles: int, beams: int, scattered: bool = False) -> "Workload":
        """The same arguments always give the same workload."""
        rng = np.random.default_rng(0)
        if scattered:
            cells = rng.choice(np.argwhere(drive.grid.cells == FREE), particles)[:, ::-1]
            places = drive.grid.to_map(cells + rng.random((particles, 2)))
            states = np.column_stack([places, rng.uniform(-np.pi, np.pi, particles)])
        else:
            states = rng.normal(0, CONVERGED_SPREAD, (particles, 3))
        wanted = PARTICLE_BEAMS_PER_WORKLOAD / (particles * beams)
        count = int(np.clip(wanted, FEWEST_UPDATES, MOST_UPDATES))
        usable = [(s, s.pose) for s in drive.scans[1:] if s.pose and len(s.ranges) > 1]
        chosen = (usable[index] for index in np.linspace(0, len(usable) - 1, count).astype(int))
        updates = [_update(scan, pose, drive.mounting, beams) for scan, pose in chosen]
        return cls(drive.grid, drive.mounting, updates, scattered, states)

    def cloud(self, update: Update) -> FloatArray:
        """A fresh (N, 3) array of the equally weighted particles that `update` starts from."""
        return self.particles + np.array((0, 0, 0) if self.scattered else update.start)

    def save(self, path: Path) -> None:
        """Write the file that workload.hpp reads. Poses in it are relative to the map's origin."""
        height, width = self.grid.cells.shape
        into_grid = invert(self.grid.origin)
        particles = self.particles
        if self.scattered:
            places = transform_points(into_grid, particles[:, :2])
            particles = np.column_stack([places, particles[:, 2] + into_grid[2]])
        sizes = (width, height, len(particles), len(self.updates))
        parts: list[Any] = [
            sizes,
            (self.grid.resolution, self.scattered),
            self.mounting,
            particles.ravel(),
        ]
        for update in self.updates:
            start = compose(into_grid, update.start)
            parts += [start, update.step, (len(update.ranges),), update.angles, update.ranges]
        with path.open("wb") as file:
            np.concatenate(parts, dtype=np.float64).tofile(file)
            self.grid.cells.tofile(file)


def _update(scan: Scan, pose: Pose, mounting: Pose, beams: int) -> Update:
    """Resample a scan to exactly `beams` returns, each from the nearest beam that has one."""
    angles = np.linspace(scan.angles[0], scan.angles[-1], beams)
    ranges = scan.ranges[np.abs(scan.angles - angles[:, None]).argmin(axis=1)]
    ends = np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles)])
    start = compose(pose, invert(scan.step))
    return Update(start, scan.step, pose, angles, ranges, transform_points(mounting, ends))
