"""The sqlite3 files of ROS 2, in every schema version."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from pf_localization.replay.storage.data_file import Channel, DataFile, Record

MAGIC = b"SQLite format 3\0"
_TIME = "CAST(timestamp AS INTEGER)"  # a garbled row can hold any type


def side_files(path: Path) -> list[Path]:
    """What a recorder that died left beside the database. It can hold most of the messages."""
    candidates = [path.with_name(path.name + suffix) for suffix in ("-wal", "-journal")]
    return [file for file in candidates if file.is_file() and file.stat().st_size]


class SqliteFile(DataFile):
    """Reading a database that has `side_files` changes it, so open a copy of such a one."""

    def _survey(self) -> None:
        self._channels: dict[int, Channel] = {}
        self._order = "id"  # needs no index, whose pages may be among those lost
        with closing(self._connect()) as database:
            for key, *names in database.execute(
                "SELECT id, name, type, serialization_format FROM topics"
            ):
                self._channels[key] = Channel.normalized(*map(str, names))
            in_order = True
            rows = database.execute(f"SELECT topic_id, {_TIME} FROM messages ORDER BY id")
            for key, time_ns in rows:
                in_order &= time_ns >= self.last_ns
                self._count(self._channels[key], time_ns)
        if not in_order:
            self._order = "timestamp, id"

    def _records(self, channels: Collection[Channel], start_ns: int) -> Iterator[Record]:
        keys = ",".join(str(key) for key, known in self._channels.items() if known in channels)
        with closing(self._connect()) as database:
            for time_ns, key, data in database.execute(
                f"SELECT {_TIME}, topic_id, CAST(ifnull(data, '') AS BLOB) FROM messages"
                f" WHERE +topic_id IN ({keys}) AND {_TIME} >= ? ORDER BY {self._order}",
                (start_ns,),
            ):
                yield time_ns, self._channels[key], data

    def _connect(self) -> sqlite3.Connection:
        options = "" if side_files(self.path) else "?immutable=1"
        database = sqlite3.connect(self.path.absolute().as_uri() + options, uri=True)
        # Without this, SQLite refuses a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        return database
