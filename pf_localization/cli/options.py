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


def parameter_values(params: Path | None, assignments: tuple[str, ...]) -> dict[str, Any]:
    """What those two options say, by ROS name. An assignment wins over the file."""
    from pf_localization.parameter_file import parse_assignments, read_parameter_file

    values = read_parameter_file(params, _warn) if params else {}
    return values | parse_assignments(assignments)


def _warn(text: str) -> None:
    click.echo(f"Warning: {text}", err=True)
