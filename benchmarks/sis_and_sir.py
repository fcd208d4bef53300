"""Draws the textbook filter with and without resampling, on one simulated drive.

python -m benchmarks.sis_and_sir [PICTURE]
"""

import argparse
import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure

from benchmarks.drives import start_pose
from pf_localization.parameter_file import read_parameter_file
from pf_localization.replay.reference import read_tum
from pf_localization.replay.run import replay
from pf_localization.simulator.drive import Scenario, simulate
from pf_localization.simulator.recording import record

TEXTBOOK = Path(__file__).parents[1] / "config" / "textbook.yaml"
FILTERS = {"SIS: never resamples": (0.0, "#c8442f"), "SIR: resamples": (0.5, "#1f6fb2")}


def draw(picture: Path) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    ess_axes, error_axes = figure.subplots(1, 2)
    with TemporaryDirectory() as scratch:
        drive, out = Path(scratch, "drive"), Path(scratch, "out")
        record(simulate("office", Scenario(duration=40)), drive)
        truth = read_tum(drive / "reference.tum")
        for label, (threshold, colour) in FILTERS.items():
            replay(
                drive / "bag",
                out,
                map_file=drive / "map.yaml",
                parameters={
                    **read_parameter_file(TEXTBOOK, print),
                    "resample_threshold": threshold,
                },
                initial_pose=start_pose(drive),
                report=False,
            )
            with (out / "scans.csv").open() as file:
                rows = [[row[k] for k in ("x", "y", "ess")] for row in csv.DictReader(file)]
            x, y, ess = np.array(rows, dtype=float).T
            seconds = truth[:, 0] - truth[0, 0]
            ess_axes.semilogy(seconds, ess, color=colour, linewidth=1, label=label)
            error_axes.semilogy(seconds, np.hypot(x - truth[:, 1], y - truth[:, 2]), colour, lw=1)
    ess_axes.set(title="Effective sample size", xlabel="seconds")
    error_axes.set(title="Position error, m", xlabel="seconds")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    picture.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture", type=Path, nargs="?", default=Path("out/sis_and_sir.png"))
    draw(parser.parse_args().picture)
