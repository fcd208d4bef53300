"""How fast `pf-localization replay` is: per scan, with its report, and to print its help.

    python -m benchmarks.replay_speed [DRIVE]

DRIVE holds bag/, map.yaml and reference.tum. Without it, a drive is simulated.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.drives import start_pose
from pf_localization.replay.run import replay
from pf_localization.simulator.drive import Scenario, simulate
from pf_localization.simulator.recording import record

COMMAND = [sys.executable, "-c", "from pf_localization.cli.main import main; main()"]


def measure(
    drive: Path | None = None, seconds: float = 600.0, repeats: int = 3
) -> list[tuple[str, str]]:
    """Rows of what was timed and its best wall time. `seconds` is a simulated drive's length."""

    def best(action: Callable[[], object]) -> float:
        return min(_seconds_of(action) for _ in range(repeats))

    with TemporaryDirectory() as scratch:
        name = drive.name if drive else "simulated office"
        if drive is None:
            drive = Path(scratch, "drive")
            record(simulate("office", Scenario(duration=seconds)), drive)
        bag, map_file, out = drive / "bag", drive / "map.yaml", Path(scratch, "out")
        x, y, yaw = start_pose(drive)

        def in_process(report: bool) -> dict:
            return replay(bag, out, map_file=map_file, initial_pose=(x, y, yaw), report=report)

        def command(*arguments: object) -> None:
            subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)

        in_process(report=False)  # loads the kernels
        summary = in_process(report=False)
        options = ["--map", map_file, "--out", out, "--initial-pose", x, y, yaw, "--no-report"]
        warm = best(lambda: in_process(report=False))
        whole = best(lambda: command("replay", bag, *options))
        with_report = best(lambda: in_process(report=True))
        megabytes = (out / "report.html").stat().st_size / 1e6
        help_seconds = best(lambda: command("--help"))

    scans, update = summary["scans"], summary["timing"]["update_ms"]["mean"]
    return [
        (f"replay of {name}, {scans} scans, without start-up", f"{warm / scans * 1e3:.3f} ms/scan"),
        ("  of which the localizer's update", f"{update:.3f} ms/scan"),
        ("  with start-up, as a command", f"{whole / scans * 1e3:.3f} ms/scan"),
        ("  its report adds", f"{with_report - warm:.2f} s, {megabytes:.1f} MB"),
        ("pf-localization --help", f"{help_seconds:.2f} s"),
    ]


def _seconds_of(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("drive", type=Path, nargs="?")
    parser.add_argument("--seconds", type=float, default=600.0, help="of the simulated drive")
    parser.add_argument("--repeats", type=int, default=3)
    for what, figure in measure(**vars(parser.parse_args())):
        print(f"{what:<64}{figure}")
