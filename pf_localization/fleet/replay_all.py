"""`fleet`: a replay of every bag that has none yet, then the overview of them all."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pf_localization.fleet.job import Job, distinct
from pf_localization.fleet.overview import overview
from pf_localization.fleet.page.render import write_page
from pf_localization.fleet.workers import Workers, require_dask, run_tasks
from pf_localization.paths import user_path
from pf_localization.replay import outputs

PAGE, OVERVIEW = FILES = ("fleet.html", "fleet.json")
BAGS, RECEIPTS = "bags", ".receipts"  # folders


def replay_fleet(
    bags: Iterable[str | Path],
    out: str | Path,
    *,
    map_file: str | Path,
    parameters: Mapping[str, Any] | None = None,
    workers: Workers | None = None,
    report: bool = True,
    progress: bool = False,
) -> dict[str, Any]:
    """Replay each bag into its own folder under `out`, and return what fleet.json holds.

    A bag that fails is listed with its error. One whose results are current is not run again.

    Raises:
        LocalizationError: If the map, the parameters, `out` or the cluster cannot be used.
    """
    require_dask()
    job, grid = Job.checked(map_file, parameters)
    paths, out = distinct(bags), user_path(out).absolute()
    folders = {bag: Path(BAGS, _folder_name(path)) for bag, path in paths.items()}
    with outputs.staged(out, FILES) as staging:
        (out / RECEIPTS).mkdir(exist_ok=True)
        (out / BAGS).mkdir(exist_ok=True)
        tasks = {}
        for bag, folder in folders.items():
            inputs = _describe_inputs(job, paths[bag], report)
            if not _is_current(out / folder, inputs):
                tasks[bag] = partial(_replay_bag, job, bag, out / folder, inputs, report)
        errors = run_tasks(tasks, workers or Workers(), progress)
        result = overview(out, folders, errors, job.map_file)
        result["reused"] = len(paths) - len(tasks)
        with (staging / OVERVIEW).open("w") as file:
            json.dump(result, file, indent=2)
        write_page(staging / PAGE, result, grid, has_reports=report)
    return result


def _folder_name(bag: Path) -> str:
    """Readable, and the bag's own whichever others are given."""
    words = re.sub(r"[^A-Za-z0-9.-]+", "_", f"{bag.parent.name}_{bag.name}")[-80:].strip("._-")
    return f"{words or 'bag'}-{hashlib.sha256(os.fsencode(bag)).hexdigest()[:10]}"


def _replay_bag(job: Job, bag: str, folder: Path, inputs: str, report: bool) -> None:
    job.replay(bag, folder, report=report)
    _receipt_path(folder).write_text(_receipt(folder, inputs))


def _is_current(folder: Path, inputs: str) -> bool:
    try:
        return _receipt_path(folder).read_bytes() == _receipt(folder, inputs).encode()
    except OSError:
        return False


def _describe_inputs(job: Job, bag: Path, report: bool) -> str:
    settings = sorted(job.parameters.items())
    return ascii((version("pf_localization"), job.map_fingerprint, settings, report, _files(bag)))


def _receipt(folder: Path, inputs: str) -> str:
    """Says that the results, as they now lie in `folder`, came from these inputs."""
    results = [_files(folder / name) for name in outputs.FILES]
    return hashlib.sha256(ascii((inputs, results)).encode()).hexdigest()


def _receipt_path(folder: Path) -> Path:
    return folder.parents[1] / RECEIPTS / folder.name


def _files(path: Path) -> list[tuple[str, int, int]]:
    """The name, size and time of a file, or of each in a folder; nothing if it cannot be read."""
    try:
        files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    except OSError:
        return []
