"""What the inputs have to tell the user."""

import math
from collections.abc import Callable
from dataclasses import dataclass

REPEAT_AFTER = 10.0  # s before the same kind of notice is passed on again


@dataclass(frozen=True)
class Notice:
    level: str  # info, warning or error
    kind: str  # a short, stable name; then a colon and the frame, if it is about one lidar
    text: str
    time: float  # s, on the clock of the arrivals


class Notifier:
    """Passes notices on, without flooding the log."""

    def __init__(self, listener: Callable[[Notice], None] | None) -> None:
        self.now = 0.0
        self.faults: dict[str, Notice] = {}  # the lasting ones, by kind
        self._listener = listener
        self._last_told: dict[str, float] = {}

    def tell(self, level: str, kind: str, text: str, repeat_after: float = REPEAT_AFTER) -> None:
        last = self._last_told.get(kind)
        if self._listener and (last is None or abs(self.now - last) >= repeat_after):
            self._last_told[kind] = self.now
            self._listener(Notice(level, kind, text, self.now))

    def set_fault(self, level: str, kind: str, text: str) -> None:
        """A fault that lasts until its text is empty. Only an error is told when it recurs."""
        known = self.faults.pop(kind, None)
        if text:
            self.faults[kind] = Notice(level, kind, text, known.time if known else self.now)
            if not known or known.level != level:
                self.tell(level, kind, text, repeat_after=0.0 if level == "error" else math.inf)
