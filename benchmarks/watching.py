"""What searching costs: beside a good track, on the wrong map, and once on a large map.

    python -m benchmarks.watching [--map OUTDOOR_MAP.yaml]

All figures are CPU seconds, on simulated drives.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.drives import start_pose
from benchmarks.peers.workload import tiled
from benchmarks.recovery import DEFAULTS, load_track, search_seconds
from pf_localization.maps.map_file import load_map
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.replay.run import replay
from pf_localization.simulator.drive import Lidar, Scenario, simulate
from pf_localization.simulator.recording import record

LARGE_SIDE = 10_000  # cells: 500 m


def replay_seconds(drive: Path, map_of: Path, **parameters: object) -> float:
    began = time.process_time()
    replay(
        drive / "bag",
        drive / "out",
        map_file=map_of / "map.yaml",
        initial_pose=start_pose(drive),
        parameters={"random_seed": 0, **parameters},
        report=False,
    )
    return time.process_time() - began


def main(outdoor_map: Path | None) -> None:
    with TemporaryDirectory() as scratch:
        office, warehouse, sparse = (Path(scratch, name) for name in ("a", "b", "c"))
        record(simulate("office", Scenario(duration=1200)), office)
        record(simulate("warehouse", Scenario(duration=30, moved_furniture=0.2)), warehouse)
        world = load_map(outdoor_map) if outdoor_map else "hall"
        lidar = Lidar(beams=180, rate=2, max_range=30)
        record(simulate(world, Scenario(duration=600, people=5, lidars=(lidar,))), sparse)

        replay_seconds(warehouse, office)  # loads the kernels
        right, wrong = replay_seconds(office, office), replay_seconds(office, warehouse)
        print(f"20 minutes: {right:.1f} s on the right map, {wrong:.1f} s on the wrong one")
        bare = replay_seconds(sparse, sparse, global_search=False)
        print(f"Sparse scans: {replay_seconds(sparse, sparse):.2f} s, {bare:.2f} s with no search")
        track = load_track(warehouse)
        large = track._replace(map=PreparedMap(tiled(track.map.grid, LARGE_SIDE), DEFAULTS))
        print(f"One search of 500 m: {search_seconds(large, np.random.default_rng(0)):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--map", type=Path, dest="outdoor_map", help="for the sparse scans")
    main(**vars(parser.parse_args()))
