"""A recording of any kind as one stream of messages, in the order in which they were recorded."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np
import yaml
import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from pf_localization.errors import LocalizationError
from pf_localization.paths import user_path
from pf_localization.replay.storage import ros1_file, ros2_file, salvage
from pf_localization.replay.storage.data_file import (
    NEVER,
    Channel,
    DamageError,
    DataFile,
    Record,
    decompress,
    merge_by_time,
)

SCAN = "sensor_msgs/msg/LaserScan"
CLOUD = "sensor_msgs/msg/PointCloud2"
ODOMETRY = "nav_msgs/msg/Odometry"
TF = "tf2_msgs/msg/TFMessage"
MAP = "nav_msgs/msg/OccupancyGrid"
POSE = "geometry_msgs/msg/PoseWithCovarianceStamped"

_SUFFIXES = (".mcap", ".db3", ".bag", ".bag.active")
_FORMATS: dict[bytes, Callable[[Path], DataFile]] = {
    salvage.MCAP_MAGIC: ros2_file.McapFile,
    salvage.SQLITE_MAGIC: ros2_file.SqliteFile,
    ros1_file.MAGIC: ros1_file.Ros1File,
}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Bag:
    """A ROS 2 bag folder, a bare data file, a ROS 1 bag, or a folder of one split into parts.

    Use it in a `with` block. It never changes the recording.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path)
        self.undecodable: Counter[str] = Counter()  # messages, by topic
        self._missing: list[str] = []
        self._scratch: TemporaryDirectory[str] | None = None
        self._files: dict[str, DataFile | None] = {}
        try:
            for name in self._data_files():
                file = self._files[name.name] = self._open(name)
                if file and len(self._files) > 1:  # there may be more parts than file handles
                    file.close()
        except OSError as error:
            self.close()
            raise LocalizationError(
                f"cannot read {error.filename or self.path}: {error.strerror}"
            ) from None
        self._readable = [file for file in self._files.values() if file and file.counts.total()]
        if not self._readable:
            self.close()
            if not any(self._files.values()):
                raise LocalizationError(f"{self.path} is not an MCAP, sqlite3 or ROS 1 bag")
            raise LocalizationError(f"{self.path} holds no readable message")
        self.counts: Counter[Channel] = sum((file.counts for file in self._readable), Counter())
        self.first_ns = min(file.first_ns for file in self._readable)
        self.last_ns = max(file.last_ns for file in self._readable)

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the files, and delete the unpacked copies if any were made."""
        for file in filter(None, self._files.values()):
            file.close()
        if self._scratch:
            self._scratch.cleanup()

    def topics(self, type_name: str) -> list[str]:
        """The topics of a type that have messages."""
        return sorted({channel.topic for channel in self.counts if channel.type == type_name})

    def warnings(self) -> list[str]:
        """What is wrong with the recording, as far as it has been read."""
        found = [f"{name} is listed in metadata.yaml, but missing" for name in self._missing]
        for name, file in self._files.items():
            if file is None:
                found.append(f"{name} is empty or not a bag file, and was left out")
            elif file.damaged:
                found.append(f"{name} ends early or is damaged, and was read as far as it goes")
        for topic, count in self.undecodable.items():
            found.append(f"{count} messages on {topic} could not be decoded")
        return found

    def messages(
        self, topics: Collection[str], start_ns: int = 0, stop_ns: int = NEVER
    ) -> Iterator[tuple[str, int, Any]]:
        """The topic, record time (ns) and message of everything on `topics`."""
        if not isinstance(topics, Collection) or getattr(topics, "ndim", 1) != 1:
            raise LocalizationError(f"topics must be a list of names, not {topics!r}")
        for limit in (start_ns, stop_ns):
            if not isinstance(limit, int | float | np.integer) or not abs(limit) < math.inf:
                raise LocalizationError(f"a record time must be a number of ns, not {limit!r}")
        topics = [topics] if isinstance(topics, str) else list(map(str, topics))
        for time_ns, channel, data in self.records(topics, int(start_ns), int(stop_ns)):
            if (message := self.decode(channel, data)) is not None:
                yield channel.topic, time_ns, message

    def records(
        self, topics: Collection[str], start_ns: int = 0, stop_ns: int = NEVER
    ) -> Iterator[Record]:
        """As `messages`, but still serialized. The span includes its start and not its stop."""
        channels = {channel for channel in self.counts if channel.topic in topics}
        for record in merge_by_time(
            (file.first_ns, partial(file.records, channels, start_ns, stop_ns))
            for file in self._readable
            if file.last_ns >= start_ns and file.first_ns < stop_ns and channels & set(file.counts)
        ):
            if record[0] >= stop_ns:
                return
            if record[0] >= start_ns:
                yield record

    def decode(self, channel: Channel, data: bytes) -> Any | None:
        """A record's message; None, and counted, if it is garbled."""
        deserialize, known_types = _deserializer(channel.encoding)
        try:
            if channel.encoding == "cdr" and data.startswith(_ZSTD_MAGIC):
                data = decompress(data, "zstd")
            if channel.type in known_types:
                return deserialize(data, channel.type)
        except (SerdeError, DamageError):
            pass
        self.undecodable[channel.topic] += 1
        return None

    def _data_files(self) -> list[Path]:
        folder = self.path.parent if self.path.name == "metadata.yaml" else self.path
        if not folder.is_dir():
            return [self.path]
        present = {
            file.name: file
            for file in sorted(folder.iterdir())
            if file.name.removesuffix(".zstd").endswith(_SUFFIXES) and file.name[0] != "."
        }
        # The data files say all that is needed, so a lost or stale metadata.yaml does no harm.
        listed = _listed_files(folder)
        if present.keys() & listed:
            self._missing = [name for name in listed if name not in present]
            return [present[name] for name in listed if name in present]
        if not present:
            raise LocalizationError(f"{folder} holds no .mcap, .db3 or .bag file")
        return [
            file
            for name, file in present.items()
            # A recorder that dies while it compresses leaves the whole original as well.
            if not (file.suffix == ".zstd" and file.stem in present) and ".orig." not in name
        ]

    def _open(self, path: Path) -> DataFile | None:
        with path.open("rb") as file:
            head = file.read(16)
        if head.startswith(_ZSTD_MAGIC):
            unpacked = self._scratch_folder() / path.stem
            with path.open("rb") as source, unpacked.open("wb") as target:  # noqa: SIM117
                with suppress(zstandard.ZstdError):  # what came before the damage is still of use
                    zstandard.ZstdDecompressor().copy_stream(source, target)
            return self._open(unpacked)
        if salvage.sqlite_logs(path):
            path = salvage.with_logs_applied(path, self._scratch_folder())
        return next(
            (kind(path) for magic, kind in _FORMATS.items() if head.startswith(magic)), None
        )

    def _scratch_folder(self) -> Path:
        self._scratch = self._scratch or TemporaryDirectory(prefix="pf_localization_")
        return Path(mkdtemp(dir=self._scratch.name))


def _listed_files(folder: Path) -> list[str]:
    try:
        metadata = yaml.load((folder / "metadata.yaml").read_bytes(), yaml.CBaseLoader)
        paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        return [Path(path).name for path in paths]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return []


@cache
def _deserializer(encoding: str) -> tuple[Callable[[bytes, str], Any], Collection[str]]:
    """The types in use are the same in every distribution, so a bag needs no definitions."""
    if encoding != "ros1":
        store = get_typestore(Stores.ROS2_HUMBLE)
        return store.deserialize_cdr, store.types
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return store.deserialize_ros1, store.types
