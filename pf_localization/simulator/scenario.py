"""What happens on a simulated drive: the robot, its sensors and what goes wrong."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pf_localization.checks import as_numbers, as_pose, as_table, require
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import Pose
from pf_localization.limits import MAX_BEAMS, MAX_LIDARS

WORLD_NAMES = ("office", "warehouse", "corridor", "twin_rooms", "hall")
ODOMETRY_TOPICS = ("/tf", "/odom")

Spans = tuple[tuple[float, float], ...]  # each from and until, in s into the drive


def _check_ranges(options: object, **ranges: tuple[float, float]) -> None:
    for name, (lowest, highest) in ranges.items():
        value, default = getattr(options, name), getattr(type(options), name)
        if value is None and default is None:
            continue
        if not (
            isinstance(value, int | float | np.integer | np.floating) and lowest <= value <= highest
        ):
            raise LocalizationError(f"{name} must be from {lowest:g} to {highest:g}, not {value}")
        if type(default) is int:
            require(value, (int, np.integer), f"a whole number for {name}")


def _check_spans(options: object, *names: str) -> None:
    for name in names:
        spans = getattr(options, name)
        require(spans, Sequence, f"(from, until) pairs of seconds for {name}")
        if not all(start <= end for start, end in as_table(spans, 2, name)):
            raise LocalizationError(f"{name} must be (from, until) pairs of seconds, not {spans}")


def during(spans: Spans, time: float) -> bool:
    """Whether a time lies in one of the spans."""
    return any(start <= time < end for start, end in spans)


@dataclass(frozen=True)
class Lidar:
    """A 2D lidar. A beam with no return within `max_range` reads infinity."""

    topic: str = "/scan"
    frame: str = "laser"
    mounting: Pose = (0.15, 0.0, 0.0)  # in the base frame
    upside_down: bool = False  # rolled by 180°, so that it sweeps clockwise seen from above
    rate: float = 10.0  # Hz
    beams: int = 360
    field_of_view: float = math.tau  # rad, centred on the lidar's x axis
    max_range: float = 12.0  # m
    noise: float = 0.015  # m, the standard deviation of a range
    sweep_time: float = 0.0  # s from a scan's first beam to the next after its last

    # Faults. No message tells of them.
    gaps: Spans = ()  # no scan is sent
    frozen: Spans = ()  # the last scan is sent again, under fresh stamps
    stalls: Spans = ()  # the link holds scans back, and delivers them all at the end
    missing_returns: float = 0.0  # the share of beams that read infinity, as on dark surfaces
    false_returns: float = 0.0  # the share of beams that end early, as in dust
    clock_offset: float = 0.0  # s by which the stamps are late
    stamped_at_end: bool = False  # of the sweep
    sweep_start: float = 0.0  # the share of the array before the beam that is measured first
    mounting_on_tf: Pose | None = None  # what TF says, if not `mounting`
    mirrored: bool = False  # TF says the opposite of `upside_down`
    pitch: float = 0.0  # rad, nose down, so that the beams ahead meet the floor
    pitch_on_tf: bool = False  # TF does tell of `pitch`
    attachments: tuple[tuple[float, float, float], ...] = ()  # posts on the base: x, y, radius

    def __post_init__(self) -> None:
        _check_ranges(
            self,
            rate=(0.001, 1000),
            beams=(2, MAX_BEAMS),
            field_of_view=(0.01, math.tau),
            max_range=(0.1, 1000),
            noise=(0, 1),
            missing_returns=(0, 1),
            false_returns=(0, 1),
            clock_offset=(-1e9, 1e9),
            sweep_start=(0, 1),
            pitch=(-1, 1),
        )
        _check_spans(self, "gaps", "frozen", "stalls")
        _check_ranges(self, sweep_time=(0, 1 / self.rate))
        require(self.attachments, Sequence, "(x, y, radius) for each of the attachments")
        for post in self.attachments:
            as_numbers(post, 3, "the attachments' x, y and radius")
        object.__setattr__(self, "mounting", as_pose(self.mounting, "mounting"))
        if self.mounting_on_tf is not None:
            object.__setattr__(
                self, "mounting_on_tf", as_pose(self.mounting_on_tf, "mounting_on_tf")
            )
        for text in (self.topic, self.frame):
            require(text, str, "text for a lidar's topic and frame")

    @property
    def stamp_delay(self) -> float:
        """Seconds from the start of a sweep to its stamp."""
        return self.clock_offset + (self.sweep_time if self.stamped_at_end else 0.0)


@dataclass(frozen=True)
class Scenario:
    """The options of a drive. One scenario in one world always gives the same messages."""

    seed: int = 0
    duration: float = 60.0  # s; may be infinite
    speed: float = 0.6  # m/s, at most
    turn_rate: float = 1.0  # rad/s, at most
    start: tuple[float, float] | None = None  # m in the map; the nearest drivable place is taken
    parked: bool = False
    odometry_rate: float = 50.0  # Hz
    odometry_noise: float = 0.02  # m per √m driven, and rad per √(rad turned + m driven)
    odometry_scale: float = 1.02  # reported over true distance
    odometry_turn_scale: float = 0.98  # reported over true turn
    yaw_creep: float = 0.002  # rad/s that odometry turns by itself, also when parked
    lidars: tuple[Lidar, ...] = (Lidar(),)
    people: int = 0  # who mill around the robot; 14 hide about half of a scan
    moved_furniture: float = 0.0  # the share that has moved since the map was made
    kidnap_at: float | None = None  # s at which the robot is carried far away, unseen by odometry
    start_stamp_ns: int = 1_700_000_000 * 10**9  # the robot's clock as the drive starts
    walkers: int = 0  # people who walk to and fro near the route, on ways of their own
    odometry_topics: tuple[str, ...] = ODOMETRY_TOPICS  # none, for a robot without odometry
    odometry_veer: float = 0.0  # rad that odometry turns for each m driven, as on unequal wheels
    spinning_wheels: Spans = ()  # odometry reports `spin_speed` more than is driven
    spin_speed: float = 1.0  # m/s
    dead_encoders: Spans = ()  # odometry reports no motion
    turns_only: Spans = ()  # odometry reports turns, as from an IMU, and no travel

    def __post_init__(self) -> None:
        _check_ranges(
            self,
            seed=(0, math.inf),
            duration=(0.1, math.inf),
            speed=(0.01, 50),
            turn_rate=(0.01, 20),
            odometry_rate=(0.1, 1000),
            odometry_noise=(0, 1),
            odometry_scale=(-10, 10),
            odometry_turn_scale=(-10, 10),
            yaw_creep=(-1, 1),
            people=(0, 1000),
            moved_furniture=(0, 1),
            kidnap_at=(0, self.duration),
            start_stamp_ns=(0, 2**31 * 10**9),
            walkers=(0, 1000),
            odometry_veer=(-1, 1),
            spin_speed=(-50, 50),
        )
        _check_spans(self, "spinning_wheels", "dead_encoders", "turns_only")
        require(self.odometry_topics, Sequence, "a tuple of odometry_topics")
        if not all(str(topic) in ODOMETRY_TOPICS for topic in self.odometry_topics):
            raise LocalizationError(f"odometry_topics must be among {ODOMETRY_TOPICS}")
        if self.start is not None:
            object.__setattr__(self, "start", as_numbers(self.start, 2, "start"))
        require(self.lidars, Sequence, "a tuple of lidars")
        for lidar in self.lidars:
            require(lidar, Lidar, "a Lidar")
        frames = {lidar.frame for lidar in self.lidars}
        if len(frames) != len(self.lidars) or len(frames) > MAX_LIDARS:
            raise LocalizationError(f"give at most {MAX_LIDARS} lidars, each with its own frame")
