"""Finding the robot: starts with no pose, kidnaps and wrong maps, cut from a folder of drives.

    python -m benchmarks.recovery [FOLDER] [--cuts 40] [--seed 0]

A kidnap splices two places of a drive together, with odometry that shows nothing. The truth is
the drive tracked from its reference's first pose, since a reference skips most scans.
"""

import argparse
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.drives import drives_in, start_pose
from benchmarks.peers.workload import load_drive
from pf_localization.geometry.se2 import IDENTITY, Pose, compose, invert, is_near
from pf_localization.inputs.pipeline import Pipeline
from pf_localization.localizer.candidates import places_anywhere
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.localizer.localizer import Localizer
from pf_localization.maps.map_file import load_map
from pf_localization.models.matching.scan_matching import ScanMatcher
from pf_localization.models.motion.lidar_odometry import LidarOdometry
from pf_localization.models.motion.wheels import WheelModel
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters
from pf_localization.replay.bag import Bag
from pf_localization.replay.feed import feed
from pf_localization.replay.topics import choose_topics

DEFAULTS = Parameters(random_seed=0)
RIGHT = (0.3, math.radians(10))
WRONG = 1.0  # m
START_TRAVEL, KIDNAP_TRAVEL = 3.0, 5.0  # m
LEAD_IN = 5  # scans tracked before a kidnap


class View(NamedTuple):
    scan: Scan
    odometry: Pose
    time: float


class Track(NamedTuple):
    map: PreparedMap
    views: list[View]
    poses: list[Pose]
    travel: list[float]  # m from the start


class Outcome(NamedTuple):
    found: bool
    false_poses: int  # published as `tracking`, and wrong, after the search began
    unaware_travel: float  # m as `tracking`, and wrong, before it


def load_track(drive: Path) -> Track:
    grid, pipeline = load_map(drive / "map.yaml"), Pipeline(DEFAULTS)
    pipeline.set_map(grid)
    pipeline.set_pose(start_pose(drive))
    lidar = load_drive(drive).mounting[:2]
    views, poses = [], []
    with Bag(drive / "bag") as bag:
        topics = choose_topics(bag, {}, needs_map=False)
        for result in feed(bag, topics, pipeline, (bag.first_ns, bag.last_ns + 1)):
            if result.estimate.pose and result.odometry:
                scan = Scan.from_points(result.estimate.points, lidar)
                views.append(View(scan, result.odometry, result.stamp_ns / 1e9))
                poses.append(result.estimate.pose)
    steps = np.hypot(*np.diff(np.array(poses)[:, :2], axis=0, prepend=[poses[0][:2]]).T)
    return Track(PreparedMap(grid, DEFAULTS), views, poses, np.cumsum(steps).tolist())


def play(
    localizer: Localizer, track: Track, first: int, distance: float, after: View | None
) -> Iterator[tuple[Estimate, Pose, float]]:
    """Each estimate with the truth and the travel so far. Odometry goes on from `after`."""
    start = track.views[first]
    offset = compose(after.odometry, invert(start.odometry)) if after else IDENTITY
    delay = after.time + 0.1 - start.time if after else 0.0
    for index in range(first, len(track.views)):
        view, travel = track.views[index], track.travel[index] - track.travel[first]
        if travel > distance:
            return
        estimate = localizer.update(view.scan, compose(offset, view.odometry), view.time + delay)
        yield estimate, track.poses[index], travel


def attempt(track: Track, first: int, origin: tuple[Track, int] | None) -> Outcome:
    """Start at a scan with no pose or, given an `origin`, believing to be there."""
    localizer, last = Localizer((origin[0] if origin else track).map, DEFAULTS), None
    if origin:
        source, end = origin
        localizer.set_pose(source.poses[end - LEAD_IN])
        for last in source.views[end - LEAD_IN : end]:
            localizer.update(last.scan, last.odometry, last.time)
    same_map = origin is None or origin[0] is track
    searching, found, false_poses, unaware = origin is None, False, 0, 0.0
    distance = KIDNAP_TRAVEL if origin else START_TRAVEL
    for estimate, truth, travel in play(localizer, track, first, distance, last):
        if estimate.state is not State.TRACKING or estimate.pose is None:
            searching = True
        elif same_map and is_near(estimate.pose, truth, *RIGHT):
            found = True
        elif not same_map or math.dist(estimate.pose[:2], truth[:2]) > WRONG:
            false_poses, unaware = (false_poses + 1, unaware) if searching else (0, travel)
    return Outcome(found, false_poses, unaware)


def random_cut(track: Track, rng: np.random.Generator) -> int:
    """Evenly over the scans that have enough of the drive after them."""
    return int(
        rng.integers(LEAD_IN, np.searchsorted(track.travel, track.travel[-1] - KIDNAP_TRAVEL))
    )


def kidnap(track: Track, rng: np.random.Generator) -> Outcome:
    while True:
        first, end = random_cut(track, rng), random_cut(track, rng)
        if math.dist(track.poses[first][:2], track.poses[end][:2]) > 3 * WRONG:
            return attempt(track, first, (track, end))


def search_seconds(track: Track, rng: np.random.Generator) -> float:
    matcher, seconds = ScanMatcher(track.map.field), []
    for _ in range(11):
        odometry = LidarOdometry(WheelModel(DEFAULTS))
        odometry.update(*track.views[random_cut(track, rng)])
        began = time.perf_counter()
        places_anywhere(track.map, matcher, odometry.local_map.things(odometry.pose))
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds))


def summary(outcomes: list[Outcome]) -> str:
    """Attempts that found the pose, published a false one, and noticed a kidnap after over 1 m."""
    found, false, unaware = np.array(outcomes, dtype=float).T
    return f"{found.mean():.1%}, {np.sum(false > 0)}, {np.sum(unaware > WRONG)}"


def main(folder: Path | None, cuts: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    with drives_in(folder) as drives:
        # No localizer can find itself in a featureless corridor.
        tracks = {drive.name: load_track(drive) for drive in drives if drive.name != "corridor"}
    print("Each cell: found, attempts with a false pose, attempts noticed after over 1 m.")
    print(
        "| drive | starts | kidnaps | on another drive's map | one search s |\n" + "|---" * 5 + "|"
    )
    totals: tuple[list[Outcome], ...] = ([], [], [])
    for name, track in tracks.items():
        # Drives through one building have maps of nearly one size.
        size = track.map.grid.cells.size
        others = [t for t in tracks.values() if abs(t.map.grid.cells.size / size - 1) > 0.1]
        wrong = [others[cut % len(others)] for cut in range(cuts // 4)] if others else []
        columns = (
            [attempt(track, random_cut(track, rng), None) for _ in range(cuts)],
            [kidnap(track, rng) for _ in range(cuts)],
            [attempt(track, random_cut(track, rng), (t, random_cut(t, rng))) for t in wrong],
        )
        cells = " | ".join(summary(column) if column else "" for column in columns)
        print(f"| {name} | {cells} | {search_seconds(track, rng):.3f} |", flush=True)
        for total, column in zip(totals, columns, strict=True):
            total += column
    print(f"| all | {' | '.join(summary(total) if total else '' for total in totals)} | |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--cuts", type=int, default=40, help="starts, and kidnaps, in each drive")
    parser.add_argument("--seed", type=int, default=0)
    main(**vars(parser.parse_args()))
