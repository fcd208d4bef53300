"""A random robot, and what may be wrong with it or get in its way.

Each trouble returns the changed scenario, and a few words on how bad it is.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from numpy.random import Generator

from pf_localization.simulator.scenario import Lidar, Scenario, Spans

Troubled = tuple[Scenario, str]
Fault = Callable[[Scenario, Generator], Troubled]


def healthy_robot(seed: int, rng: Generator) -> Scenario:
    """A robot with an ordinary lidar and ordinary drift."""
    view = float(rng.choice([180, 240, 270, 360], p=[0.15, 0.15, 0.25, 0.45]))
    rate = float(rng.choice([5, 8, 10, 15], p=[0.2, 0.25, 0.45, 0.1]))
    lidar = Lidar(
        mounting=(rng.uniform(-0.05, 0.2), rng.uniform(-0.05, 0.05), 0.0),
        upside_down=rng.random() < 0.1,
        rate=rate,
        beams=round(view / rng.choice([1, 0.75, 0.5], p=[0.6, 0.2, 0.2])),
        field_of_view=math.radians(view),
        max_range=float(rng.choice([8, 10, 12, 16, 20, 30])),
        noise=rng.uniform(0.005, 0.03),
        sweep_time=view / 360 / rate if rng.random() < 0.5 else 0.0,
    )
    return Scenario(
        seed=seed,
        duration=float(rng.integers(40, 61)),
        speed=rng.uniform(0.5, 1.3),
        turn_rate=rng.uniform(0.7, 1.6),
        odometry_rate=20.0,
        odometry_topics=("/tf",),
        odometry_noise=rng.uniform(0.005, 0.03),
        odometry_scale=rng.uniform(0.98, 1.02),
        odometry_turn_scale=rng.uniform(0.97, 1.03),
        odometry_veer=rng.normal(0, 0.003),
        yaw_creep=rng.normal(0, 0.001),
        lidars=(lidar,),
    )


def _with_lidar(scenario: Scenario, **changes: Any) -> Scenario:
    return replace(scenario, lidars=(replace(scenario.lidars[0], **changes),))


def _spans(scenario: Scenario, count: int, seconds: float, rng: Generator) -> tuple[Spans, str]:
    """One in each equal part of the drive, after its first 8 s."""
    part = (scenario.duration - 8) / count
    starts = [8 + index * part + rng.uniform(0, part - seconds) for index in range(count)]
    words = f"{seconds:.1f} s at " + ", ".join(f"{start:.0f}" for start in starts) + " s"
    return tuple((start, start + seconds) for start in starts), words


def short_range(scenario: Scenario, rng: Generator) -> Troubled:
    reach = rng.uniform(4, 6)
    return _with_lidar(scenario, max_range=reach), f"{reach:.1f} m"


def narrow_view(scenario: Scenario, rng: Generator) -> Troubled:
    """As of a depth camera."""
    view = rng.uniform(60, 140)
    narrowed = _with_lidar(scenario, field_of_view=math.radians(view), sweep_time=0.0)
    return narrowed, f"{view:.0f}°"


def poor_returns(scenario: Scenario, rng: Generator) -> Troubled:
    """As of a cheap lidar, or in dust."""
    missing, false = rng.uniform(0.1, 0.4), rng.uniform(0, 0.04)
    poor = _with_lidar(scenario, missing_returns=missing, false_returns=false)
    return poor, f"{missing:.0%} missing, {false:.1%} false"


def crowd(scenario: Scenario, rng: Generator) -> Troubled:
    count = int(rng.integers(2, 11))
    return replace(scenario, people=count), f"{count}"


def walkers(scenario: Scenario, rng: Generator) -> Troubled:
    count = int(rng.integers(3, 16))
    return replace(scenario, walkers=count), f"{count}"


def scan_gaps(scenario: Scenario, rng: Generator) -> Troubled:
    spans, words = _spans(scenario, int(rng.integers(1, 4)), rng.uniform(1, 4), rng)
    return _with_lidar(scenario, gaps=spans), words


def odometry_scale(scenario: Scenario, rng: Generator) -> Troubled:
    """A wrong wheel radius, and a skid-steer's turns."""
    travel, turns = 1 + rng.choice([-1, 1]) * rng.uniform(0.03, 0.1), rng.uniform(0.9, 1.3)
    scaled = replace(scenario, odometry_scale=travel, odometry_turn_scale=turns)
    return scaled, f"travel {travel:.2f}, turns {turns:.2f}"


def odometry_veer(scenario: Scenario, rng: Generator) -> Troubled:
    veer = rng.choice([-1, 1]) * rng.uniform(0.02, 0.07)
    return replace(scenario, odometry_veer=veer), f"{veer:.3f} rad/m"


def spinning_wheels(scenario: Scenario, rng: Generator) -> Troubled:
    spans, words = _spans(scenario, int(rng.integers(1, 4)), rng.uniform(1, 3), rng)
    return replace(scenario, spinning_wheels=spans, spin_speed=rng.uniform(0.4, 1.2)), words


