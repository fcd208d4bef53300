"""The MCAP and sqlite3 files of ROS 2: through `rosbags`, or by `salvage` where that fails.

The library reports garbled bytes as any kind of exception. So its failures only hand the file
over, and `salvage` alone says that a file is damaged.
"""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader

from pf_localization.replay.storage import salvage
from pf_localization.replay.storage.data_file import Channel, DamageError, DataFile, Record

Reader = McapReader | Sqlite3Reader


class Ros2File(DataFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        # Opening a database counts its messages, so a reader is kept for the next pass.
        self._idle: Reader | None = None
        self._closed = False
        self.salvaged = True
        with suppress(Exception):
            self._read_index()
            self.salvaged = False
        if self.salvaged:
            for time_ns, channel, _ in self._salvaged_records():
                self.counts[channel] += 1
                self.first_ns = min(self.first_ns, time_ns)
                self.last_ns = max(self.last_ns, time_ns)

    def records(
        self, channels: Collection[Channel], start_ns: int, stop_ns: int
    ) -> Iterator[Record]:
        if not self.salvaged:
            try:
                for record in self._indexed_records(channels, start_ns, stop_ns):
                    start_ns = record[0] + 1
                    yield record
                return
            except Exception:
                self.salvaged = True
        for record in self._salvaged_records():
            if record[0] >= start_ns and record[1] in channels:
                yield record

    def close(self) -> None:
        self._closed = True
        if self._idle:
            self._idle.close()
            self._idle = None

    @abstractmethod
    def _open(self) -> Reader: ...

    @abstractmethod
    def _salvage(self) -> Iterator[Record]: ...

    def _read_index(self) -> None:
        reader = self._idle = self._open()
        counts = [(_channel(each), each.msgcount) for each in reader.connections if each.msgcount]
        span = int(reader.metadata.start_time), int(reader.metadata.end_time) - 1
        if not counts:
            raise DamageError  # or the index merely has no counts
        self.first_ns, self.last_ns = span
        for channel, count in counts:
            self.counts[channel] += count

    def _indexed_records(
        self, channels: Collection[Channel], start_ns: int, stop_ns: int
    ) -> Iterator[Record]:
        reader, self._idle = self._idle or self._open(), None
        try:
            wanted = [each for each in reader.connections if _channel(each) in channels]
            by_id = {each.id: _channel(each) for each in wanted}
            for connection, time_ns, data in reader.messages(wanted, start_ns, stop_ns):
                if type(time_ns) is not int or type(data) is not bytes:  # SQLite checks no types
                    raise DamageError
                yield time_ns, by_id[connection.id], data
        finally:
            if self._closed or self._idle:
                reader.close()
            else:
                self._idle = reader

    def _salvaged_records(self) -> Iterator[Record]:
        with self._as_far_as_it_goes():
            yield from self._salvage()


class McapFile(Ros2File):
    def _open(self) -> Reader:
        reader = McapReader(self.path)
        reader.open()
        # Where the index is partial, the library silently loses messages or their types.
        has_types = all(each.msgtype != "__schemaless__" for each in reader.connections)
        if not (has_types and reader.chunks and all(each.channel_count for each in reader.chunks)):
            reader.close()
            raise DamageError
        return reader

    def _salvage(self) -> Iterator[Record]:
        return salvage.mcap_records(self.path)


class SqliteFile(Ros2File):
    def _open(self) -> Reader:
        reader = Sqlite3Reader(Path(quote(bytes(self.path))))  # it puts the path in a URI as it is
        reader.open()
        return reader

    def _salvage(self) -> Iterator[Record]:
        return salvage.sqlite_records(self.path)


def _channel(connection: Any) -> Channel:
    encoding = connection.ext.serialization_format
    return Channel.normalized(connection.topic, connection.msgtype, encoding)
