"""Every parameter, defined once: type, default, range and a line of help.

Names are AMCL's wherever it has one. The defaults are ours.
"""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar, cast

from pf_localization.errors import LocalizationError
from pf_localization.limits import MAX_BEAMS, MAX_COORDINATE, MAX_PARTICLES

Value = bool | int | float | str
T = TypeVar("T", bool, int, float, str)

DIFFERENTIAL = ("differential", "nav2_amcl::DifferentialMotionModel")
OMNIDIRECTIONAL = ("omnidirectional", "nav2_amcl::OmniMotionModel")
_UNUSED = "Accepted for AMCL's sake and unused: "


@dataclass(frozen=True)
class Spec:
    """What one parameter may hold. Its type is that of its default."""

    name: str
    attribute: str
    default: Value
    help: str
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[str, ...] = ()

    def checked(self, value: object) -> Value:
        """The value in the parameter's own type, or an error that says what is allowed."""
        kind = type(self.default)
        if getattr(value, "shape", None) == ():  # a NumPy number
            value = cast(Any, value).item()
        if kind is float and type(value) is int and abs(value) < 2**63:
            value = float(value)
        elif kind is int and isinstance(value, float) and value.is_integer():
            value = int(value)
        if not isinstance(value, kind) or isinstance(value, bool) != (kind is bool):
            words = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
            raise self._refusal(words[kind], value)
        if self.choices and value not in self.choices:
            raise self._refusal("one of " + ", ".join(self.choices), value)
        if isinstance(value, int | float):
            low = -math.inf if self.minimum is None else self.minimum
            high = math.inf if self.maximum is None else self.maximum
            if not low <= value <= high:
                raise self._refusal(f"from {low:.10g} to {high:.10g}", value)
        return value

    def _refusal(self, allowed: str, value: object) -> LocalizationError:
        return LocalizationError(f"parameter {self.name} must be {allowed}, not {value!r}")


def _define(
    default: T,
    help: str,
    minimum: float | None = None,
    maximum: float | None = None,
    choices: tuple[str, ...] = (),
) -> T:
    metadata = {"help": help, "minimum": minimum, "maximum": maximum, "choices": choices}
    return cast(T, field(default=cast(Any, default), metadata=metadata))


def _coordinate(help: str) -> float:
    return _define(0.0, help, -MAX_COORDINATE, MAX_COORDINATE)


