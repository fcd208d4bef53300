"""ROS 1 bags, format 2.0.

The reader of `rosbags` refuses a bag without an index, and holds 150 bytes for every message of
one that has it: 2 GB for eight hours at 500 messages a second. This one holds only the chunks.
"""

import struct
from collections.abc import Collection, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pf_localization.errors import LocalizationError
from pf_localization.replay.storage.data_file import (
    NEVER,
    Channel,
    DamageError,
    DataFile,
    Record,
    decompress,
    merge_by_time,
    read_up_to,
)

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CHUNK_INFO, _CONNECTION = b"\x02", b"\x05", b"\x06", b"\x07"
_LENGTH, _PAIR = struct.Struct("<I"), struct.Struct("<II")


class Fields(dict[bytes, bytes]):
    """A record's header."""

    def __missing__(self, name: bytes) -> bytes:
        raise DamageError


class _Chunk(NamedTuple):
    position: int
    first_ns: int
    last_ns: int
    counts: dict[int, int]  # messages by connection


class Ros1File(DataFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._size = self.path.stat().st_size
        self._channels: dict[int, Channel] = {}
        self._chunks: list[_Chunk] = []
        with self.path.open("rb") as file, self._as_far_as_it_goes():
            file.seek(len(MAGIC))
            header, _ = _read_record(file, self._size)
            if b"encryptor" in header:
                raise LocalizationError(f"{self.path} is encrypted; run `rosbag decrypt` first")
            first_chunk = file.tell()
            with self._as_far_as_it_goes():
                self._read_index(file, header)
            if self.damaged:
                self._chunks.clear()
                file.seek(first_chunk)
                self._rebuild_index(file)
        for chunk in self._chunks:
            self.first_ns = min(self.first_ns, chunk.first_ns)
            self.last_ns = max(self.last_ns, chunk.last_ns)
            for key, count in chunk.counts.items():
                if key in self._channels:
                    self.counts[self._channels[key]] += count
                else:
                    self.damaged = True

    def _read_index(self, file: BinaryIO, header: Fields) -> None:
        file.seek(self._position(header[b"index_pos"]))
        for _ in range(_integer(header[b"conn_count"]) + _integer(header[b"chunk_count"])):
            fields, data = _read_record(file, self._size)
            if fields[b"op"] == _CONNECTION:
                self._add_connection(fields, data)
            elif len(data) != _integer(fields[b"count"]) * _PAIR.size:
                raise DamageError
            elif fields[b"op"] == _CHUNK_INFO and data:
                span = _time(fields[b"start_time"]), _time(fields[b"end_time"])
                counts = dict(_PAIR.iter_unpack(data))
                self._chunks.append(_Chunk(self._position(fields[b"chunk_pos"]), *span, counts))

    def _position(self, value: bytes) -> int:
        if not 0 < (position := _integer(value)) < self._size:
            raise DamageError
        return position

    def _rebuild_index(self, file: BinaryIO) -> None:
        while (position := file.tell()) < self._size:
            fields, data = _read_record(file, self._size)
            if fields[b"op"] == _CHUNK:
                first_ns, last_ns, counts = NEVER, 0, dict[int, int]()
                for time_ns, key, _ in self._messages_in(fields, data):
                    first_ns, last_ns = min(first_ns, time_ns), max(last_ns, time_ns)
                    counts[key] = counts.get(key, 0) + 1
                self._chunks.append(_Chunk(position, first_ns, last_ns, counts))

    def records(
        self, channels: Collection[Channel], start_ns: int, stop_ns: int
    ) -> Iterator[Record]:
        wanted = {key: known for key, known in self._channels.items() if known in channels}
        with self.path.open("rb") as file, self._as_far_as_it_goes():

            def read(chunk: _Chunk) -> list[Record]:
                file.seek(chunk.position)
                messages = self._messages_in(*_read_record(file, self._size))
                found = [(time, wanted[key], data) for time, key, data in messages if key in wanted]
                return sorted(found, key=lambda record: record[0])

            yield from merge_by_time(
                (chunk.first_ns, partial(read, chunk))
                for chunk in self._chunks
                if chunk.last_ns >= start_ns
                and chunk.first_ns < stop_ns
                and chunk.counts.keys() & wanted.keys()
            )

    def _messages_in(self, chunk: Fields, packed: bytes) -> Iterator[tuple[int, int, bytes]]:
        """The time, connection and data of each whole message in a chunk."""
        with self._as_far_as_it_goes():
            content = decompress(packed, chunk[b"compression"].decode(errors="replace"))
            file, size = BytesIO(content), len(content)
            while file.tell() < size:
                fields, data = _read_record(file, size)
                if fields[b"op"] == _CONNECTION:
                    self._add_connection(fields, data)
                elif fields[b"op"] == _MESSAGE:
                    yield _time(fields[b"time"]), _integer(fields[b"conn"]), data

    def _add_connection(self, fields: Fields, data: bytes) -> None:
        topic, type_name = (
            fields[b"topic"].decode(errors="replace"),
            _fields(data)[b"type"].decode(errors="replace"),
        )
        self._channels[_integer(fields[b"conn"])] = Channel.normalized(topic, type_name, "ros1")


def _read_record(file: BinaryIO, size: int) -> tuple[Fields, bytes]:
    fields = _fields(read_up_to(file, _LENGTH.unpack(file.read(4))[0], size))
    (length,) = _LENGTH.unpack(file.read(4))
    if fields[b"op"] == _CHUNK:  # the recorder fills in a chunk's length only when it closes it
        return fields, read_up_to(file, length or size, size)
    data = read_up_to(file, length, size)
    if len(data) < length:
        raise DamageError
    return fields, data


def _fields(header: bytes) -> Fields:
    fields, position = Fields(), 0
    while position < len(header):
        end = position + 4 + _LENGTH.unpack_from(header, position)[0]
        name, _, value = header[position + 4 : end].partition(b"=")
        fields[name], position = value, end
    return fields


def _integer(value: bytes) -> int:
    return int.from_bytes(value, "little")


def _time(value: bytes) -> int:
    seconds, nanoseconds = _PAIR.unpack(value)
    return int(seconds * 10**9 + nanoseconds)
