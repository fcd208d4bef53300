"""Position error, integrity and the covariance's honesty, on a folder of drives.

    python -m benchmarks.accuracy [FOLDER] [--seeds 5] [--params FILE]

Each drive is replayed from its reference's first pose. Without a folder, drives are simulated.
"""

import argparse
import csv
import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.drives import drives_in, start_pose
from benchmarks.integrity import Grade, grade
from pf_localization.localizer.estimate import Estimate, State
from pf_localization.parameter_file import read_parameter_file
from pf_localization.replay.reference import MAX_STAMP_DIFFERENCE, read_tum
from pf_localization.replay.run import replay

COLUMNS = ("x", "y", "yaw", "var_x", "cov_xy", "var_y", "var_yaw")


class Score(NamedTuple):
    """Over the reference's poses."""

    rmse: float  # m, while tracking
    misleading: int
    available: float
    inside: float  # the 95% ellipse, as a share of those tracked
    spread: float  # m: the median of √(var_x + var_y)
    lost: int  # of all scans
    milliseconds: float  # an update


def score(drive: Path, parameters: dict | None = None) -> Score:
    with TemporaryDirectory() as out:
        summary = replay(
            drive / "bag",
            out,
            map_file=drive / "map.yaml",
            parameters={"random_seed": 0, **(parameters or {})},
            initial_pose=start_pose(drive),
            report=False,
        )
        with Path(out, "scans.csv").open() as file:
            rows = list(csv.DictReader(file))
    stamps, grades, spreads = np.array([float(row["stamp"]) for row in rows]), [], []
    for stamp, *truth in read_tum(drive / "reference.tum").tolist():
        nearest = np.abs(stamps - stamp).argmin()
        row = rows[nearest]
        if row["state"] != "tracking" or abs(stamps[nearest] - stamp) > MAX_STAMP_DIFFERENCE:
            grades.append(Grade())
            continue
        x, y, yaw, xx, xy, yy, aa = (float(row[name]) for name in COLUMNS)
        covariance = np.array([[xx, xy, 0], [xy, yy, 0], [0, 0, aa]])
        grades.append(grade(Estimate(State.TRACKING, (x, y, yaw), covariance), truth))
        spreads.append(math.sqrt(xx + yy))
    tracked = [each for each in grades if each.tracking]
    return Score(
        math.sqrt(np.mean([each.error**2 for each in tracked])),
        sum(each.misleading for each in grades),
        np.mean([each.available for each in grades]),
        np.mean([each.inside for each in tracked]),
        np.median(spreads),
        summary["states"].get("lost", 0),
        summary["timing"]["update_ms"]["mean"],
    )


def main(folder: Path | None, seeds: int, params: Path | None) -> None:
    parameters = read_parameter_file(params, print) if params else {}
    print("Each figure is the worst of the seeds.")
    print("| drive | RMSE mm | misleading | available | in 95% ellipse | spread mm | lost | ms |")
    print("|---" * 8 + "|")
    with drives_in(folder) as drives:
        for drive in drives:
            runs = [score(drive, {**parameters, "random_seed": seed}) for seed in range(seeds)]
            most, least = Score(*np.max(runs, axis=0)), Score(*np.min(runs, axis=0))
            print(
                f"| {drive.name} | {most.rmse * 1e3:.1f} | {most.misleading:.0f}"
                f" | {least.available:.1%} | {least.inside:.1%} | {most.spread * 1e3:.0f}"
                f" | {most.lost:.0f} | {most.milliseconds:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--params", type=Path, help="a parameter file, in place of the defaults")
    main(**vars(parser.parse_args()))
