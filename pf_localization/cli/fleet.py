"""`pf-localization fleet` and `pf-localization update-map`, which both take many bags."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from pf_localization.cli.options import (
    PATH,
    assignments_option,
    parameter_values,
    params_option,
    seed_option,
)
from pf_localization.errors import printable

_SHARED = (
    click.argument("bags", metavar="BAG...", nargs=-1, required=True),
    click.option(
        "--map", "map_file", type=PATH, metavar="MAP.yaml", required=True, help="The site's map."
    ),
    click.option("--out", type=PATH, metavar="DIR", required=True, help="Where the results go."),
    params_option,
    assignments_option,
    seed_option,
    click.option("--jobs", type=int, metavar="N", help="Local workers. Else one for each core."),
    click.option("--scheduler", metavar="ADDRESS", help="Use the Dask cluster at tcp://HOST:PORT."),
)


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SHARED):
        command = option(command)
    return command


@click.command()
@_shared_options
@click.option("--no-report", is_flag=True, help="Do not write each bag's report.html.")
def fleet(bags: tuple[str, ...], out: Path, no_report: bool, **shared: Any) -> None:
    """Replay many bags at once, and show which robots and places need attention.

    Writes fleet.html, fleet.json and a replay's folder for each BAG. Run again, it does only the
    bags that are new, changed or unfinished. It needs Dask.
    """
    from pf_localization.fleet.overview import describe
    from pf_localization.fleet.replay_all import PAGE, replay_fleet

    result = replay_fleet(bags, out, report=not no_report, **_arguments(**shared))
    _echo([describe(result), f"Results: {out / PAGE}"])
    _end({bag["bag"]: bag["error"] for bag in result["bags"] if bag["error"]}, "failed")


@click.command("update-map")
@_shared_options
@click.option("--keep", type=PATH, metavar="MASK.yaml", help="Change nothing where this is black.")
@click.option(
    "--initial-pose",
    type=(float, float, float),
    metavar="X Y YAW",
    help="The pose at each bag's first scan, in m and rad. Else the whole map is searched.",
)
def update_map(
    bags: tuple[str, ...],
    out: Path,
    keep: Path | None,
    initial_pose: tuple[float, float, float] | None,
    **shared: Any,
) -> None:
    """Draw what has come and clear what has gone, in a copy of the map.

    Writes map.yaml, its image and changes.png. The frame and the resolution stay, and so does all
    that no BAG saw. A newer bag outweighs an older one.
    """
    from pf_localization.analysis.findings import counted
    from pf_localization.fleet import update_map as updating
    from pf_localization.fleet.changes_picture import describe_changes

    update = updating.update_map(
        bags, out, keep=keep, initial_pose=initial_pose, **_arguments(**shared)
    )
    _echo(
        [
            f"Used {counted(len(update.used), 'bag')}.",
            *describe_changes(update.redrawn),
            f"New map: {out / updating.MAP}. Look at {out / updating.PICTURE} before you use it.",
        ]
    )
    _end(update.errors, "changed nothing")


def _arguments(
    map_file: Path,
    params: Path | None,
    assignments: tuple[str, ...],
    seed: int | None,
    jobs: int | None,
    scheduler: str | None,
) -> dict[str, Any]:
    from pf_localization.fleet.workers import Workers

    return {
        "map_file": map_file,
        "parameters": parameter_values(params, assignments, seed),
        "workers": Workers(jobs, scheduler),
        "progress": True,
    }


def _echo(lines: Iterable[str], err: bool = False) -> None:
    click.echo("\n".join(map(printable, lines)), err=err)


def _end(errors: dict[str, str], outcome: str) -> None:
    if errors:
        _echo((f"Error: {bag} {outcome}: {error}" for bag, error in errors.items()), err=True)
        raise click.exceptions.Exit(1)
