"""One plain SIR update and the preparing of a map, beside MRPT's on the same inputs.

    python -m benchmarks.speed [DRIVE]

DRIVE holds bag/, map.yaml and reference.tum. Without it, a drive is simulated.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.drives import drives_in
from benchmarks.memory import peak_megabytes
from benchmarks.peers import mrpt
from benchmarks.peers.workload import BEAM_MODEL_SIZE, SIZES, Workload, load_drive, tiled
from pf_localization.errors import LocalizationError
from pf_localization.localizer.particle_filter import Models, ParticleFilter
from pf_localization.maps.grid import OccupancyGrid
from pf_localization.models.matching.proposal import MotionPrior
from pf_localization.models.motion.wheels import WheelModel
from pf_localization.models.prepared_map import PreparedMap
from pf_localization.models.scan import Scan
from pf_localization.parameters import Parameters
from pf_localization.smc.particles import Particles
from pf_localization.smc.steps import resample_if_degenerate

MAP_SIDES = (4_000, 10_000)


def time_update(work: Workload, beam_model: bool = False) -> float:
    """The median seconds for motion, likelihood, estimate and resampling."""
    count = len(work.particles)
    model = "beam" if beam_model else "likelihood_field"
    plain = Parameters(
        proposal="motion", min_particles=count, max_particles=count, laser_model_type=model
    )
    rng = np.random.default_rng(0)
    models, wheels = Models(PreparedMap(work.grid, plain), plain, rng), WheelModel(plain)
    seconds = []
    for update in 2 * work.updates:
        scan = Scan.from_points(update.points, work.mounting[:2])
        cloud = ParticleFilter(Particles.uniform(work.cloud(update)))
        began = time.perf_counter()
        cloud.update(models, MotionPrior(wheels.predict(update.step, 0.1), rng), scan)
        # The filter itself resamples at the start of the next update, whose cloud is replaced here.
        resample_if_degenerate(cloud.particles, rng, threshold=1.0)
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds[len(work.updates) :]))


def time_map_preparation(grid: OccupancyGrid, side: int) -> tuple[float, float]:
    """Seconds, and the whole process's peak megabytes. Run it in a fresh process."""
    PreparedMap(grid, Parameters())  # loads the kernels
    large = tiled(grid, side)
    began = time.perf_counter()
    PreparedMap(large, Parameters())
    return time.perf_counter() - began, peak_megabytes()


def measure(folder: Path | None = None) -> list[tuple[str, str]]:
    with drives_in(folder) as drives:
        drive = load_drive(drives[0])
    cases = [(size, scattered, False) for scattered in (False, True) for size in SIZES]
    rows = []
    for (particles, beams), scattered, beam_model in [*cases, (BEAM_MODEL_SIZE, False, True)]:
        work = Workload.of(drive, particles, beams, scattered)
        ours = time_update(work, beam_model)
        kind = "beam model" if beam_model else "SIR update"
        what = f"{kind}, {particles:,} x {beams}, {'scattered' if scattered else 'converged'}"
        peer = _beside(ours, partial(mrpt.time_update, work, beam_model))
        rows.append((what, f"{ours * 1e3:.3f} ms; {peer}"))
    for side in MAP_SIDES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            ours, megabytes = process.submit(time_map_preparation, drive.grid, side).result()
        peer = _beside(ours, partial(mrpt.time_map_preparation, drive, side))
        rows.append((f"preparing a {side:,}² map", f"{ours:.3f} s, {megabytes:.0f} MB; {peer}"))
    return rows


def _beside(ours: float, time_peer: Callable[[], mrpt.Timing]) -> str:
    try:
        peer = time_peer()
    except LocalizationError as error:
        return str(error)
    return (
        f"MRPT {peer.version} takes {peer.seconds * 1e3:.1f} ms ({peer.seconds / ours:.1f} times"
        f" as long), {peer.peak_megabytes:.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("drive", type=Path, nargs="?")
    for what, figure in measure(parser.parse_args().drive):
        print(f"{what:<44}{figure}")
