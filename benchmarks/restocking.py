"""Whether `update-map` keeps a warehouse's map current, and its frame in place.

    python -m benchmarks.restocking [--rounds 5] [--seconds 330] [--seed 0] [--out DIR]

Each round restocks 40% of the bays, drives down every aisle among people, and updates the last
round's map. The update is scored against the simulator's true surfaces and poses. Then a drive
along a random route is localized on it, and scored in the first map's frame.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.drives import start_pose
from pf_localization.fleet.update_map import update_map
from pf_localization.geometry.se2 import compose, transform_points
from pf_localization.maps.grid import OCCUPIED_FROM, OccupancyGrid
from pf_localization.maps.map_file import load_map, save_map
from pf_localization.replay.run import replay
from pf_localization.simulator.drive import Drive, Scenario
from pf_localization.simulator.floor_plans import Box, FloorPlan, warehouse
from pf_localization.simulator.recording import record
from pf_localization.simulator.world import PlanWorld, draw_map

RESTOCKED = 0.4
TURN = (0.0, 0.0, 0.2)  # so that no wall lines up with the cells
AISLES = [(x, 2 + 4 * aisle) for aisle in range(6) for x in (3.5, 28.5)[:: (-1) ** aisle]]
SEEN_IN = 10  # scans that end in a cell or pass through it


class Round(NamedTuple):
    drawn: float  # of the cells of new surface that the drive saw
    cleared: float  # of the cells of vanished wall that it saw through
    false: float  # of the cells that were drawn: no true surface is in or beside them
    lost: int  # wall cells that were cleared though a true surface is in them
    rmse: float  # m, of a new drive on the result


def rounds(folder: Path, count: int, seconds: float, seed: int) -> Iterator[Round]:
    rng = np.random.default_rng(seed)
    first = replace(warehouse(), tour=AISLES)
    loads: list[Box | None] = list(first.furniture)
    map_file = folder / "map.yaml"
    save_map(draw_map(_turned(first)), map_file)
    for number in range(1, count + 1):
        for bay in rng.permutation(len(loads))[: round(RESTOCKED * len(loads))]:
            loads[bay] = _new_load(first.furniture[bay], rng)
        plan = _turned(replace(first, furniture=list(filter(None, loads))))
        here = folder / f"round_{number}"
        scenario = Scenario(seed=100 * seed + number, duration=seconds, people=3, walkers=6)
        record(drive := Drive(PlanWorld(plan, 0, rng), scenario), here / "survey")
        before = load_map(map_file)
        start = start_pose(here / "survey")
        update_map([here / "survey/bag"], here, map_file=map_file, initial_pose=start)
        map_file = here / "map.yaml"

        check = here / "check"
        world = PlanWorld(replace(plan, tour=[]), 0, rng)
        record(
            Drive(world, replace(scenario, seed=scenario.seed + 50, duration=seconds / 3)), check
        )
        options = {"initial_pose": start_pose(check), "reference": check / "reference.tum"}
        summary = replay(check / "bag", check, map_file=map_file, report=False, **options)
        rmse = summary["errors"]["position_m"]["rmse"]
        yield Round(*_score(drive, before, load_map(map_file)), rmse)


def _new_load(bay: Box, rng: np.random.Generator) -> Box | None:
    """None, or one of another size, set down askew."""
    if rng.random() < 0.35:
        return None
    dx, dy, length, width, yaw = rng.uniform((-0.5, 0, 0.8, 0.6, -0.2), (0.5, 0.3, 1.4, 0.8, 0.2))
    outward = 1 if bay.y % 4 < 2 else -1
    return Box(bay.x + dx, bay.y + outward * (0.15 + dy), length, width, yaw)


def _turned(plan: FloorPlan) -> FloorPlan:
    def points(corners: list) -> list:
        return transform_points(TURN, np.array(corners, float)).tolist()

    def boxes(unturned: list[Box]) -> list[Box]:
        poses = (compose(TURN, (box.x, box.y, box.yaw)) for box in unturned)
        return [Box(x, y, *box[2:4], yaw) for (x, y, yaw), box in zip(poses, unturned, strict=True)]

    outlines, tour = [points(outline) for outline in plan.outlines], points(plan.tour)
    return FloorPlan(
        outlines, points(plan.inside), boxes(plan.fixtures), boxes(plan.furniture), tour
    )


def _score(drive: Drive, before: OccupancyGrid, after: OccupancyGrid) -> tuple:
    """A change is over two cells from what was there. A drawn cell may be one cell off."""
    truth = drive.map
    centres = truth.to_map(np.argwhere(np.ones(truth.cells.shape))[:, ::-1] + 0.5)
    true, old, new = (
        grid.occupancy_at(centres).reshape(truth.cells.shape) >= OCCUPIED_FROM
        for grid in (truth, before, after)
    )
    hits, passes = _seen(drive)
    come = true & (hits >= SEEN_IN) & ~_widened(old, 2)
    gone = old & (passes >= SEEN_IN) & ~_widened(true, 2)
    false = ~_widened(true, 1)[new & ~old]
    lost = np.count_nonzero(old & true & ~_widened(new, 1))
    return _widened(new, 1)[come].mean(), 1 - new[gone].mean(), false.mean(), lost


def _seen(drive: Drive) -> np.ndarray:
    """In how many scans a beam ended in each cell, and passed through it, at the true pose."""
    grid, (lidar,) = drive.map, drive.scenario.lidars
    counts = np.zeros((2, *grid.cells.shape), int)
    steps = np.arange(0, lidar.max_range, grid.resolution)
    for topic, time, scan in drive:
        if topic == lidar.topic:
            x, y, yaw = compose(drive.true_pose(time), lidar.mounting)
            beams = np.flatnonzero(np.isfinite(scan.ranges))
            angles = yaw + scan.angle_min + scan.angle_increment * beams
            directions, ranges = (
                np.column_stack([np.cos(angles), np.sin(angles)]),
                scan.ranges[beams],
            )
            beam, step = np.nonzero(steps < ranges[:, None] - 0.1)
            offsets = directions * ranges[:, None], directions[beam] * steps[step, None]
            for count, offset in zip(counts, offsets, strict=True):
                columns, rows = grid.to_cells(np.add(offset, (x, y))).astype(int).T
                count[rows, columns] += 1  # once for each cell, however many beams
    return counts


def _widened(mask: np.ndarray, cells: int) -> np.ndarray:
    for axis in (0, 1) * cells:
        mask = mask | np.roll(mask, 1, axis) | np.roll(mask, -1, axis)
    return mask


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=330.0, help="of each survey")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="keep the drives and maps in this new folder")
    given = parser.parse_args()
    print("| round | drawn | cleared | false | true cells lost | RMSE |\n" + "|---" * 6 + "|")
    with TemporaryDirectory() as scratch:
        (out := given.out or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for number, it in enumerate(rounds(out, given.rounds, given.seconds, given.seed), start=1):
            shares = " | ".join(f"{share:.1%}" for share in it[:3])
            print(f"| {number} | {shares} | {it.lost} | {it.rmse * 1e3:.1f} mm |", flush=True)
