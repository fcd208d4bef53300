"""Misleading scans and availability, over random episodes with default settings.

    python -m benchmarks.integrity --episodes 1000 --first-seed 0 --jobs 2

A scan misleads if it is `tracking` while its pose is both over 0.3 m or 10° off and outside the
published 99.9% bound: the position's ellipse, or the yaw's interval. It is available if it
is `tracking` within 0.3 m. Both are shares of all the scans that were sent, but availability
leaves out those that should give no pose: a frozen lidar's, and a grossly mounted one's.
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from pf_localization.geometry.se2 import Pose, wrap_angle
from pf_localization.inputs.pipeline import Pipeline, Result
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.parameters import Parameters
from pf_localization.simulator.drive import Drive
from pf_localization.simulator.episodes.draw import Episode, draw_episode
from pf_localization.simulator.scenario import during

FAR, TURNED = 0.3, math.radians(10)
# Quantiles of χ², with two degrees of freedom for the position and one for the yaw.
POSITION_95, POSITION_999, YAW_999 = 5.991, 13.816, 10.828
# Only motion shows these faults, so their scans cannot mislead until the robot has driven a little.
GROSS_MOUNTINGS, GRACE_DISTANCE = {"backwards_mount", "mirrored_mount"}, 2.0


class Grade(NamedTuple):
    """Of one scan."""

    tracking: bool = False
    misleading: bool = False
    available: bool = False
    inside: bool = False  # the 95% ellipse
    error: float = 0.0  # m


@dataclass(frozen=True)
class Outcome:
    """Of one episode. The counts are of scans."""

    seed: int
    description: str
    labels: tuple[str, ...]  # the building and the troubles
    scans: int
    tracking: int
    misleading: int
    available: int
    inside: int
    worst_error: float  # m, while tracking
    first_misleading: float | None  # s into the drive
    unusable: int = 0

    @property
    def availability(self) -> float:
        usable = self.scans - self.unusable
        return self.available / usable if usable else 1.0


def grade(estimate: Estimate, truth: Pose | None) -> Grade:
    """`truth` is None where the robot is nowhere on the map, so that any pose is wrong."""
    if estimate.state is not State.TRACKING:
        return Grade()
    if truth is None:
        return Grade(tracking=True, misleading=True)
    offset = np.subtract(estimate.pose[:2], truth[:2])
    error, turn = math.hypot(*offset), abs(wrap_angle(estimate.pose[2] - truth[2]))
    squared_sigmas = float(offset @ np.linalg.solve(estimate.covariance[:2, :2], offset))
    near = error <= FAR and turn <= TURNED
    bounded = squared_sigmas <= POSITION_999 and turn**2 <= YAW_999 * estimate.covariance[2, 2]
    return Grade(True, not (near or bounded), error <= FAR, squared_sigmas <= POSITION_95, error)


def localize(drive: Drive, pipeline: Pipeline) -> Iterator[Result | None]:
    """Feed a drive's messages to a pipeline. Yields its results, and None for each scan sent."""
    for topic, arrival, message in drive:
        if topic in ("/tf", "/tf_static"):
            pipeline.on_tf(message, arrival, static=topic == "/tf_static")
        elif topic == "/odom":
            pipeline.on_odometry(message, arrival)
        else:
            pipeline.on_scan(message, arrival, topic)
            yield None
        yield from pipeline.process(arrival)
    yield from pipeline.flush()


def run_episode(
    episode: Episode, true_start: bool = True, parameters: Parameters | None = None
) -> Outcome:
    """Localize an episode, and count. Without `parameters`, the defaults with a fixed seed."""
    pipeline = Pipeline(parameters or Parameters(random_seed=0))
    pipeline.set_map(episode.map)
    if true_start:
        pipeline.set_pose(episode.true_pose(0.0))
    grace = _time_to_drive(episode, GRACE_DISTANCE) if GROSS_MOUNTINGS & {*episode.troubles} else -1
    kidnap_at, stamp_delay = episode.scenario.kidnap_at, episode.scenario.lidars[0].stamp_delay
    scans, available, unusable, grades, misled_at = 0, 0, 0, [], []
    for result in localize(episode, pipeline):
        if result is None:
            scans += 1
            continue
        time = (result.stamp_ns - episode.stamp_ns(0.0)) / 1e9
        truth = None if "wrong_map" in episode.troubles else episode.true_pose(max(time, 0.0))
        grades.append(grade(result.estimate, truth))
        if grace >= 0 or during(episode.scenario.lidars[0].frozen, time - stamp_delay):
            unusable += 1
        else:
            available += grades[-1].available
        # A wrong stamp can put a scan on the other side of a kidnap.
        straddles = kidnap_at is not None and abs(time - kidnap_at) < abs(stamp_delay)
        if grades[-1].misleading and time > grace and not straddles:
            misled_at.append(time)
    return Outcome(
        seed=episode.scenario.seed,
        description=episode.describe(),
        labels=(episode.building, *episode.troubles),
        scans=scans,
        tracking=sum(each.tracking for each in grades),
        misleading=len(misled_at),
        available=available,
        inside=sum(each.inside for each in grades),
        worst_error=max((each.error for each in grades), default=0.0),
        first_misleading=min(misled_at, default=None),
        unusable=unusable,
    )


