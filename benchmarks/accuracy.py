"""Position error and the covariance's honesty, on a folder of drives.

    python -m benchmarks.accuracy [FOLDER] [--seeds 5] [--params FILE]

Each drive is replayed from its reference's first pose. Without a folder, drives are simulated.
"""

import argparse
import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.drives import drives_in, start_pose
from pf_localization.parameter_file import read_parameter_file
from pf_localization.replay.reference import MAX_STAMP_DIFFERENCE, read_tum
from pf_localization.replay.run import replay

ELLIPSE_95 = 5.991  # the chi-squared quantile for two dimensions
COLUMNS = ("stamp", "x", "y", "var_x", "cov_xy", "var_y")


def score(drive: Path, parameters: dict) -> tuple[float, ...]:
    """RMSE m, share in the ellipse, median spread m, share with a pose, scans lost, ms a scan."""
    with TemporaryDirectory() as out:
        summary = replay(
            drive / "bag",
            out,
            map_file=drive / "map.yaml",
            parameters=parameters,
            initial_pose=start_pose(drive),
            reference=drive / "reference.tum",
            report=False,
        )
        with Path(out, "scans.csv").open() as file:
            rows = [[row[name] for name in COLUMNS] for row in csv.DictReader(file) if row["x"]]
    table, reference = np.array(rows, dtype=float), read_tum(drive / "reference.tum")
    at = np.searchsorted(table[:, 0], reference[:, 0] - MAX_STAMP_DIFFERENCE).clip(
        max=len(rows) - 1
    )
    posed = np.abs(table[at, 0] - reference[:, 0]) < MAX_STAMP_DIFFERENCE
    _, x, y, var_x, cov_xy, var_y = table[at[posed]].T
    dx, dy = x - reference[posed, 1], y - reference[posed, 2]
    squared = (var_y * dx**2 - 2 * cov_xy * dx * dy + var_x * dy**2) / (var_x * var_y - cov_xy**2)
    return (
        summary["errors"]["position_m"]["rmse"],
        np.mean(squared < ELLIPSE_95),
        np.median(np.sqrt(var_x + var_y)),
        posed.mean(),
        summary["states"].get("lost", 0),
        summary["timing"]["update_ms"]["mean"],
    )


def main(folder: Path | None, seeds: int, params: Path | None) -> None:
    parameters = read_parameter_file(params, print) if params else {}
    print("| drive | RMSE mm: mean, worst | in 95% ellipse | spread mm | with a pose | lost | ms |")
    print("|---" * 7 + "|")
    with drives_in(folder) as drives:
        for drive in drives:
            runs = [score(drive, {**parameters, "random_seed": seed}) for seed in range(seeds)]
            rmse, inside, spread, posed, lost, milliseconds = np.array(runs).T
            print(
                f"| {drive.name} | {rmse.mean() * 1e3:.1f}, {rmse.max() * 1e3:.1f}"
                f" | {inside.min():.1%} | {spread.max() * 1e3:.0f} | {posed.min():.1%}"
                f" | {lost.max():.0f} | {np.median(milliseconds):.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--params", type=Path, help="a parameter file, in place of the defaults")
    main(**vars(parser.parse_args()))
