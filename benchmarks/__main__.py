"""Every speed figure in one table: the library beside MRPT, then replay, then the node.

    python -m benchmarks [DRIVE]

DRIVE holds bag/, map.yaml and reference.tum. Without it, a drive is simulated. It takes about
four minutes, and the computer should be otherwise idle.
"""

import argparse
from functools import partial
from pathlib import Path

from benchmarks import node_load, replay_speed, speed

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("drive", type=Path, nargs="?")
    drive = parser.parse_args().drive
    print("| what | figure |\n|---|---|")
    for measure in (
        partial(speed.measure, drive),
        partial(replay_speed.measure, drive),
        node_load.measure,
    ):
        for what, figure in measure():
            print(f"| {what.strip()} | {figure} |", flush=True)
