"""Options that several commands share."""

from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)

params_option = click.option(
    "--params", type=PATH, metavar="FILE", help="A ROS 2 parameter file, or Nav2's."
)
assignments_option = click.option(
    "-p", "--param", "assignments", multiple=True, metavar="NAME:=VALUE", help="Set a parameter."
)
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", help="One seed gives one result."
)


def parameter_values(
    params: Path | None, assignments: tuple[str, ...], seed: int | None = None
) -> dict[str, Any]:
    """What those options say, by ROS name. An assignment wins over the file."""
    from pf_localization.parameter_file import parse_assignments, read_parameter_file

    values = read_parameter_file(params, _warn) if params else {}
    values |= parse_assignments(assignments)
    return values if seed is None else values | {"random_seed": seed}


def _warn(text: str) -> None:
    click.echo(f"Warning: {text}", err=True)
