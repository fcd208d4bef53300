"""`pf-localization demo`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from pf_localization.cli.options import PATH, assignments_option, parameter_values, params_option
from pf_localization.errors import LocalizationError
from pf_localization.paths import user_path
from pf_localization.simulator.scenario import WORLD_NAMES, Scenario

MOST_RMSE = 0.1  # m
LONGEST = 3600.0  # s


@click.command()
@click.option("--out", type=PATH, metavar="DIR", default="out", help="Where demo.png goes.")
@click.option("--world", type=click.Choice(WORLD_NAMES), help="A built-in world. Else the office.")
@click.option("--map", "map_file", type=PATH, metavar="MAP.yaml", help="Drive on this map.")
@click.option("--seed", default=7, help="Picks the route and the noise.")
@click.option("--duration", type=click.FloatRange(1, LONGEST), default=20.0, help="In s.")
@click.option("--people", default=3, help="How many mill around the robot.")
@click.option("--give-initial-pose", is_flag=True, help="Else the node searches the whole map.")
@params_option
@assignments_option
def demo(
    out: Path,
    world: str | None,
    map_file: Path | None,
    seed: int,
    duration: float,
    people: int,
    give_initial_pose: bool,
    params: Path | None,
    assignments: tuple[str, ...],
) -> None:
    """Run the real node against a simulated robot, and print its error.

    The node runs in its own process, over DDS, on this computer only and in a ROS domain of its
    own. The command fails if most scans get no pose, or the RMSE is over 0.1 m.
    """
    from pf_localization.parameters import Parameters
    from pf_localization.simulator.drive import choose_world, simulate

    try:
        from pf_localization.bringup.live_drive import localize_live
    except ImportError as error:
        raise LocalizationError(
            f"the demo needs ROS 2 ({error}). Source it, or run `make demo` in a clone;"
            " `simulate` and `replay` work without it"
        ) from None

    values = parameter_values(params, assignments)
    checked = Parameters().updated(values)
    scenario = Scenario(seed=seed, duration=duration, speed=1.0, turn_rate=1.5, people=people)
    drive = simulate(choose_world(world, map_file), scenario)
    picture = user_path(out) / "demo.png"
    with _writing(picture):
        picture.parent.mkdir(parents=True, exist_ok=True)

    click.echo(f"Starting the node for a {duration:g} s drive. Its first start compiles kernels.")
    values = {name: checked.get(name) for name in values}
    score, particles = localize_live(drive, values, give_initial_pose)
    click.echo(score.describe())

    from pf_localization.simulator.picture import draw

    with _writing(picture):
        draw(drive, score, particles, picture)
    click.echo(f"Picture: {picture}")
    score.check(MOST_RMSE)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LocalizationError(f"cannot write {path}: {error.strerror}") from None
