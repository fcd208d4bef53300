"""Times MRPT's particle filter, as Debian and Ubuntu ship it, through mrpt_adapter.cpp.

    python -m benchmarks.peers.mrpt DRIVE_FOLDER

Two things favour MRPT. It merges scan points less than half a cell apart, so it scores fewer than
it is given. And it prepares no likelihood field: it computes a cell when a beam first lands there,
which the warm-up pass hides.
"""

import hashlib
import os
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pf_localization.errors import LocalizationError

from .workload import BEAM_MODEL_SIZE, SIZES, Drive, Workload, load_drive, tiled

SOURCES = [Path(__file__).with_name(name) for name in ("mrpt_adapter.cpp", "workload.hpp")]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pf_localization")
INSTALL = "sudo apt install g++ libmrpt-slam-dev"
MRPT_HEADERS = Path("/usr/include/mrpt")
LIBRARIES = "slam maps obs poses bayes math random system serialization rtti config core"


class Timing(NamedTuple):
    """One measurement."""

    version: str
    seconds: float
    peak_megabytes: float  # of the whole process, the map's cells included
    error: float  # m, the estimate's mean distance from the truth; shows that the filter works


def time_update(work: Workload, beam_model: bool = False) -> Timing:
    """The median SIR update. Raises LocalizationError, saying what to install, without MRPT."""
    return _run(work, "beam" if beam_model else "likelihood_field")


def time_map_preparation(drive: Drive, side: int) -> Timing:
    """From the cells of a `side` × `side` map to the end of a first, small update."""
    return _run(replace(Workload.of(drive, 100, 60), grid=tiled(drive.grid, side)), "map")


def _run(work: Workload, mode: str) -> Timing:
    program = _adapter()
    with TemporaryDirectory() as folder:
        work.save(Path(folder, "workload"))
        output = subprocess.check_output([program, Path(folder, "workload"), mode], text=True)
    *_, version, seconds, megabytes, error = output.split()
    return Timing(version, float(seconds), float(megabytes), float(error))


@cache
def _adapter() -> Path:
    """Build the adapter, once for each version of its source and of MRPT."""
    version_header = MRPT_HEADERS / "version.h"
    if not (MRPT_HEADERS / "slam").is_dir():
        raise LocalizationError(f"MRPT is not installed: {INSTALL}")
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in (*SOURCES, version_header)))
    program = CACHE / f"mrpt_adapter-{digest.hexdigest()[:16]}"
    if not program.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        command = ["g++", "-std=c++17", "-O3", "-DNDEBUG", str(SOURCES[0]), "-o", str(program)]
        command += [f"-I{folder}" for folder in MRPT_HEADERS.glob("*/include")]
        command += [f"-lmrpt-{name}" for name in LIBRARIES.split()]
        try:
            subprocess.run(command, check=True)
        except (OSError, subprocess.CalledProcessError):
            raise LocalizationError(f"cannot build MRPT's adapter: {INSTALL}") from None
    return program


def main(folder: Path) -> None:
    """Print MRPT's figures alone."""
    drive = load_drive(folder)
    for scattered in (False, True):
        for particles, beams in SIZES:
            timing = time_update(Workload.of(drive, particles, beams, scattered))
            cloud = "scattered" if scattered else f"converged, {timing.error:.2f} m off"
            print(f"{particles} × {beams}, {cloud}: {1000 * timing.seconds:.2f} ms")
    timing = time_update(Workload.of(drive, *BEAM_MODEL_SIZE), beam_model=True)
    print(f"beam model, {timing.error:.2f} m off: {1000 * timing.seconds:.2f} ms")
    timing = time_map_preparation(drive, 4000)
    print(f"4,000² map: {timing.seconds:.2f} s, {timing.peak_megabytes:.0f} MB")
    print(f"MRPT {timing.version}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        main(Path(sys.argv[1]))
    except LocalizationError as error:
        sys.exit(f"Error: {error}")
