"""`update-map`: what each bag saw, merged from the oldest to the newest, and drawn."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from pf_localization.analysis.drive_analysis import DriveAnalysis
from pf_localization.analysis.findings import PROBLEM
from pf_localization.analysis.map_changes.changes import share_gone
from pf_localization.analysis.map_changes.merging import merge_newer
from pf_localization.analysis.map_changes.redrawing import RedrawnMap, redraw
from pf_localization.analysis.map_changes.sightings import Sightings
from pf_localization.errors import LocalizationError
from pf_localization.fleet.changes_picture import save_changes_picture
from pf_localization.fleet.job import Job, distinct
from pf_localization.fleet.workers import Workers, has_dask, require_dask, run_tasks
from pf_localization.geometry.se2 import Pose
from pf_localization.maps.grid import OCCUPIED_FROM, OccupancyGrid
from pf_localization.maps.map_file import files_of_map, load_map, save_edited_map
from pf_localization.paths import user_path
from pf_localization.replay import outputs

PICTURE, IMAGE, MAP = FILES = ("changes.png", "map.png", "map.yaml")
MAX_GONE = 0.5  # of the mapped walls that a bag saw


class MapUpdate(NamedTuple):
    redrawn: RedrawnMap
    used: list[str]  # bags, the oldest first
    errors: dict[str, str]  # why each other bag changed nothing


def update_map(
    bags: Iterable[str | Path],
    out: str | Path,
    *,
    map_file: str | Path,
    keep: str | Path | None = None,
    parameters: Mapping[str, Any] | None = None,
    initial_pose: Pose | None = None,
    workers: Workers | None = None,
    progress: bool = False,
) -> MapUpdate:
    """Write the map as the bags show it into the folder `out`, with a picture of the changes.

    Args:
        keep: A mask in the form of a map. Nothing changes where it is occupied.
        initial_pose: The base's pose at each bag's first scan. Without one, the map is searched.

    Raises:
        LocalizationError: On bad input, or if no bag can be used. Nothing is written then.
    """
    job, grid = Job.checked(map_file, parameters)
    mask = None if keep is None else _load_mask(keep)
    given, out = list(distinct(bags)), user_path(out).absolute()
    _refuse_overwriting(out, [map_file] if keep is None else [map_file, keep])
    workers = _worthwhile(workers or Workers(), len(given))
    options = {
        "initial_pose": initial_pose,
        "progress": progress and len(given) == 1 and not workers,
    }

    with outputs.staged(out, FILES) as staging:
        files = {bag: staging / f"{index}.npz" for index, bag in enumerate(given)}
        tasks = {bag: partial(_survey, job, bag, file, options) for bag, file in files.items()}
        errors = run_tasks(tasks, workers, progress)
        starts = {bag: _start_of(file) for bag, file in files.items() if bag not in errors}
        if not starts:
            others = f" Nor could the other {len(given) - 1} be used." * (len(given) > 1)
            raise LocalizationError(f"nothing was changed: {errors[given[0]]}{others}")
        used = sorted(starts, key=starts.__getitem__)
        total = Sightings(grid, starts[used[0]])
        for bag in used:
            with np.load(files[bag]) as saved:
                for batch in range(saved["batches"]):
                    cells, records = saved[f"cells_{batch}"], saved[f"records_{batch}"]
                    merge_newer(total, cells.astype(np.int64), records, starts[bag])
        redrawn = redraw(grid, total, mask)
        save_edited_map(redrawn.grid, staging / MAP, map_file, redrawn.corner)
        save_changes_picture(redrawn, mask, staging / PICTURE)
    return MapUpdate(redrawn, used, {bag: errors[bag] for bag in given if bag in errors})


def _worthwhile(workers: Workers, bags: int) -> Workers | None:
    """None where this process would be as quick as a cluster, or there can be no cluster."""
    if workers.scheduler is None and (bags == 1 or workers.jobs == 1):
        return None
    if workers == Workers() and not has_dask():
        return None
    require_dask()
    return workers


def _survey(job: Job, bag: str, file: Path, options: Mapping[str, Any]) -> None:
    """Replay a bag, and save its sightings in `file`."""
    analyses: list[DriveAnalysis] = []
    with TemporaryDirectory(dir=file.parent) as unused:
        summary = job.replay(bag, Path(unused), report=False, finished=analyses.append, **options)
    (sightings,) = analyses[0].sightings.values()
    sightings.finish()
    _require_this_site(bag, summary, sightings)
    arrays: dict[str, Any] = {}
    for batch, (cells, records) in enumerate(sightings.seen()):
        arrays |= {f"cells_{batch}": cells.astype(np.int32), f"records_{batch}": records}
    np.savez(file, start=sightings.zero, batches=len(arrays) // 2, **arrays)


def _require_this_site(bag: str, summary: Mapping[str, Any], sightings: Sightings) -> None:
    if not sightings.views:
        problems = [each for each in summary["findings"] if each["severity"] == PROBLEM]
        why = "".join(f" {each['title']}. {each['text']}" for each in problems[:1])
        raise LocalizationError(
            f"{bag} was never placed on this map exactly enough to draw from.{why}"
            " Check that it is not of another building, and read the report of its replay."
        )
    # A start pose that was given can hold a wrong track for long.
    if (gone := share_gone(sightings)) > MAX_GONE:
        raise LocalizationError(
            f"{bag} contradicts {gone:.0%} of the mapped walls that it saw: it is probably of"
            " another building or floor, or its start pose is wrong."
        )


def _start_of(file: Path) -> float:
    with np.load(file) as saved:
        return float(saved["start"])


def _load_mask(path: str | Path) -> OccupancyGrid:
    mask = load_map(path)
    if mask.cells.max() < OCCUPIED_FROM:
        raise LocalizationError(f"the mask {path} protects nothing: paint the areas to keep black")
    return mask


def _refuse_overwriting(out: Path, maps: Iterable[str | Path]) -> None:
    for source in (file for path in maps for file in files_of_map(path)):
        if any(os.path.exists(out / name) and source.samefile(out / name) for name in FILES):
            raise LocalizationError(f"that would overwrite {source}; choose another --out folder")
