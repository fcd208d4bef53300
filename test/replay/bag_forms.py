"""Writes simulated messages in every form that a recording can have, with independent writers."""

import dataclasses
import shutil
import sqlite3
from contextlib import closing

import zstandard
from mcap import writer as mcap
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from pf_localization.simulator.messages import TYPESTORE

START_NS = 1_700_000_000 * 10**9
NOETIC = get_typestore(Stores.ROS1_NOETIC)
for tf_type in ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"):
    NOETIC.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", tf_type))


def time_ns(arrival):
    return START_NS + round(arrival * 1e9)


def serialized(events):
    for topic, arrival, message in events:
        kind = message.__msgtype__
        data = message.data if type(message) is Raw else TYPESTORE.serialize_cdr(message, kind)
        yield topic, kind, time_ns(arrival), bytes(data)


class Raw:
    """Bytes that pose as a message."""

    def __init__(self, kind, data):
        self.__msgtype__, self.data = kind, data


def ros2(events, folder, storage="MCAP", compression=None):
    path, connections = folder / "bag", {}
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic, kind, time, data in serialized(events):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=TYPESTORE)
            writer.write(connections[topic], time, data)
    return path


def bare_mcap(events, folder, compression="NONE", **options):
    path, channels = folder / "a drive #1.mcap", {}
    with path.open("wb") as file:
        writer = mcap.Writer(file, compression=mcap.CompressionType[compression], **options)
        writer.start("ros2")
        for topic, kind, time, data in serialized(events):
            if topic not in channels:
                schema = writer.register_schema(kind, "", b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(channels[topic], time, data, time)
        writer.finish()
    return path


def old_sqlite(events, folder, died=False):
    """Dashing's schema, without definitions. If the recorder died, all is still in the log."""
    live, path, keys = folder / "live", folder / "50% café?.db3", {}
    with closing(sqlite3.connect(live)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;"
            "CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format);"
            "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data);"
        )
        for topic, kind, time, data in serialized(events):
            if topic not in keys:
                keys[topic] = len(keys) + 1
                database.execute("INSERT INTO topics VALUES(NULL, ?, ?, 'cdr')", (topic, kind))
            database.execute("INSERT INTO messages VALUES(NULL,?,?,?)", (keys[topic], time, data))
        database.commit()
        if died:
            shutil.copy(live, path)
            shutil.copy(f"{live}-wal", f"{path}-wal")
            return path
    return live.rename(path)


def _as_ros1(value):
    if isinstance(value, list):
        return [_as_ros1(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    fields = {
        name: _as_ros1(getattr(value, name, 0))
        for name, _ in NOETIC.fielddefs[value.__msgtype__][1]
    }
    return NOETIC.types[value.__msgtype__](**fields)


def ros1(events, folder, compression=None, old_tf=False, chunk_size=50_000):
    path, connections = folder / "drive.bag", {}
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = chunk_size
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        for topic, arrival, message in events:
            kind = message.__msgtype__
            if topic not in connections:
                declared = "tf/msg/tfMessage" if old_tf and "TFMessage" in kind else kind
                connections[topic] = writer.add_connection(topic, declared, typestore=NOETIC)
            data = NOETIC.serialize_ros1(_as_ros1(message), kind)
            writer.write(connections[topic], time_ns(arrival), data)
    return path


def ros1_active(events, folder):
    """As `rosbag record` leaves it when killed: no index, and the last chunk's sizes still zero."""
    data = bytearray(ros1(events, folder).read_bytes())
    (folder / "drive.bag").unlink()
    index = data.index(b"index_pos=") + 10
    data[index : index + 8] = bytes(8)
    size = data.rindex(b"size=") + 5  # the chunk header's last field; the data's length follows
    end = size + 8 + int.from_bytes(data[size + 4 : size + 8], "little")
    data[size : size + 8] = bytes(8)
    (folder / "drive.bag.active").write_bytes(data[:end])
    return folder / "drive.bag.active"


def split(events, folder, write):
    """Twelve parts, so that their names do not sort in order of time."""
    (folder / "parts").mkdir()
    size = len(events) // 12 + 1
    for number in range(12):
        part = write(events[number * size : (number + 1) * size], folder)
        part.rename(folder / "parts" / f"drive_{number}{part.suffix}")
    return folder / "parts"


def without_metadata(path):
    (path / "metadata.yaml").unlink()
    return path


def zstd_file(path):
    packed = path.with_name(path.name + ".zstd")
    packed.write_bytes(zstandard.compress(path.read_bytes()))
    return packed


def by_topic(events):
    return sorted(events, key=lambda event: event[0])


FORMS = {
    "mcap folder": ros2,
    "sqlite3 folder": lambda e, f: ros2(e, f, "SQLITE3"),
    "compressed files": lambda e, f: ros2(e, f, "SQLITE3", "FILE"),
    "compressed messages": lambda e, f: ros2(e, f, "SQLITE3", "MESSAGE"),
    "no metadata": lambda e, f: without_metadata(ros2(e, f, "SQLITE3", "MESSAGE")),
    "bare mcap zstd": lambda e, f: bare_mcap(e, f, "ZSTD", chunk_size=50_000),
    "bare mcap lz4": lambda e, f: bare_mcap(e, f, "LZ4"),
    "bare mcap unchunked": lambda e, f: bare_mcap(e, f, use_chunking=False),
    "bare mcap, chunks unindexed": lambda e, f: bare_mcap(e, f, index_types=mcap.IndexType.CHUNK),
    "bare mcap, no statistics": lambda e, f: bare_mcap(e, f, use_statistics=False),
    "bare mcap, types unindexed": lambda e, f: bare_mcap(e, f, repeat_schemas=False),
    "bare mcap.zstd": lambda e, f: zstd_file(bare_mcap(e, f)),
    "old bare db3": old_sqlite,
    "db3 with its log": lambda e, f: old_sqlite(e, f, died=True),
    "split mcap": lambda e, f: split(e, f, bare_mcap),
    "split db3": lambda e, f: split(e, f, old_sqlite),
    "split ros1": lambda e, f: split(e, f, ros1),
    "ros1 old tf": lambda e, f: ros1(e, f, old_tf=True),
    "ros1 bz2": lambda e, f: ros1(e, f, "BZ2"),
    "ros1 lz4": lambda e, f: ros1(e, f, "LZ4"),
    "ros1 active": ros1_active,
    "mcap written by topic": lambda e, f: bare_mcap(by_topic(e), f, chunk_size=50_000),
    "db3 written by topic": lambda e, f: old_sqlite(by_topic(e), f),
    "ros1 written by topic": lambda e, f: ros1(by_topic(e), f),
}
