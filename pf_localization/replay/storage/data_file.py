"""What the three file formats have in common."""

import bz2
import heapq
import struct
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Error as SqliteError
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
import zstandard
from mcap.exceptions import McapError

from pf_localization.errors import LocalizationError


class Channel(NamedTuple):
    """A topic as one file declares it."""

    topic: str
    type: str  # as in ROS 2, such as sensor_msgs/msg/LaserScan
    encoding: str  # cdr or ros1

    @classmethod
    def normalized(cls, topic: str, type_name: str, encoding: str) -> "Channel":
        package, name = type_name.partition("/")[0], type_name.rpartition("/")[2]
        full_type = "tf2_msgs/msg/TFMessage" if name == "tfMessage" else f"{package}/msg/{name}"
        return cls("/" + topic.lstrip("/"), full_type, encoding)


Record = tuple[int, Channel, bytes]  # when it was recorded (ns), where, and the serialized message
Run = tuple[int, Callable[[], Iterable[Record]]]  # its first time, and how to start reading it

NEVER = 2**63 - 1  # ns

# What the parsers and decompressors raise on bytes that are cut off or garbled.
_DAMAGE = (
    *(EOFError, OSError, ValueError, KeyError, TypeError, OverflowError, RuntimeError, MemoryError),
    *(struct.error, zstandard.ZstdError, McapError, SqliteError),
)
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "zstd": lambda: zstandard.ZstdDecompressor().decompressobj(),
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}


class DataFile(ABC):
    """One file of a recording. Opening it finds its channels and its span of time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.counts: Counter[Channel] = Counter()
        self.first_ns, self.last_ns = NEVER, 0
        self.damaged = False
        with self._as_far_as_it_goes():
            self._survey()

    def records(self, channels: Collection[Channel], start_ns: int = 0) -> Iterator[Record]:
        """The channels' records. Those before `start_ns` are left out where that saves work."""
        with self._as_far_as_it_goes():
            yield from self._records(channels, start_ns)

    @abstractmethod
    def _survey(self) -> None:
        """Fill in `counts`, `first_ns` and `last_ns`."""

    @abstractmethod
    def _records(self, channels: Collection[Channel], start_ns: int) -> Iterator[Record]: ...

    def _count(self, channel: Channel, time_ns: int) -> None:
        self.counts[channel] += 1
        if time_ns < self.first_ns:
            self.first_ns = time_ns
        if time_ns > self.last_ns:
            self.last_ns = time_ns

    @contextmanager
    def _as_far_as_it_goes(self) -> Iterator[None]:
        try:
            yield
        except LocalizationError:
            raise
        except _DAMAGE:
            self.damaged = True


def decompress(data: bytes, compression: str) -> bytes:
    """As much as the data holds, also if it is cut off."""
    if compression in ("", "none"):
        return data
    return bytes(_DECOMPRESSORS[compression]().decompress(data))


def read_up_to(file: BinaryIO, size: int, file_size: int) -> bytes:
    """Read `size` bytes or the rest, so that a garbled size allocates no more than the file."""
    return file.read(min(size, file_size - file.tell()))


def merge_by_time(runs: Iterable[Run]) -> Iterator[Record]:
    """Merge runs of records, opening each only when its time has come."""
    waiting = sorted(runs, key=lambda run: run[0])[::-1]
    heap: list[tuple[int, int, Record, Iterator[Record]]] = []
    while waiting or heap:
        if waiting and (not heap or waiting[-1][0] < heap[0][0]):
            rank, records = -len(waiting), iter(waiting.pop()[1]())
        else:
            _, rank, record, records = heapq.heappop(heap)
            yield record
        if (following := next(records, None)) is not None:
            heapq.heappush(heap, (following[0], rank, following, records))