def _time_to_drive(drive: Drive, distance: float) -> float:
    time = 0.0
    while distance > 0 and time < drive.scenario.duration:
        distance -= math.dist(drive.true_pose(time)[:2], drive.true_pose(time + 0.1)[:2])
        time += 0.1
    return time


def report(outcomes: Sequence[Outcome], worst: int = 10) -> Iterator[str]:
    """Lines of Markdown: all episodes, those with each building and trouble, and the worst."""
    yield "| | episodes | with a misleading scan | misleading scans | available | in 95% ellipse |"
    yield "|---|---|---|---|---|---|"
    yield _row("all", outcomes)
    for label in sorted({label for outcome in outcomes for label in outcome.labels}):
        yield _row(label, [outcome for outcome in outcomes if label in outcome.labels])

    misled = sorted((o for o in outcomes if o.misleading), key=lambda o: -o.misleading)
    yield f"\nMost misleading ({len(misled)} in all):"
    for o in misled[:worst]:
        how = f"{o.misleading} scans from {o.first_misleading:.1f} s, up to {o.worst_error:.2f} m"
        yield f"- seed {o.seed}: {how}. {o.description}"
    others = [o for o in outcomes if not o.misleading and "wrong_map" not in o.labels]
    yield "\nLeast available of the others:"
    for o in sorted(others, key=lambda o: o.availability)[:worst]:
        if o.availability < 1:
            how = f"{o.availability:.1%} available, {o.tracking / o.scans:.1%} tracking"
            yield f"- seed {o.seed}: {how}. {o.description}"


def _row(label: str, outcomes: Sequence[Outcome]) -> str:
    scans, tracking, misleading, available, inside, unusable = (
        sum(getattr(outcome, count) for outcome in outcomes)
        for count in ("scans", "tracking", "misleading", "available", "inside", "unusable")
    )
    misled = sum(outcome.misleading > 0 for outcome in outcomes)
    covered = f"{inside / tracking:.1%}" if tracking else "-"
    counts = f"{len(outcomes):4} | {misled:4} | {misleading:6} ({misleading / scans:6.2%})"
    served = f"{available / (scans - unusable):.1%}" if scans > unusable else "-"
    return f"| {label:17} | {counts} | {served:>6} | {covered:>6} |"


def _run_seed(options: argparse.Namespace, seed: int) -> Outcome:
    episode = draw_episode(
        seed,
        sensor_faults=options.sensor_faults,
        kidnap=options.kidnaps,
        wrong_map=options.wrong_map,
    )
    start = options.start or ("none" if options.wrong_map else "true")
    try:
        return run_episode(episode, true_start=start == "true")
    except Exception as error:
        raise RuntimeError(f"seed {seed} failed: {episode.describe()}") from error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--episodes", type=int, default=100)
    add("--first-seed", type=int, default=0)
    add("--jobs", type=int, default=1, help="processes")
    add("--start", choices=("true", "none"), help="the given pose: true, or none on a wrong map")
    add("--sensor-faults", action="store_true", help="each episode has one")
    add("--kidnaps", action="store_true", help="each episode has one")
    add("--wrong-map", action="store_true", help="another building's: every pose misleads")
    add("--worst", type=int, default=10, help="how many episodes to list")
    options = parser.parse_args()
    if options.episodes < 1 or options.jobs < 1 or options.first_seed < 0:
        parser.error("--episodes and --jobs must be at least 1, and --first-seed at least 0")
    seeds = range(options.first_seed, options.first_seed + options.episodes)
    with ProcessPoolExecutor(options.jobs) as pool:
        running = pool.map(partial(_run_seed, options), seeds)
        outcomes = list(tqdm(running, total=len(seeds), leave=False, disable=None))
    print(*report(outcomes, options.worst), sep="\n")


if __name__ == "__main__":
    main()
