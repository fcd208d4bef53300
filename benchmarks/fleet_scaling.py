"""How `fleet` scales with its workers, and whether its memory grows with the bags.

    python -m benchmarks.fleet_scaling [--bags 200] [--seconds 10] [--jobs 1 2] [--reports]

It times the whole command, start-up included, so the computer should be otherwise idle.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil  # comes with Dask

from pf_localization.inputs.warm_up import warm_up
from pf_localization.replay.run import replay
from pf_localization.simulator.drive import Scenario, simulate
from pf_localization.simulator.recording import record

DRIVES = 5  # the bags are links to these few, which saves the time to simulate each
COMMAND = [sys.executable, "-c", "from pf_localization.cli.main import main; main()", "fleet"]


class Run(NamedTuple):
    wall: float  # s
    cpu: float  # s, of all processes
    megabytes: list[float]  # resident in all processes, after each bag


def make_bags(folder: Path, count: int, seconds: float) -> list[Path]:
    """Bags in the office, whose map is then `folder`/0/map.yaml."""
    for seed in range(DRIVES):
        record(simulate("office", Scenario(seed=seed, duration=seconds)), folder / str(seed))
    bags = [folder / f"robot_{index}" for index in range(count)]
    for index, bag in enumerate(bags):
        bag.symlink_to(folder / str(index % DRIVES) / "bag")
    return bags


def run(*arguments: object) -> Run:
    before, megabytes = os.times(), []
    began = time.perf_counter()
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([*COMMAND, *map(str, arguments)], **options) as fleet:
        for line in fleet.stderr:
            if line.startswith("["):
                processes = [fleet, *fleet.children()]
                megabytes.append(sum(each.memory_info().rss for each in processes) / 1e6)
            else:
                print(line, end="", file=sys.stderr)
    if fleet.returncode:
        raise SystemExit("fleet failed")
    after = os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    return Run(time.perf_counter() - began, cpu, megabytes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bags", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=10.0, help="of each bag")
    parser.add_argument("--jobs", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--reports", action="store_true", help="write them, at 5 MB each")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        bags = make_bags(Path(scratch), given.bags, given.seconds)
        map_file = Path(scratch, "0/map.yaml")
        warm_up()  # so that the first run does not compile kernels for the second
        replay(bags[0], Path(scratch, "warm"), map_file=map_file, report=given.reports)
        shared = [*bags, "--map", map_file, *["--no-report"] * (not given.reports)]
        print("| workers | wall | speed-up | CPU | memory after 10%, 50% and 90% of the bags |")
        print("|---" * 5 + "|")
        runs = []
        for jobs in given.jobs:
            runs.append(it := run(*shared, "--jobs", jobs, "--out", Path(scratch, f"out_{jobs}")))
            memory = ", ".join(f"{it.megabytes[given.bags * n // 10]:.0f}" for n in (1, 5, 9))
            speed = f"{it.wall:.1f} s | {runs[0].wall / it.wall:.2f} | {it.cpu:.1f} s"
            print(f"| {jobs} | {speed} | {memory} MB |", flush=True)
