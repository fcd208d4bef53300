"""The drives that the benchmarks run on: folders with bag/, map.yaml and reference.tum."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pf_localization.geometry.se2 import Pose
from pf_localization.replay.reference import read_tum
from pf_localization.simulator.drive import Lidar, Scenario, simulate
from pf_localization.simulator.recording import record

SIMULATED = {
    "office": ("office", Scenario(duration=90)),
    "crowd": ("office", Scenario(duration=90, people=14)),
    "racer": ("office", Scenario(speed=1.8, turn_rate=2.5, lidars=(Lidar(sweep_time=0.1),))),
    "restocked": ("warehouse", Scenario(duration=90, moved_furniture=0.4)),
    "corridor": ("corridor", Scenario(duration=120, lidars=(Lidar(max_range=8),))),
}


@contextmanager
def drives_in(folder: Path | None) -> Iterator[list[Path]]:
    """The drive in a folder, or those below it. Without a folder, simulated ones."""
    if folder:
        found = sorted(path.parent for path in folder.glob("**/reference.tum"))
        if not found:
            raise SystemExit(f"{folder} holds no drive: no reference.tum was found in it")
        yield found
        return
    with TemporaryDirectory() as scratch:
        for name, (world, scenario) in SIMULATED.items():
            record(simulate(world, scenario), Path(scratch, name))
        yield [Path(scratch, name) for name in SIMULATED]


def start_pose(drive: Path) -> Pose:
    _, x, y, yaw = read_tum(drive / "reference.tum")[0].tolist()
    return x, y, yaw
