"""A list that covers a run of any length in bounded memory."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Thinned(Generic[T]):
    """Each item stands for `stride` consecutive ones. When the list is full, the stride doubles."""

    def __init__(self, capacity: int, merge: Callable[[T, T], T] = lambda first, _: first) -> None:
        self.items: list[T] = []
        self.stride = 1
        self._capacity = capacity // 2 * 2
        self._merge = merge
        self._seen = 0

    def add(self, item: T) -> None:
        if self._next_starts_an_item():
            self.items.append(item)
        else:
            self.items[-1] = self._merge(self.items[-1], item)

    def sample(self, make: Callable[[], T]) -> None:
        """As `add` without merging, for items too costly to make unless they are kept."""
        if self._next_starts_an_item():
            self.items.append(make())

    def _next_starts_an_item(self) -> bool:
        starts = self._seen % self.stride == 0
        self._seen += 1
        if starts and len(self.items) == self._capacity:
            self.items = list(map(self._merge, self.items[::2], self.items[1::2]))
            self.stride *= 2
        return starts