@dataclass(frozen=True)
class Parameters:
    """A validated set of values. `initial_pose.x` is the attribute `initial_pose_x`."""

    # Inputs and frames
    map_file: str = _define("", "Map YAML file to load and serve. Empty: take `map_topic`.")
    map_topic: str = _define("map", "Topic of the map.")
    first_map_only: bool = _define(False, "Ignore every map after the first.")
    scan_topic: str = _define("scan", "Topic of the laser scans. Several lidars may share it.")
    extra_scan_topics: str = _define("", "More scan topics, separated by commas.")
    cloud_topic: str = _define("", "PointCloud2 topic that serves as a scan. Empty: none.")
    cloud_min_height: float = _define(0.1, "Lowest cloud point used, m above the base.", -100, 100)
    cloud_max_height: float = _define(1.0, "Highest cloud point used, m above the base.", -100, 100)
    odom_topic: str = _define("odom", "Odometry topic, used when odometry is not on TF.")
    global_frame_id: str = _define("map", "Frame of the map.")
    odom_frame_id: str = _define("", "Frame of the odometry. Empty: found from the data.")
    base_frame_id: str = _define("", "Frame of the robot. Empty: found from the data.")
    tf_broadcast: bool = _define(True, "Send the transform from map to odom.")
    transform_tolerance: float = _define(
        1.0, "Seconds that TF is dated ahead, and that a scan waits for odometry.", 0, 3600
    )
    calibrate: bool = _define(
        True, "Correct each lidar's timing and check its mounting, by what the drive shows."
    )
    publish_odometry: bool = _define(
        False, "On a robot without odometry, send the lidar's own on TF and on `odom_topic`."
    )

    # Starting and recovering
    set_initial_pose: bool = _define(False, "Start from `initial_pose`, if the scans allow it.")
    initial_pose_x: float = _coordinate("Start position, m.")
    initial_pose_y: float = _coordinate("Start position, m.")
    initial_pose_z: float = _coordinate(_UNUSED + "the pose is planar.")
    initial_pose_yaw: float = _coordinate("Start heading, rad.")
    global_search: bool = _define(
        True, "Check the pose against the scans, and search the map when there is none to trust."
    )
    lost_timeout: float = _define(2.0, "Seconds that odometry carries a lost pose.", 0, 86400)
    max_uncertainty: float = _define(
        0.5, "Standard deviation past which a robot that is off the map is lost, m.", 0, 1e6
    )
    fix_topic: str = _define("pose_fix", "Topic of outside positions, such as tags, UWB or GNSS.")
    always_reset_initial_pose: bool = _define(False, "Forget the last pose at configure.")
    save_pose_rate: float = _define(0.5, "How often the pose is saved, Hz. 0 or less: never.")
    saved_pose_filepath: str = _define("", "File of the saved pose. Empty: under ROS_HOME.")
    initialize_at_saved_pose: bool = _define(True, "Take the saved pose as a hint at start.")

    # Motion. Each alpha gives AMCL's variance over 0.25 m or 0.2 rad, and grows linearly.
    robot_model_type: str = _define(
        DIFFERENTIAL[0], "Whether the robot can strafe.", choices=DIFFERENTIAL + OMNIDIRECTIONAL
    )
    alpha1: float = _define(0.03, "Turn variance from turning.", 0, 1000)
    alpha2: float = _define(0.01, "Turn variance from driving.", 0, 1000)
    alpha3: float = _define(0.01, "Drive variance from driving.", 0, 1000)
    alpha4: float = _define(0.01, "Drive variance from turning.", 0, 1000)
    alpha5: float = _define(0.01, "Sideways variance from driving, when omnidirectional.", 0, 1000)

    # Sensor
    laser_model_type: str = _define(
        "likelihood_field",
        "How particles are scored. Both fields are the same true log-likelihood.",
        choices=("likelihood_field", "likelihood_field_prob", "beam"),
    )
    laser_min_range: float = _define(-1.0, "Shortest range used, m. 0 or less: the scan's own.")
    laser_max_range: float = _define(-1.0, "Longest range used, m. 0 or less: the scan's own.")
    laser_likelihood_max_dist: float = _define(
        2.0, "Distance from a wall past which all ends cost alike, m. At most 16 cells.", 0.01, 1e3
    )
    max_beams: int = _define(120, "Beams scored for each particle.", 1, MAX_BEAMS)
    sigma_hit: float = _define(0.1, "Distance at which a hit is half as likely, m.", 0.001, 100)
    z_hit: float = _define(0.5, "Weight of beams that end on a wall.", 0.001, 1000)
    z_rand: float = _define(0.5, "Weight of beams that end anywhere.", 0, 1000)
    z_short: float = _define(0.05, "Weight of beams cut short, in the beam model.", 0, 1000)
    z_max: float = _define(0.05, "Weight of beams that pass a wall, in the beam model.", 0, 1000)
    lambda_short: float = _define(0.1, "Decay of short beams, 1/m, in the beam model.", 0, 1000)

    # Particle filter
    proposal: str = _define(
        "scan_matched", "What particles are drawn from.", choices=("scan_matched", "motion")
    )
    min_particles: int = _define(500, "Fewest particles.", 1, MAX_PARTICLES)
    max_particles: int = _define(2000, "Most particles; wins over the fewest.", 1, MAX_PARTICLES)
    pf_err: float = _define(0.05, "KLD sampling: the error allowed.", 1e-6, 1000)
    pf_z: float = _define(
        0.99, "KLD sampling: the confidence, or from 1 up its z-score.", 1e-6, 1000
    )
    resample_threshold: float = _define(
        0.5, "Resample when ESS falls below this share of the particles. 0: pure SIS.", 0, 1
    )
    resampler: str = _define(
        "systematic",
        "How survivors are chosen.",
        choices=("systematic", "stratified", "residual", "multinomial"),
    )
    resample_interval: int = _define(1, "Fewest updates between resamplings.", 0, 1_000_000)
    update_min_d: float = _define(0.25, "Travel between particle updates, m.", 0, 1000)
    update_min_a: float = _define(0.2, "Turn between particle updates, rad.", 0, 1000)
    refine_pose: bool = _define(True, "Match every scan to the map for the published pose.")
    random_seed: int = _define(-1, "Seed of the filter. Negative: a fresh one.", -(2**63), 2**63)
    threads: int = _define(1, "Cores that score large particle clouds.", 1, 256)

    # Lifecycle
    autostart_node: bool = _define(False, "Let `amcl` activate itself, without a manager.")
    bond_heartbeat_period: float = _define(0.1, "Seconds between heartbeats. 0: no bond.", 0, 3600)

    # AMCL's remedies for faults that are handled by default here
    recovery_alpha_slow: float = _define(0.0, _UNUSED + "the search does the recovering.")
    recovery_alpha_fast: float = _define(0.0, _UNUSED + "the search does the recovering.")
    freespace_downsampling: bool = _define(False, _UNUSED + "the search is coarse to fine.")
    do_beamskip: bool = _define(False, _UNUSED + "every beam's cost is bounded.")
    beam_skip_distance: float = _define(0.5, _UNUSED + "see `do_beamskip`.")
    beam_skip_threshold: float = _define(0.3, _UNUSED + "see `do_beamskip`.")
    beam_skip_error_threshold: float = _define(0.9, _UNUSED + "see `do_beamskip`.")
    introspection_mode: str = _define("disabled", _UNUSED + "services are not introspected.")
    allow_parameter_qos_overrides: bool = _define(True, _UNUSED + "QoS is fixed.")

    def __post_init__(self) -> None:
        for spec in SPECS.values():
            object.__setattr__(self, spec.attribute, spec.checked(getattr(self, spec.attribute)))
        if not self.global_frame_id.strip("/ "):
            raise LocalizationError("parameter global_frame_id must name a frame")
        if self.cloud_min_height >= self.cloud_max_height:
            raise LocalizationError("parameter cloud_min_height must be below cloud_max_height")
        if 0 < self.laser_max_range <= self.laser_min_range:
            raise LocalizationError("parameter laser_min_range must be below laser_max_range")

    def get(self, name: str) -> Value:
        """The value under its ROS name."""
        return cast(Value, getattr(self, _spec(name).attribute))

    def updated(self, values: Mapping[str, object]) -> "Parameters":
        """A copy with some values changed, by ROS name."""
        if not isinstance(values, Mapping):
            raise LocalizationError(f"expected values by name, not {type(values).__name__}")
        changes: dict[str, Any] = {_spec(name).attribute: value for name, value in values.items()}
        return replace(self, **changes)


SPECS: dict[str, Spec] = {
    (name := each.name.replace("initial_pose_", "initial_pose.")): Spec(
        name, each.name, cast(Value, each.default), **each.metadata
    )
    for each in fields(Parameters)
}


def unknown_name_message(name: str) -> str:
    """Says that no parameter has this name, and suggests the nearest."""
    nearest = difflib.get_close_matches(name, SPECS, n=1, cutoff=0.0)[0]
    return f"unknown parameter {name!r}; did you mean {nearest!r}?"


def _spec(name: str) -> Spec:
    if name not in SPECS:
        raise LocalizationError(unknown_name_message(str(name)))
    return SPECS[name]
