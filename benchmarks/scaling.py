"""How replay's time and memory grow with the bag's length and the map's area, report included.

    python -m benchmarks.scaling [--minutes 10] [--hours 8]

The drives are simulated. Each replay runs in a fresh process, so that it has its own peak memory.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.memory import peak_megabytes
from pf_localization.geometry.se2 import Pose
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.maps.map_file import save_map
from pf_localization.replay.run import replay
from pf_localization.simulator.drive import Scenario, simulate
from pf_localization.simulator.recording import record


def measure(minutes: float = 10.0, hours: float = 8.0) -> list[tuple[str, str]]:
    """Rows of each case and its cost. `minutes` is the usual drive, `hours` the longest."""
    usual, longest = minutes * 60, hours * 3600
    drive = simulate("office", Scenario(duration=max(10 * usual, longest), odometry_rate=20))
    with TemporaryDirectory() as scratch:
        folder, grid = Path(scratch), drive.map
        record(drive, folder)
        tiled = OccupancyGrid(np.tile(grid.cells, (2, 5)), grid.resolution, grid.origin)
        save_map(tiled, folder / "large.yaml")

        def cost(map_name: str, duration: float) -> str:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                job = process.submit(_replay, folder, map_name, drive.true_pose(0), duration)
                return job.result()

        cost("map.yaml", 5.0)  # fills the kernels' cache
        return [
            (f"replay of {minutes:g} min on {grid.cells.size:,} cells", cost("map.yaml", usual)),
            ("  ten times the bag length", cost("map.yaml", 10 * usual)),
            ("  ten times the map area", cost("large.yaml", usual)),
            ("  ten times both", cost("large.yaml", 10 * usual)),
            (f"  a drive of {hours:g} h", cost("map.yaml", longest)),
        ]


def _replay(folder: Path, map_name: str, pose: Pose, duration: float) -> str:
    began = time.process_time()
    out = folder / "out"
    summary = replay(
        folder / "bag", out, map_file=folder / map_name, initial_pose=pose, duration=duration
    )
    seconds = time.process_time() - began
    return (
        f"{seconds:.1f} s of CPU, {peak_megabytes():.0f} MB at peak,"
        f" report {(out / 'report.html').stat().st_size / 1e6:.1f} MB,"
        f" {summary['states']['tracking'] / summary['scans']:.1%} tracking"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10.0, help="of the usual drive")
    parser.add_argument("--hours", type=float, default=8.0, help="of the longest drive")
    for what, figure in measure(**vars(parser.parse_args())):
        print(f"{what:<44}{figure}")
