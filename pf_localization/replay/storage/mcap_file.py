"""MCAP files: through their index, or from the front if the recorder never wrote one."""

import struct
from collections.abc import Collection, Iterator
from io import BytesIO
from typing import BinaryIO

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader

from pf_localization.replay.storage.data_file import (
    Channel,
    DataFile,
    Record,
    decompress,
    read_up_to,
)

MAGIC = b"\x89MCAP0\r\n"
_RECORD_HEAD = struct.Struct("<BQ")  # opcode, length
_MESSAGE_HEAD = struct.Struct("<HIQQ")  # channel, sequence, log time, publish time


class McapFile(DataFile):
    _indexed: dict[int, Channel] | None = None  # the channels by id, if the index is usable

    def _survey(self) -> None:
        with self._as_far_as_it_goes():
            self._read_index()
        if self._indexed is None:
            for time_ns, channel, _ in self._scan():
                self._count(channel, time_ns)

    def _read_index(self) -> None:
        with self.path.open("rb") as file:
            summary = SeekingReader(file).get_summary()
        if not (summary and summary.statistics and summary.chunk_indexes and summary.schemas):
            return
        channels = {key: _channel(item, summary.schemas) for key, item in summary.channels.items()}
        counts = summary.statistics.channel_message_counts
        if counts and counts.keys() <= channels.keys():
            for key, count in counts.items():
                self.counts[channels[key]] += count
            self.first_ns = summary.statistics.message_start_time
            self.last_ns = summary.statistics.message_end_time
            self._indexed = channels

    def _records(self, channels: Collection[Channel], start_ns: int) -> Iterator[Record]:
        if self._indexed is None:
            yield from (record for record in self._scan() if record[1] in channels)
            return
        wanted = {key: channel for key, channel in self._indexed.items() if channel in channels}
        with self.path.open("rb") as file:
            reader = SeekingReader(file, validate_crcs=True)
            summary = reader.get_summary()
            topics = [summary.channels[key].topic for key in wanted] if summary else []
            for _, _, message in reader.iter_messages(topics, starting_at=start_ns):
                if channel := wanted.get(message.channel_id):
                    yield message.log_time, channel, message.data

    def _scan(self) -> Iterator[Record]:
        """Every record in file order. The library's own scan would lose a chunk that is cut off."""
        schemas: dict[int, records.Schema] = {}
        channels: dict[int, Channel] = {}
        with self.path.open("rb") as file:
            file.seek(len(MAGIC))
            for opcode, body in _unchunked(file, self.path.stat().st_size):
                if opcode == Opcode.MESSAGE:
                    key, _, time_ns, _ = _MESSAGE_HEAD.unpack_from(body)
                    yield time_ns, channels[key], body[_MESSAGE_HEAD.size :]
                elif opcode == Opcode.SCHEMA:
                    schema = records.Schema.read(ReadDataStream(BytesIO(body)))
                    schemas[schema.id] = schema
                elif opcode == Opcode.CHANNEL:
                    item = records.Channel.read(ReadDataStream(BytesIO(body)))
                    channels[item.id] = _channel(item, schemas)
                elif opcode in (Opcode.DATA_END, Opcode.FOOTER):
                    return
        raise EOFError


def _channel(channel: records.Channel, schemas: dict[int, records.Schema]) -> Channel:
    schema = schemas.get(channel.schema_id)
    return Channel.normalized(
        channel.topic, schema.name if schema else "", channel.message_encoding
    )


def _unchunked(file: BinaryIO, size: int) -> Iterator[tuple[int, bytes]]:
    """Each record's opcode and body, with chunks replaced by the records in them."""
    while file.tell() < size:
        opcode, length = _RECORD_HEAD.unpack(file.read(_RECORD_HEAD.size))
        body = read_up_to(file, length, size)
        if opcode == Opcode.CHUNK:
            chunk = records.Chunk.read(ReadDataStream(BytesIO(body)))
            inside = decompress(chunk.data, chunk.compression)
            yield from _unchunked(BytesIO(inside), len(inside))
        elif opcode == 0 or len(body) < length:  # a power loss can leave a tail of zeros
            raise EOFError
        else:
            yield opcode, body