def dead_encoders(scenario: Scenario, rng: Generator) -> Troubled:
    spans, words = _spans(scenario, 1, rng.uniform(3, 20), rng)
    return replace(scenario, dead_encoders=spans), words


def turns_only(scenario: Scenario, rng: Generator) -> Troubled:
    spans, words = _spans(scenario, 1, rng.uniform(5, 30), rng)
    return replace(scenario, turns_only=spans), words


def kidnap(scenario: Scenario, rng: Generator) -> Troubled:
    time = rng.uniform(10, 25)
    return replace(scenario, kidnap_at=time), f"at {time:.0f} s"


def late_clock(scenario: Scenario, rng: Generator) -> Troubled:
    offset = rng.uniform(0.03, 0.2) * rng.choice([1, -1], p=[0.75, 0.25])
    return _with_lidar(scenario, clock_offset=offset), f"{1000 * offset:.0f} ms"


def stamped_at_end(scenario: Scenario, rng: Generator) -> Troubled:
    sweep = _sweep_time(scenario.lidars[0])
    return _with_lidar(scenario, sweep_time=sweep, stamped_at_end=True), f"of {sweep:.2f} s"


def sweep_from_middle(scenario: Scenario, rng: Generator) -> Troubled:
    """Only a lidar that sees all around can start there."""
    sweep = 1 / scenario.lidars[0].rate
    changed = _with_lidar(scenario, field_of_view=math.tau, sweep_time=sweep, sweep_start=0.5)
    return changed, f"of {sweep:.2f} s"


def _sweep_time(lidar: Lidar) -> float:
    return lidar.field_of_view / math.tau / lidar.rate


def crooked_mount(scenario: Scenario, rng: Generator) -> Troubled:
    x, y, yaw = scenario.lidars[0].mounting
    dx, dy, turn = (rng.uniform(-1, 1, 3) * (0.05, 0.05, math.radians(4))).tolist()
    words = f"{1000 * math.hypot(dx, dy):.0f} mm, {math.degrees(turn):.1f}°"
    return _with_lidar(scenario, mounting_on_tf=(x + dx, y + dy, yaw + turn)), words


def backwards_mount(scenario: Scenario, rng: Generator) -> Troubled:
    x, y, yaw = scenario.lidars[0].mounting
    return _with_lidar(scenario, mounting=(x, y, yaw + math.pi), mounting_on_tf=(x, y, yaw)), ""


def mirrored_mount(scenario: Scenario, rng: Generator) -> Troubled:
    return _with_lidar(scenario, upside_down=True, mirrored=True), ""


def frozen_lidar(scenario: Scenario, rng: Generator) -> Troubled:
    spans, words = _spans(scenario, 1, rng.uniform(3, 15), rng)
    return _with_lidar(scenario, frozen=spans), words


def stalled_link(scenario: Scenario, rng: Generator) -> Troubled:
    spans, words = _spans(scenario, int(rng.integers(1, 4)), rng.uniform(0.5, 3), rng)
    return _with_lidar(scenario, stalls=spans), words


def nose_down(scenario: Scenario, rng: Generator) -> Troubled:
    pitch, on_tf = rng.uniform(2, 6), rng.random() < 0.3
    tilted = _with_lidar(scenario, pitch=math.radians(pitch), pitch_on_tf=on_tf)
    return tilted, f"{pitch:.1f}°" + (", on TF" if on_tf else "")


def attachment(scenario: Scenario, rng: Generator) -> Troubled:
    """A mast's four posts, or the side of a trolley that is pushed or towed."""
    if rng.random() < 0.5:
        posts = [(0.1 + x, y, 0.025) for x in (-0.3, 0.3) for y in (-0.22, 0.22)]
        return _with_lidar(scenario, attachments=tuple(posts)), "a mast"
    towed = scenario.lidars[0].field_of_view > math.radians(300)
    x = rng.uniform(0.7, 1.1) * (-1 if towed else 1)
    posts = [(x, 0.04 * index, 0.03) for index in range(-8, 9)]
    return _with_lidar(scenario, attachments=tuple(posts)), "a trolley"


def no_odometry(scenario: Scenario, rng: Generator) -> Troubled:
    return replace(scenario, odometry_topics=()), ""


# How common each is.
FAULTS: dict[Fault, float] = {
    short_range: 2,
    narrow_view: 0.8,
    poor_returns: 1,
    crowd: 1.5,
    walkers: 2.5,
    scan_gaps: 1.2,
    odometry_scale: 1,
    odometry_veer: 0.8,
    spinning_wheels: 1,
    dead_encoders: 0.5,
    turns_only: 0.4,
}
SENSOR_FAULTS: tuple[Fault, ...] = (
    late_clock,
    stamped_at_end,
    sweep_from_middle,
    crooked_mount,
    backwards_mount,
    mirrored_mount,
    frozen_lidar,
    stalled_link,
    nose_down,
    attachment,
    no_odometry,
)
