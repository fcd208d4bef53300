"""`pf-localization simulate`."""

import math
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from pf_localization.cli.options import PATH
from pf_localization.paths import user_path
from pf_localization.simulator.scenario import WORLD_NAMES, Lidar, Scenario

_REAR_MOUNTING = (-0.15, 0.0, math.pi)


@click.command()
@click.option("--out", type=PATH, metavar="DIR", required=True, help="Where the drive goes.")
@click.option("--world", type=click.Choice(WORLD_NAMES), help="A built-in world. Else the office.")
@click.option("--map", "map_file", type=PATH, metavar="MAP.yaml", help="Drive on this map.")
@click.option("--seed", default=Scenario.seed, help="One seed gives one drive.")
@click.option("--duration", default=Scenario.duration, help="In s.")
@click.option("--speed", default=Scenario.speed, help="Top speed, in m/s.")
@click.option("--turn-rate", default=Scenario.turn_rate, help="Top turn rate, in rad/s.")
@click.option("--start", type=(float, float), metavar="X Y", help="Start near here, in m.")
@click.option("--parked", is_flag=True, help="Stand still, while odometry's yaw creeps.")
@click.option("--odometry-noise", default=Scenario.odometry_noise, help="In m per √m driven.")
@click.option("--odometry-scale", default=Scenario.odometry_scale, help="Reported over true.")
@click.option("--people", default=Scenario.people, help="How many mill around the robot.")
@click.option("--moved-furniture", default=Scenario.moved_furniture, help="Share, from 0 to 1.")
@click.option("--kidnap-at", type=float, metavar="S", help="Carry the robot away at this time.")
@click.option("--beams", default=Lidar.beams, help="In each scan.")
@click.option("--scan-rate", default=Lidar.rate, help="In Hz.")
@click.option("--field-of-view", type=click.FloatRange(1, 360), default=360.0, help="In degrees.")
@click.option("--max-range", default=Lidar.max_range, help="In m.")
@click.option("--range-noise", default=Lidar.noise, help="Standard deviation, in m.")
@click.option("--sweep-time", default=Lidar.sweep_time, help="Seconds that a scan takes.")
@click.option("--second-lidar", is_flag=True, help="Add one on /scan_rear, facing backward.")
def simulate(
    out: Path,
    world: str | None,
    map_file: Path | None,
    beams: int,
    scan_rate: float,
    field_of_view: float,
    max_range: float,
    range_noise: float,
    sweep_time: float,
    second_lidar: bool,
    **options: Any,
) -> None:
    """Write a simulated drive: bag/, map.yaml, and the true poses in reference.tum."""
    from tqdm import tqdm

    from pf_localization.simulator.drive import choose_world
    from pf_localization.simulator.drive import simulate as plan_drive
    from pf_localization.simulator.recording import record

    front = Lidar(
        rate=scan_rate,
        beams=beams,
        field_of_view=math.radians(field_of_view),
        max_range=max_range,
        noise=range_noise,
        sweep_time=sweep_time,
    )
    rear = replace(front, topic="/scan_rear", frame="laser_rear", mounting=_REAR_MOUNTING)
    scenario = Scenario(lidars=(front, rear) if second_lidar else (front,), **options)
    drive = plan_drive(choose_world(world, map_file), scenario)
    out = user_path(out)
    layout = "Simulating {percentage:3.0f}% {bar} {remaining}"
    with tqdm(total=scenario.duration, bar_format=layout, leave=False, disable=None) as bar:
        scans = record(drive, out, lambda seconds: bar.update(seconds - bar.n))

    command = ["pf-localization", "replay", out / "bag", "--map", out / "map.yaml"]
    command += ["--reference", out / "reference.tum", "--out", out / "replay"]
    x, y, yaw = drive.true_pose(0.0)
    click.echo(f"Wrote {scans} scans over {scenario.duration:g} s to {out}. To localize them:")
    click.echo(f"  {shlex.join(map(str, command))} --initial-pose {x:.3f} {y:.3f} {yaw:.3f}")
