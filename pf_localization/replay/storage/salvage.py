"""Reading a ROS 2 file from its front, when it is cut off or has no index, which `rosbags` needs.

Each reader yields what it can, in the file's order, and then raises DamageError if any was lost.
"""

import shutil
import sqlite3
import struct
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from pf_localization.replay.storage.data_file import (
    Channel,
    DamageError,
    Record,
    decompress,
    read_up_to,
)

MCAP_MAGIC, SQLITE_MAGIC = b"\x89MCAP0\r\n", b"SQLite format 3\0"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _DATA_END = 2, 3, 4, 5, 6, 15  # MCAP's opcodes


def mcap_records(path: Path) -> Iterator[Record]:
    types: dict[int, str] = {}
    channels: dict[int, Channel] = {}
    with path.open("rb") as file:
        file.seek(len(MCAP_MAGIC))
        for opcode, body in _unchunked(file, path.stat().st_size):
            if opcode == _MESSAGE:
                key, _, time_ns, _ = struct.unpack_from("<HIQQ", body)
                if key not in channels:
                    break
                yield time_ns, channels[key], body[22:]
            elif opcode == _SCHEMA:
                types[struct.unpack_from("<H", body)[0]] = _text(body, 2)[0]
            elif opcode == _CHANNEL:
                key, schema = struct.unpack_from("<HH", body)
                topic, end = _text(body, 4)
                encoding, _ = _text(body, end)
                channels[key] = Channel.normalized(topic, types.get(schema, ""), encoding)
            elif opcode in (_DATA_END, _FOOTER):
                return
    raise DamageError


def _unchunked(file: BinaryIO, size: int) -> Iterator[tuple[int, bytes]]:
    """Each record's opcode and body, with chunks replaced by the records in them."""
    while file.tell() < size:
        opcode, length = struct.unpack("<BQ", file.read(9))
        body = read_up_to(file, length, size)
        if opcode == _CHUNK:
            (checksum,) = struct.unpack_from("<I", body, 24)
            compression, end = _text(body, 28)
            inside = decompress(body[end + 8 :], compression)
            if checksum and file.tell() < size and checksum != zlib.crc32(inside):
                raise DamageError  # garbled, where the last chunk is only cut off
            yield from _unchunked(BytesIO(inside), len(inside))
        elif opcode == 0 or len(body) < length:  # a power loss can leave a tail of zeros
            raise DamageError
        else:
            yield opcode, body


def _text(body: bytes, position: int) -> tuple[str, int]:
    """An MCAP string, and where it ends."""
    end = position + 4 + struct.unpack_from("<I", body, position)[0]
    return body[position + 4 : end].decode(errors="replace"), end


def sqlite_records(path: Path) -> Iterator[Record]:
    try:
        uri = f"{path.absolute().as_uri()}?immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            # Without this, SQLite refuses a file that is shorter than its header says.
            database.execute("PRAGMA writable_schema = ON")
            topics = database.execute("SELECT id, name, type, serialization_format FROM topics")
            channels = {key: Channel.normalized(*map(str, names)) for key, *names in topics}
            # The order of the rows needs no index, whose pages may be among those lost.
            rows = database.execute("SELECT timestamp, topic_id, data FROM messages ORDER BY id")
            for time_ns, key, data in rows:
                if not (type(time_ns) is int and key in channels and type(data) is bytes):
                    raise DamageError
                yield time_ns, channels[key], data
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        raise DamageError from error


def sqlite_logs(path: Path) -> list[Path]:
    """What a recorder that died left beside the database. It can hold most of the messages."""
    candidates = [path.with_name(path.name + suffix) for suffix in ("-wal", "-journal")]
    return [file for file in candidates if file.is_file() and file.stat().st_size]


def with_logs_applied(path: Path, folder: Path) -> Path:
    """A copy of the database in `folder`, with its `sqlite_logs` worked in."""
    for original in (path, *sqlite_logs(path)):
        shutil.copyfile(original, folder / original.name)
    with closing(sqlite3.connect(folder / path.name)) as database, suppress(sqlite3.DatabaseError):
        database.execute("PRAGMA wal_checkpoint")
    return folder / path.name
