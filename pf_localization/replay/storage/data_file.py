"""What the files of ROS 1 and ROS 2 have in common."""

import bz2
import heapq
import struct
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
import zstandard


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

_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "zstd": lambda: zstandard.ZstdDecompressor().decompressobj(),
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}


class DamageError(Exception):
    """The bytes of a file are cut off or garbled."""


class DataFile(ABC):
    """One file of a recording. Opening it finds its channels and its span of time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.counts: Counter[Channel] = Counter()
        self.first_ns, self.last_ns = NEVER, 0
        self.damaged = False

    @abstractmethod
    def records(
        self, channels: Collection[Channel], start_ns: int, stop_ns: int
    ) -> Iterator[Record]:
        """The channels' records. Those outside the span are left out where that saves work."""

    def close(self) -> None:  # noqa: B027
        """Hold nothing open from now on. The file can still be read."""

    @contextmanager
    def _as_far_as_it_goes(self) -> Iterator[None]:
        try:
            yield
        except (DamageError, struct.error):  # the latter: too few bytes for a field
            self.damaged = True


def decompress(data: bytes, compression: str) -> bytes:
    """As much as the data holds, also if it is cut off."""
    if compression in ("", "none"):
        return data
    if compression not in _DECOMPRESSORS:
        raise DamageError
    try:
        return bytes(_DECOMPRESSORS[compression]().decompress(data))
    except (zstandard.ZstdError, RuntimeError, OSError) as error:  # each library has its own
        raise DamageError from error


def read_up_to(file: BinaryIO, size: int, file_size: int) -> bytes:
    """Read `size` bytes or the rest, so that a garbled size allocates no more than the file."""
    return file.read(min(size, file_size - file.tell()))


def merge_by_time(runs: Iterable[Run]) -> Iterator[Record]:
    """Merge runs of records, opening each only when its time has come."""
    waiting = sorted(runs, key=lambda run: run[0])[::-1]
    if len(waiting) == 1:
        yield from waiting.pop()[1]()
    heap: list[tuple[int, int, Record, Iterator[Record]]] = []
    while waiting or heap:
        if waiting and (not heap or waiting[-1][0] < heap[0][0]):
            rank, records = -len(waiting), iter(waiting.pop()[1]())
        else:
            _, rank, record, records = heapq.heappop(heap)
            yield record
        if (following := next(records, None)) is not None:
            heapq.heappush(heap, (following[0], rank, following, records))
