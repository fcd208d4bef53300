"""Writes a drive to a folder: bag/, map.yaml with its image, and reference.tum."""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final

import yaml
from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer

from pf_localization.checks import require, require_function
from pf_localization.errors import LocalizationError
from pf_localization.geometry.se2 import yaw_to_quaternion
from pf_localization.maps.map_file import save_map
from pf_localization.paths import user_path
from pf_localization.simulator.drive import Drive
from pf_localization.simulator.messages import TYPESTORE, stamp_of

_BESIDE_BAG = ("map.yaml", "map.png", "reference.tum")
_BAG_FILES = ("bag/bag.mcap", "bag/metadata.yaml")
_BAG_VERSION: Final = 8  # the last whose QoS profiles Humble can read

# `ros2 bag play` must latch /tf_static, or a node that starts late never gets the mountings.
_LATCHED = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=QosTime(0, 0),
    lifespan=QosTime(0, 0),
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=QosTime(0, 0),
    avoid_ros_namespace_conventions=False,
)


def record(
    drive: Drive, folder: str | Path, progress: Callable[[float], object] = lambda _: None
) -> int:
    """Write the drive, and return its number of scans. `progress` is told the seconds done.

    An earlier recording in `folder` is replaced once the new one is complete.

    Raises:
        LocalizationError: If that would overwrite a file that this function did not write.
    """
    require(drive, Drive, "a drive from simulate")
    require_function(progress, "progress")
    folder = user_path(folder)
    if not math.isfinite(drive.scenario.duration):
        raise LocalizationError("a drive needs a finite duration to be recorded")
    try:
        _check_replaceable(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".unfinished-", dir=folder) as staging:
            scans = _write(drive, Path(staging), progress)
            (folder / "bag").mkdir(exist_ok=True)
            for name in _BESIDE_BAG + _BAG_FILES:
                Path(staging, name).replace(folder / name)
    except OSError as error:
        raise LocalizationError(f"cannot write to {folder}: {error.strerror}") from None
    return scans


def _write(drive: Drive, folder: Path, progress: Callable[[float], object]) -> int:
    save_map(drive.map, folder / "map.yaml")
    connections: dict[str, Connection] = {}
    scans, last_stamp = 0, -1
    bag = Writer(folder / "bag", version=_BAG_VERSION, storage_plugin=StoragePlugin.MCAP)
    with bag:
        with (folder / "reference.tum").open("w") as reference:
            for topic, arrival, message in drive:
                kind = message.__msgtype__
                if topic not in connections:
                    qos = [_LATCHED] if topic == "/tf_static" else []
                    connections[topic] = bag.add_connection(
                        topic, kind, typestore=TYPESTORE, offered_qos_profiles=qos
                    )
                data = TYPESTORE.serialize_cdr(message, kind)
                bag.write(connections[topic], drive.stamp_ns(arrival), data)
                if kind == "sensor_msgs/msg/LaserScan":
                    scans += 1
                    progress(arrival)
                    if (stamp := stamp_of(message)) > last_stamp:  # lidars may share a stamp
                        reference.write(_reference_row(drive, stamp))
                        last_stamp = stamp
        for name in _BESIDE_BAG:
            bag.set_custom_data(name, _checksum(folder / name))
    return scans


def _reference_row(drive: Drive, stamp_ns: int) -> str:
    x, y, yaw = drive.true_pose_at_stamp(stamp_ns)
    _, _, qz, qw = yaw_to_quaternion(yaw)
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    return f"{seconds}.{nanoseconds:09d} {x:.6f} {y:.6f} 0 0 0 {qz:.8f} {qw:.8f}\n"


def _checksum(path: Path) -> str:
    return "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()


def _check_replaceable(folder: Path) -> None:
    """Our bag's metadata lists the checksums of the files that were written beside it."""
    try:
        metadata = yaml.safe_load((folder / "bag/metadata.yaml").read_bytes())
        custom_data = metadata["rosbag2_bagfile_information"]["custom_data"]
        checksums = {name: custom_data[name] for name in _BESIDE_BAG}
    except (OSError, yaml.YAMLError, LookupError, TypeError):
        checksums = {}
    for name in ("bag", *_BESIDE_BAG):
        path = folder / name
        if path.exists() and not (
            checksums and (name == "bag" or checksums[name] == _checksum(path))
        ):
            raise LocalizationError(
                f"{path} exists and is not as a simulation left it; choose another folder"
            )
