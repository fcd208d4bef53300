"""`pf-localization replay`."""

from pathlib import Path

import click

from pf_localization.cli.options import (
    PATH,
    assignments_option,
    parameter_values,
    params_option,
    seed_option,
)


@click.command()
@click.argument("bag", type=PATH)
@click.option("--map", "map_file", type=PATH, metavar="MAP.yaml", help="Else the bag's map topic.")
@click.option("--out", type=PATH, metavar="DIR", required=True, help="Where the results go.")
@click.option(
    "--initial-pose",
    type=(float, float, float),
    metavar="X Y YAW",
    help="The pose at the first scan, in m and rad. Else the whole map is searched.",
)
@click.option("--reference", type=PATH, metavar="TUM", help="True poses to score against.")
@params_option
@assignments_option
@seed_option
@click.option("--start", type=float, default=0.0, metavar="S", help="Seconds of the bag to skip.")
@click.option("--duration", type=float, metavar="S", help="Seconds to replay. Else to the end.")
@click.option("--no-report", is_flag=True, help="Do not write report.html.")
def replay(
    bag: Path,
    map_file: Path | None,
    out: Path,
    initial_pose: tuple[float, float, float] | None,
    reference: Path | None,
    params: Path | None,
    assignments: tuple[str, ...],
    seed: int | None,
    start: float,
    duration: float | None,
    no_report: bool,
) -> None:
    """Localize a recording, as fast as it can, without ROS.

    BAG is a ROS 2 bag folder, a bare .mcap or .db3 file, or a ROS 1 .bag. Topics and frames are
    found in it unless parameters name them. Writes trajectory.tum, scans.csv, summary.json and
    report.html.
    """
    from pf_localization.replay.run import replay as replay_bag
    from pf_localization.report.terminal import describe

    values = parameter_values(params, assignments, seed)
    summary = replay_bag(
        bag,
        out,
        map_file=map_file,
        parameters=values,
        initial_pose=initial_pose,
        reference=reference,
        start=start,
        duration=duration,
        report=not no_report,
        progress=True,
    )
    click.echo(describe(summary))
    click.echo(f"Results: {out if no_report else out / 'report.html'}")
